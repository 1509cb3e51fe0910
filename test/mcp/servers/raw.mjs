// A server written against the wire, so that it can misbehave. Each call is noted in the file that LEDGER names.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const { LEDGER, MODE = "" } = process.env;
const note = (line) => appendFileSync(LEDGER, `${line}\n`);
const write = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (words) => ({ content: [{ type: "text", text: words }] });
const never = () => new Promise(() => {});

const TOOLS = {
  echo: (input) => text(JSON.stringify(input)),
  // It answers with whatever it is given.
  answer: (input) => input,
  fail: ({ code, message }) => Promise.reject({ code, message }),
  meta: (_input, meta) => text(JSON.stringify(meta)),
  env: () => text(JSON.stringify(process.env)),
  hang: never,
  flood: () => text("x".repeat(70_000_000)),
  die() {
    process.stderr.write(`out of paper, key ${process.env.SHOP_TOKEN}\n`, () => process.kill(process.pid, "SIGKILL"));
    return never();
  },
  die_once() {
    if (existsSync(`${LEDGER}.died`)) return text("alive");
    writeFileSync(`${LEDGER}.died`, "");
    return TOOLS.die();
  },
};
const HINTS = { echo: { readOnlyHint: true }, die_once: { idempotentHint: true } };
const listed = Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: "object" }, annotations: HINTS[name] }));
listed[1].outputSchema = { type: "object", required: ["total"] };

const METHODS = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: {}, ...(MODE === "library" && { resources: {} }) },
    serverInfo: { name: "raw", version: "1" },
  }),
  "tools/list": ({ cursor = "0" } = {}) => {
    const next = Number(cursor) + 2;
    return {
      tools: listed.slice(Number(cursor), next),
      nextCursor: next < listed.length || MODE === "endless" ? `${next}` : undefined,
    };
  },
  "resources/list": ({ cursor = "a" }) => ({
    resources: [{ uri: `x://${cursor}`, name: cursor }],
    nextCursor: cursor === "a" ? "b" : undefined,
  }),
  "resources/templates/list": () => Promise.reject({ code: -32601, message: "Method not found" }),
  "resources/read": ({ uri }) =>
    uri === "x://a"
      ? { contents: [{ uri, mimeType: "application/json", blob: Buffer.from('{"名":1}').toString("base64") }] }
      : Promise.reject({ code: -32002, message: "Resource not found" }),
  "tools/call": ({ name, arguments: input, _meta }) => {
    note(`call ${name}`);
    return TOOLS[name](input, _meta);
  },
};

if (existsSync(`${LEDGER}.broken`)) {
  console.error("the database is gone");
  process.exit(3);
}
note(`pid ${process.pid}`);
console.error("a word on stderr");
console.log('Starting up...\n{"level":"info"}');
if (MODE === "stubborn") {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
  note(`pid ${spawn(process.execPath, ["-e", "setInterval(() => {}, 1000)"], { stdio: "inherit" }).pid}`);
}
createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "notifications/cancelled") note("cancelled");
  if (id === undefined || MODE === "silent") return;
  // As servers of some SDKs do, it exits on a method that it does not know.
  if (!METHODS[method]) process.exit(1);
  try {
    write({ id, result: await METHODS[method](params) });
  } catch (error) {
    write({ id, error });
  }
});
