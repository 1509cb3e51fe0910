// Run by check-install.sh. Builds service.ts as applications do, and runs each result against a stand-in for a model.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { build } from "esbuild";

const ANSWER = "completed: It is 5.";
const manifest = JSON.parse(readFileSync("node_modules/tsmanus/package.json", "utf8"));
const everyEntry = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith(".json"))
  .map((path, index) => `export * as entry${index} from "tsmanus${path.slice(1)}";\n`)
  .join("");
const main = 'import { answer } from "./service";\nanswer().then(console.log);\n';

const model = createServer(async (request, response) => {
  const last = JSON.parse(Buffer.concat(await request.toArray())).messages.at(-1);
  const call = { index: 0, id: "1", function: { name: "add", arguments: '{"a":2,"b":3}' } };
  const choice =
    last.role === "tool"
      ? { delta: { content: `It is ${last.content}.` }, finish_reason: "stop" }
      : { delta: { tool_calls: [call] }, finish_reason: "tool_calls" };
  response
    .writeHead(200, { "content-type": "text/event-stream" })
    .end(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`);
}).listen(0, "127.0.0.1");
await once(model, "listening");
const env = {
  PATH: process.env.PATH,
  LLM_API_URL: `http://127.0.0.1:${model.address().port}/v1`,
  NEXT_TELEMETRY_DISABLED: "1",
};
const node = async (cwd, ...args) => (await promisify(execFile)(process.execPath, args, { cwd, env })).stdout.trim();

/** Makes `folder` anew, with service.ts and `files`. */
function project(folder, files) {
  rmSync(folder, { recursive: true, force: true });
  for (const [name, text] of Object.entries({ "service.ts": readFileSync("service.ts"), ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

// Bundles run outside the project, so that they cannot use its node_modules.
const deployed = mkdtempSync(join(tmpdir(), "tsmanus-deployed-"));
process.on("exit", () => rmSync(deployed, { recursive: true }));
mkdirSync(join(deployed, "esbuild/node_modules"), { recursive: true });
symlinkSync(resolve("node_modules/better-sqlite3"), join(deployed, "esbuild/node_modules/better-sqlite3"));

for (const [format, file] of Object.entries({ cjs: "service.cjs", esm: "service.mjs" })) {
  for (const [what, contents] of Object.entries({ "the library": main, "every entry": everyEntry + main })) {
    const outfile = join(deployed, "esbuild", file);
    const options = { bundle: true, minify: true, platform: "node", external: ["better-sqlite3"] };
    await build({ ...options, stdin: { contents, resolveDir: "." }, format, outfile });
    assert.equal(await node(dirname(outfile), file), ANSWER);
    console.log(`esbuild, ${format}, ${what}: ${Math.round(statSync(outfile).size / 1000)} kB`);
  }
}

// The settings of NestJS 10, and of NestJS 11.
for (const module of ["commonjs", "nodenext"]) {
  const compilerOptions = { module, target: "es2021", strict: true, skipLibCheck: true, outDir: "dist" };
  project("commonjs", {
    "package.json": "{}",
    "tsconfig.json": JSON.stringify({ compilerOptions }),
    "main.ts": everyEntry + main,
  });
  await node("commonjs", resolve("node_modules/typescript/bin/tsc"));
  assert.match(readFileSync("commonjs/dist/service.js", "utf8"), /require\("tsmanus"\)/);
  assert.equal(await node("commonjs", "dist/main.js"), ANSWER);
  console.log(`tsc, CommonJS with "module": "${module}"`);
}

for (const bundler of ["--turbopack", "--webpack"]) {
  project("site", {
    "package.json": "{}",
    "next.config.mjs": 'export default { output: "standalone" };',
    "entries.js": everyEntry,
    "app/route.js": `import * as entries from "../entries.js";
      import { answer } from "../service.js";
      export const dynamic = "force-dynamic";
      export const GET = async () => Response.json({ entries: Object.values(entries).length, answer: await answer() });`,
  });
  // As JavaScript, or Next would install types for React.
  await build({ entryPoints: ["site/service.ts"], outdir: "site" });
  rmSync("site/service.ts");
  await node("site", resolve("node_modules/next/dist/bin/next"), "build", bundler);
  const folder = join(deployed, bundler);
  cpSync("site/.next/standalone", folder, { recursive: true, verbatimSymlinks: true });
  const server = spawn(process.execPath, [join(folder, "site/server.js")], {
    env: { ...env, HOSTNAME: "127.0.0.1", PORT: await freePort() },
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    assert.equal((await (await fetch(await addressOf(server))).json()).answer, ANSWER);
  } finally {
    server.kill();
  }
  console.log(`next build ${bundler}`);
}
model.close().closeAllConnections();

/** Next's server takes port 0 for 3000. */
async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

async function addressOf(server) {
  for await (const line of createInterface(server.stdout)) {
    const [url] = /http:\/\/127\S+/.exec(line) ?? [];
    if (url) return url;
  }
  throw new Error("Next's server ended before it listened.");
}
