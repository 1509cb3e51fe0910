// Run by check-install.sh in a project that has installed the package and none of its optional peers.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { promisify } from "node:util";

const manifest = JSON.parse(readFileSync("node_modules/tsmanus/package.json", "utf8"));
const entries = Object.keys(manifest.exports).flatMap((path) =>
  path.endsWith(".json") ? [] : `tsmanus${path.slice(1)}`,
);
for (const entry of entries) await import(entry);

const model = createServer((_, response) => {
  const chunk = { choices: [{ index: 0, delta: { content: "Hello." }, finish_reason: "stop" }] };
  response
    .writeHead(200, { "content-type": "text/event-stream" })
    .end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
}).listen(0, "127.0.0.1");
await once(model, "listening");
const baseURL = `http://127.0.0.1:${model.address().port}/v1`;
const env = {
  PATH: process.env.PATH,
  HF_ENDPOINT: baseURL,
  LLM_API_URL: baseURL,
  LLM_MODEL: "scripted",
  TSMANUS_PACKAGES: "off",
};
const BIN = "node_modules/.bin/tsmanus";
const run = (program, ...args) => promisify(execFile)(program, args, { env });

assert.match((await run(BIN, "run", "Hi.")).stdout, /Hello\./);

const server = spawn(BIN, ["serve", "--port", "0"], { env });
const [, url] = /Listening on (\S+)/.exec(await once(server.stderr, "data"));
const page = await (await fetch(url)).text();
const script = await fetch(new URL(/<script[^>]* src="([^"]+)"/.exec(page)[1], `${url}/`));
assert.match(script.headers.get("content-type"), /javascript/);
assert.equal((await (await fetch(`${url}/v1/runs`)).json()).runs.length, 1);
server.kill();

for (const [peer, ...args] of [
  ["pg", "runs", "--store", "postgres://127.0.0.1/none"],
  ["mysql2", "runs", "--store", "mysql://127.0.0.1/none"],
  ["ioredis", "runs", "--store", "redis://127.0.0.1"],
  ["bullmq", "worker", "--queue", "redis://127.0.0.1"],
  ["playwright-core", "run", "Hi.", "--browser"],
  ["node-llama-cpp", "run", "Hi.", "--model", "local"],
]) {
  assert.ok(!existsSync(`node_modules/${peer}`), `${peer} was installed along`);
  await assert.rejects(run(BIN, ...args), { stderr: new RegExp(`npm install ${peer}`) });
}

await run(BIN, "init");
writeFileSync("entries.ts", entries.map((entry, index) => `export * as entry${index} from "${entry}";\n`).join(""));
const strict = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node", "--ignoreConfig"];
await run("node_modules/.bin/tsc", ...strict, "entries.ts");
assert.match((await run(BIN, "run", "Hi.")).stdout, /Hello\./);
model.close().closeAllConnections();
