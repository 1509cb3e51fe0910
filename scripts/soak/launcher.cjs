// Runs the bundled worker from V8's code cache, which makes a start several times cheaper.
const { existsSync, readFileSync, writeFileSync } = require("node:fs");
const { Script } = require("node:vm");

const cachedData = existsSync("worker.cache") ? readFileSync("worker.cache") : undefined;
const script = new Script(readFileSync("worker.js", "latin1"), { filename: "worker.js", cachedData });
script.runInThisContext()(require, `file://${__filename}`, () =>
  writeFileSync("worker.cache", script.createCachedData()),
);
