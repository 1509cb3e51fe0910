// Node takes longer to find and link a module than to run it, so what every run needs is shipped as two large ones.
import { chmodSync, readdirSync } from "node:fs";
import { build } from "rolldown";

const entries = readdirSync("src").flatMap((name) => (name.endsWith(".ts") ? `./src/${name}` : []));

await build({
  input: [...entries, "./scripts/internals.ts"],
  platform: "node",
  external: /^(?![./]|[A-Z]:)/,
  output: {
    dir: "dist",
    cleanDir: true,
    // Keeps the comment that names each source file, for whoever follows a stack trace, and for the tests.
    minify: false,
    chunkFileNames: "chunks/[name].js",
    // A group takes with it all that its files import statically.
    codeSplitting: {
      groups: [
        { name: "kernel", test: /src[\\/]index\.ts$/ },
        { name: "adapters", test: /src[\\/]models\.ts$/ },
        { name: "package", test: /src[\\/]toolkit[\\/]package\.ts$/ },
      ],
    },
  },
});

// npx sets this mode only when it first links the command, and each build makes the file anew.
chmodSync("dist/bin.js", 0o755);
