import { nodeRequire } from "./location.js";

// In an ES module made by esbuild, `require` is a stub that throws unless there is a global one. CommonJS dependencies, such
// as undici, could then not load Node's own modules. Everywhere else `require` works or is absent, and this changes nothing.
if (typeof require === "function") {
  try {
    require("node:path");
  } catch {
    globalThis.require ??= nodeRequire();
  }
}
