import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { readEntries } from "../../src/cli/mcp/entries.js";
import { readServerFile } from "../../src/cli/mcp/file.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { call, setUp } from "../support/runtime.js";
import { connect, httpServer, ledger, use } from "./support.js";

const VERBATIM = join(projectRoot, "test/mcp/servers/verbatim.mjs");
const ORDER = `[{"name":"order","inputSchema":{"type":"object","properties":{
  "id":{"type":"integer","minimum":1,"maximum":9223372036854775807},"shop":{"enum":[9007199254740995]}}}}]`.replace(
  "\n",
  "",
);

describe.each(["stdio", "HTTP with JSON", "HTTP with events"])("over %s", (way) => {
  async function server(TOOLS, RESULT?: string, options = {}) {
    const book = ledger();
    const env = { LEDGER: book.path, TOOLS, ...(RESULT && { RESULT }), ...(way.endsWith("events") && { STREAM: "1" }) };
    const place =
      way === "stdio"
        ? { command: process.execPath, args: [VERBATIM], env }
        : { url: (await httpServer([VERBATIM], env)).url };
    return { book, ...(await connect({ name: "shop", ...place, ...options })) };
  }

  it("a 64-bit id keeps its digits in both directions", async () => {
    const data = '{"ids":[9007199254740993,-9223372036854775807],"note":"单号 9007199254740993"}';
    const { tools, book } = await server(ORDER, `"result":{"content":[],"structuredContent":${data}}`);
    expect((await use(tools, "order", '{"id": 9007199254740993, "shop": 9007199254740995}')).output).toBe(data);
    await use(tools, "order", { id: "9223372036854775807" });
    expect(book.calls()).toEqual([
      expect.stringContaining('{"id":9007199254740993,"shop":9007199254740995}'),
      expect.stringContaining('{"id":9223372036854775807}'),
    ]);
    expect(JSON.stringify(tools[0]!.input)).toContain("9007199254740995");
    expect((await use(tools, "order", '{"id": -9007199254740993}')).status).toBe("invalid");
  });

  it("an approver sees such an id, and the approved call sends it", async () => {
    const { tools, book } = await server(ORDER, undefined, { defaults: { approval: true } });
    const { runtime } = setUp([call("order", '{"id": 9007199254740993}'), "Done."], tools as any);
    const { runId, requests } = await runtime.run("a", "Go.");
    expect(requests).toMatchObject([{ input: { id: "9007199254740993" } }]);
    await (await runtime.respond(runId, requests[0]!.id, { approve: true })).result();
    expect(book.calls()).toEqual([expect.stringContaining('{"id":9007199254740993}')]);
  });

  it("an odd tool costs that tool alone", async () => {
    const field = (v) => ({ type: "object", properties: { v } });
    const listed = [
      null,
      { inputSchema: { type: "object" } },
      { name: "text", inputSchema: { type: "string" } },
      { name: "bare", description: null, annotations: { readOnlyHint: "false" }, outputSchema: 3 },
      { name: "php", inputSchema: { properties: [], required: null } },
      { name: "java", inputSchema: field({ type: "string", pattern: "^\\p{Alnum}++$" }) },
      { name: "linked", inputSchema: field({ $ref: "#/components/schemas/Gone" }) },
    ];
    const options = { trustAnnotations: true, overrides: { text: { approval: true } } };
    const { tools, warnings } = await server(JSON.stringify(listed), undefined, options);
    expect(tools.map(({ name }) => name)).toEqual(["bare", "php", "java", "linked"]);
    expect(tools[0]!.effect).toBe("external");
    expect(warnings).toContain(
      'The tool "text" of the MCP server "shop" is left out: its input is not described as an object.',
    );
    for (const { name } of tools) expect((await use(tools, name, { v: "a1" })).status).toBe("ok");
  });

  if (way !== "stdio") return;

  it.each([
    ["read ECONNRESET", "outcome"],
    ["Error executing tool order: HTTPSConnectionPool(host='pay', port=443): Read timed out.", "outcome"],
    ["504 Gateway Time-out", "outcome"],
    ["There is no such order.", undefined],
    ["connect ECONNREFUSED 127.0.0.1:5432", undefined],
    ["Timeout 5000ms exceeded.\nThe page says: your session has timed out.", undefined],
  ])("the error %j of an external tool opens the request %s", async (text, kind) => {
    const result = JSON.stringify({ isError: true, content: [{ type: "text", text }] });
    const { tools, book } = await server(ORDER, `"result":${result}`);
    const { runtime } = setUp([call("order", { id: 1 }), "Done."], tools as any);
    const { status, requests } = await runtime.run("a", "Go.");
    expect([status, requests[0]?.kind, book.calls().length]).toEqual([kind ? "waiting" : "completed", kind, 1]);
  });

  it.each([
    [["2 rooms."], { rooms: ["A", "B"] }, '2 rooms.\n{"rooms":["A","B"]}'],
    [['{"b": 2}'], { a: 1, b: 2 }, '{"b": 2}\n{"a":1,"b":2}'],
    [['{"b": 2, "a": 1}'], { a: 1, b: 2 }, '{"b": 2, "a": 1}'],
    [["Sunny"], { result: "Sunny" }, "Sunny"],
    [["1", "2"], { result: [1, 2] }, "1\n2"],
  ])("structured content is added to %j unless that repeats it", async (texts, structuredContent, output) => {
    const content = texts.map((text) => ({ type: "text", text }));
    const { tools } = await server(ORDER, `"result":${JSON.stringify({ content, structuredContent })}`);
    expect((await use(tools, "order")).output).toBe(output);
  });

  it("a call that needs a sign-in asks the user to open the page", async () => {
    const elicitations = [{ mode: "url", elicitationId: "1", url: "https://shop.example/login", message: "Sign in" }];
    const error = { code: -32042, message: "Sign in", data: { elicitations } };
    const { tools } = await server(ORDER, `"error":${JSON.stringify(error)}`);
    expect((await use(tools, "order")).result.requests).toMatchObject([
      { kind: "question", url: elicitations[0]!.url },
    ]);
  });
});

describe("a client's file", () => {
  function read(settings, entry = {}) {
    const path = join(scratchDir(), "settings.json");
    const mcpServers = { Mail: { command: "a" }, shop: { command: "b", ...entry } };
    writeFileSync(path, JSON.stringify({ mcpServers, ...settings }));
    return readEntries(readServerFile(path), path).entries.map(({ options }: any) => options);
  }

  it.each([
    { mcp: { excluded: ["mail"] } },
    { mcp: { allowed: ["shop"] } },
    { mcp: { allowed: ["shop", "Mail"], excluded: ["Mail"] } },
    { excludeMCPServers: ["Mail"] },
    { disabledMcpjsonServers: ["Mail"] },
    { deniedMcpServers: [{ serverName: "Mail" }] },
  ])("does not start a server that %j switches off", (settings) => {
    expect(read(settings).map(({ name }) => name)).toEqual(["shop"]);
  });

  it("is refused where such a list cannot be read", () => {
    expect(() => read({ mcp: { excluded: { Mail: true } } })).toThrow(/mcp.excluded in .* must be a list/);
  });

  it("may name a variable without braces", () => {
    vi.stubEnv("SHOP_TOKEN", "t0");
    onTestFinished(() => void vi.unstubAllEnvs());
    const [, shop] = read({}, { env: { A: "$SHOP_TOKEN", B: "Bearer $SHOP_TOKEN", C: "$ECRET", D: "a$SHOP_TOKEN" } });
    expect(shop).toMatchObject({ env: { A: "t0", B: "Bearer t0", C: "$ECRET", D: "a$SHOP_TOKEN" } });
  });
});
