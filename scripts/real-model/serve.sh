#!/usr/bin/env bash
# Serves a SmolLM2 GGUF file on loopback as the model "smollm2", with a chat template for tools, until Ctrl-C.
# FOLDER is the one that prepare.sh filled. PORT defaults to 8089 and THREADS to 1.
# usage: serve.sh FOLDER llama|ollama FILE.gguf
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=$(cd "${1:?usage: serve.sh FOLDER llama|ollama FILE.gguf}" && pwd)
file=$(realpath "${3:?name a GGUF file}")
port=${PORT:-8089} threads=${THREADS:-1} window=4096

case $2 in
llama)
  exec "$folder/llama/bin/llama-server" --offline --host 127.0.0.1 --port "$port" --model "$file" --alias smollm2 \
    --ctx-size "$window" --parallel 1 --threads "$threads" --jinja --chat-template-file "$here/smollm2-tools.jinja"
  ;;
ollama)
  export HOME=$folder/ollama-home OLLAMA_HOST=127.0.0.1:$port OLLAMA_NO_CLOUD=1
  mkdir -p "$HOME"
  printf 'FROM %s\nPARAMETER num_ctx %s\nPARAMETER num_thread %s\nTEMPLATE """%s\n"""\n' \
    "$file" "$window" "$threads" "$(cat "$here/smollm2-tools.gotmpl")" >"$HOME/Modelfile"
  "$folder/ollama/bin/ollama" serve &
  server=$!
  trap 'kill "$server"' EXIT
  curl -fs --retry 30 --retry-delay 1 --retry-connrefused "http://$OLLAMA_HOST" >/dev/null
  "$folder/ollama/bin/ollama" create smollm2 --file "$HOME/Modelfile"
  wait "$server"
  ;;
*)
  echo "The server is llama or ollama, not $2." >&2
  exit 2
  ;;
esac
