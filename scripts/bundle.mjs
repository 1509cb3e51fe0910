// Node takes longer to find and link a module than to run it, so what every run needs is shipped as two large ones.
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { build } from "rolldown";

/** The packages of which the build holds a copy, with their licence files. */
const COPIED = {
  // Node can load only its UMD build, and an application's bundler only the other.
  "jsonc-parser": "jsonc-parser/LICENSE.md",
  // Every program checks its options with a small part of it, and loading its many files would slow each start.
  "zod/mini": "zod/LICENSE",
};
const entries = readdirSync("src").flatMap((name) => (name.endsWith(".ts") ? `./src/${name}` : []));

/** Gives an import of `FILE?raw` that file's text, as Vite does in the tests. So a bundle holds the built-in skills. */
const rawText = {
  name: "raw-text",
  resolveId: { filter: { id: /\?raw$/ }, handler: (id, importer) => resolve(dirname(importer), id) },
  load: {
    filter: { id: /\?raw$/ },
    handler: (id) => ({ code: readFileSync(id.replace(/\?raw$/, ""), "utf8"), moduleType: "text" }),
  },
};

await build({
  input: [...entries, "./scripts/internals.ts"],
  platform: "node",
  plugins: [rawText],
  external: (id) => !/^([./]|[A-Z]:)/.test(id) && !(id in COPIED),
  resolve: { mainFields: ["module", "main"] },
  output: {
    banner: ({ moduleIds }) =>
      Object.values(COPIED)
        .filter((file) => moduleIds.some((id) => id.split(/[\\/]/).includes(dirname(file))))
        .map((file) => `/*! ${dirname(file)}: ${readFileSync(`node_modules/${file}`, "utf8")}*/`)
        .join("\n"),
    dir: "dist",
    cleanDir: true,
    // Keeps the comment that names each source file, for whoever follows a stack trace, and for the tests.
    minify: false,
    // A literal `require` in the source is meant for the application's bundler. See src/packaging/peers.ts.
    polyfillRequire: false,
    chunkFileNames: "chunks/[name].js",
    // A group takes with it all that its files import statically.
    codeSplitting: {
      groups: [
        { name: "kernel", test: /src[\\/]index\.ts$/ },
        { name: "adapters", test: /src[\\/]models\.ts$/ },
      ],
    },
  },
});

// npx sets this mode only when it first links the command, and each build makes the file anew.
chmodSync("dist/bin.js", 0o755);
