#!/usr/bin/env bash
# Installs llama.cpp and Ollama from conda-forge in FOLDER, and makes GGUF files of a SmolLM2 model, or of SmolLM3-3B, there.
# Needs micromamba, python3 and curl.
# usage: prepare.sh FOLDER [MODEL]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: prepare.sh FOLDER [MODEL]}" && cd "$1"
model=${2:-SmolLM2-1.7B-Instruct}

[ -d llama ] || micromamba create -y -q -p "$PWD/llama" -c conda-forge llama.cpp
[ -d ollama ] || micromamba create -y -q -p "$PWD/ollama" -c conda-forge 'ollama=*=cpu*'
[ -d venv ] || python3 -m venv venv
venv/bin/pip install -q gguf numpy pandas

weights=(model.safetensors)
[ "$model" != SmolLM3-3B ] || weights=(chat_template.jinja model-0000{1,2}-of-00002.safetensors)

mkdir -p "$model"
for file in config.json tokenizer.json tokenizer_config.json "${weights[@]}"; do
  [ -f "$model/$file" ] && continue
  curl -fL -o "$model/$file.part" "${HF_ENDPOINT:-https://huggingface.co}/HuggingFaceTB/$model/resolve/main/$file"
  mv "$model/$file.part" "$model/$file"
done

venv/bin/python "$here/to-gguf.py" "$model" "$model-F16.gguf"
for type in Q8_0 Q4_0; do
  llama/bin/llama-quantize "$model-F16.gguf" "$model-$type.gguf" "$type" >quantize.log 2>&1
  echo "$PWD/$model-$type.gguf"
done
rm "$model-F16.gguf"
