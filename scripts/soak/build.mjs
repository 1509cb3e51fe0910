import { cpSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** Makes the worker and the package in `dir` into one script, for `launcher.cjs`. */
export async function buildWorker(dir) {
  cpSync(new URL(".", import.meta.url), dir, { recursive: true });
  await build({
    entryPoints: [join(dir, "worker.mjs")],
    outfile: join(dir, "worker.js"),
    bundle: true,
    platform: "node",
    format: "cjs",
    external: ["better-sqlite3"],
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "ownUrl" },
    banner: { js: '(function (require, ownUrl, saveCodeCache) { "use strict";' },
    footer: { js: "})" },
    logLevel: "error",
  });
}
