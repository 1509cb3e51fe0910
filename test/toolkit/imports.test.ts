import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { projectRoot, scratchDir } from "../support/environment.js";
import { put } from "./support.js";

const HEAVY =
  /node_modules\/(defuddle|linkedom|turndown|@mixmark-io|@exodus|html-encoding-sniffer|ipaddr\.js|picomatch|pg|jiti)\//;

/** The debugger hears of every script that is compiled, whether it is imported or required. */
async function run(code) {
  const program = `import { Session } from "node:inspector";
    const session = new Session();
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => console.log(params.url));
    session.post("Debugger.enable");
    ${code}`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], {
    cwd: projectRoot,
    env: {},
  });
  return { stdout, packages: [...new Set(stdout.split("\n").flatMap((url) => HEAVY.exec(url)?.[1] ?? []))].sort() };
}

test("no parser, driver or loader is loaded until it is used", async () => {
  const made = `await import("tsmanus");
    const { generalAgent } = await import("tsmanus/manus");
    const { sqlTool, webFetchTool } = await import("tsmanus/toolkit");
    const tools = [sqlTool({ database: "a.db" })];
    generalAgent({ model: { id: "m", generate() {} }, tools, webSearch: { provider: "searxng", url: "http://127.0.0.1" } });`;
  expect((await run(made)).packages).toEqual([]);
  const used = `${made}
    sqlTool({ database: "postgres://127.0.0.1/unused" });
    await webFetchTool().execute({ url: "no URL" }, { signal: new AbortController().signal, refuse() {} }).catch(() => {});`;
  expect((await run(used)).packages).toEqual(["@exodus", "html-encoding-sniffer", "ipaddr.js", "pg"]);
});

test("without pg, the error names the command that installs it", async () => {
  const withoutPg = put(
    join(scratchDir(), "without-pg.cjs"),
    `const { prototype } = require("node:module"), load = prototype.require;
    prototype.require = function (name) { return load.call(this, name === "pg" ? "pg-is-not-installed" : name); };`,
  );
  const { stdout } = await run(`await import(${JSON.stringify(withoutPg)});
    const { sqlTool } = await import("tsmanus/toolkit");
    try { sqlTool({ database: "postgres://127.0.0.1/unused" }); } catch (error) { console.log(error.code, error.message); }`);
  expect(stdout).toMatch(/missing_dependency .*"npm install pg"/);
});
