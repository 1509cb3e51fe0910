#!/usr/bin/env bash
# Serves a GGUF file on loopback as the model "smollm2", with thinking off, until Ctrl-C. SmolLM2, whose own chat
# template has no tools, gets one that has, and so does every model in Ollama.
# FOLDER is the one that prepare.sh filled. PORT defaults to 8089, THREADS to 1 and WINDOW to 4096.
# usage: serve.sh FOLDER llama|ollama FILE.gguf
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=$(cd "${1:?usage: serve.sh FOLDER llama|ollama FILE.gguf}" && pwd)
file=$(realpath "${3:?name a GGUF file}")
port=${PORT:-8089} threads=${THREADS:-1} window=${WINDOW:-4096}

case $2 in
llama)
  template=(--chat-template-kwargs '{"enable_thinking":false}')
  [[ $file != *SmolLM2* ]] || template=(--chat-template-file "$here/smollm2-tools.jinja")
  exec "$folder/llama/bin/llama-server" --offline --host 127.0.0.1 --port "$port" --model "$file" --alias smollm2 \
    --ctx-size "$window" --parallel 1 --threads "$threads" --jinja "${template[@]}"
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
