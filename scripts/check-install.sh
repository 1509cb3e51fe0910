#!/usr/bin/env bash
# Installs the last commit into empty projects, packed and from its git URL, with no optional peer, and uses it there.
# The packed one is also bundled, without the peers and with them.
# It needs the npm registry. To check another Node, put that first on the PATH.
set -euo pipefail
export NEXT_TELEMETRY_DISABLED=1
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git clone -q "$root" "$work/source"
packed() { (cd "$work/source" && npm ci --ignore-scripts --silent && npm pack --silent --pack-destination "$work" >/dev/null); }
add() { npm install --no-audit --no-fund --ignore-scripts "$@"; }

for each in ${*:-packed git}; do
  if [ "$each" = packed ]; then packed && spec=$(echo "$work"/tsmanus-*.tgz); else spec="git+file://$work/source"; fi
  mkdir "$work/$each" && cd "$work/$each"
  echo '{ "type": "module", "allowScripts": { "better-sqlite3": true } }' >package.json
  npm install --no-audit --no-fund "$spec" zod typescript @types/node
  cp "$root"/scripts/install-check/* .
  node installed.mjs
  if [ "$each" = packed ]; then
    # NestJS uses TypeScript 5.
    add typescript@5 esbuild next react react-dom
    node bundled.mjs
    # All peers but node-llama-cpp, whose binaries are very large.
    add @opentelemetry/api bullmq ioredis mysql2 pg playwright-core
    node bundled.mjs
  fi
  echo "Installed from $each, it works on Node $(node --version)."
done
