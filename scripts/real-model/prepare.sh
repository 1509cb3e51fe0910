#!/usr/bin/env bash
# Installs llama.cpp and Ollama from conda-forge, and a Python with pandas, in FOLDER. Links MODEL-Q4_0.gguf there to
# the file that TSManus makes in its cache from that model of HuggingFaceTB. Needs a build, micromamba and python3.
# usage: prepare.sh FOLDER [MODEL]
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "${1:?usage: prepare.sh FOLDER [MODEL]}"
folder=$(cd "$1" && pwd) model=${2:-SmolLM3-3B}

[ -d "$folder/llama" ] || micromamba create -y -q -p "$folder/llama" -c conda-forge llama.cpp
[ -d "$folder/ollama" ] || micromamba create -y -q -p "$folder/ollama" -c conda-forge 'ollama=*=cpu*'
[ -d "$folder/venv" ] || python3 -m venv "$folder/venv"
"$folder/venv/bin/pip" install -q pandas

cd "$root"
# Not --input-type=module: node-llama-cpp forks a process, which would inherit that flag and fail.
node -e '
  import("tsmanus/models").then(async ({ localModel }) => {
    const model = localModel({ model: process.argv[1], contextWindow: 256 });
    await model.prepare();
    await model.close();
  });
' "hf:HuggingFaceTB/$model"

usual=$HOME/.cache
[ "$(uname)" != Darwin ] || usual=$HOME/Library/Caches
ln -sf "${XDG_CACHE_HOME:-$usual}/tsmanus/models/HuggingFaceTB/$model/$model-Q4_0.gguf" "$folder/"
echo "$folder/$model-Q4_0.gguf"
