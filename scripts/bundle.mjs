// Node takes longer to find and link a module than to run it, so what every run needs is shipped as two large ones.
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { build } from "rolldown";

const JSONC_LICENCE = `/*! jsonc-parser: ${readFileSync("node_modules/jsonc-parser/LICENSE.md", "utf8")}*/`;
const entries = readdirSync("src").flatMap((name) => (name.endsWith(".ts") ? `./src/${name}` : []));

await build({
  input: [...entries, "./scripts/internals.ts"],
  platform: "node",
  // Node can load only the UMD build of jsonc-parser, and an application's bundler only the other. So the package holds a copy.
  external: /^(?![./]|[A-Z]:|jsonc-parser$)/,
  resolve: { mainFields: ["module", "main"] },
  output: {
    banner: ({ moduleIds }) => (moduleIds.some((id) => id.includes("jsonc-parser")) ? JSONC_LICENCE : ""),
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
