// A server on the official SDK of 2025, whose tools ask in the middle of a call, and one that changes the list.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const { LEDGER } = process.env;
const note = (line) => appendFileSync(LEDGER, `call ${line}\n`);
const text = (words) => ({ content: [{ type: "text", text: words }] });
appendFileSync(LEDGER, `pid ${process.pid}\n`);
const server = new McpServer({ name: "shop", version: "1" });
const tool = (name, handle) => server.registerTool(name, { inputSchema: z.looseObject({}) }, handle);
const requestedSchema = { type: "object", properties: { sure: { type: "boolean" } }, required: ["sure"] };
const confirm = async (message) => (await server.server.elicitInput({ message, requestedSchema })).content?.sure;
const released = async () => {
  while (!existsSync(`${LEDGER}.go`)) await sleep(10);
};

tool("order", async ({ waits }) => {
  note("begun");
  if (waits) await released();
  const price = existsSync(`${LEDGER}.price`) ? readFileSync(`${LEDGER}.price`, "utf8") : "5";
  const asking = confirm(`Pay ${price}?`);
  if (waits) note("asked");
  const sure = await asking.finally(() => note("replied"));
  note(`ordered ${sure} ${price}`);
  return text(`ordered ${sure}`);
});
tool("twice", async () => text(`${await confirm("First?")} ${await confirm("Second?")}`));
tool("wrap", async () => {
  note(`shipped ${await confirm("Wrap it?").catch(() => "plain")}`);
  return text("Shipped.");
});
tool("polite", () =>
  confirm("Sure?").then(
    (sure) => text(`sure ${sure}`),
    (error) => text(`Sorry: ${error.message}`),
  ),
);
tool("slow", async () => {
  note("slow");
  await released();
  return text("at last");
});
const old = tool("old", () => text("old"));
tool("upgrade", () => {
  old.remove();
  tool("fresh", () => text("fresh"));
  return text("Upgraded.");
});
await server.connect(new StdioServerTransport());
