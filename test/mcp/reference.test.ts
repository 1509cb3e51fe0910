import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { scratchDir } from "../support/environment.js";
import { call, setUp } from "../support/runtime.js";
import { connect, httpServer, reference, use } from "./support.js";

const overHttp = (transport = "streamableHttp") =>
  httpServer(["--import", new URL("servers/loopback.mjs", import.meta.url).href, reference("everything"), transport]);
const sseUrl = ({ url }) => url.replace(/mcp$/, "sse");

describe.each([
  ["stdio", async () => ({ command: process.execPath, args: [reference("everything"), "stdio"] })],
  ["HTTP", async () => ({ url: (await overHttp()).url })],
  ["SSE, found by itself", async () => ({ url: sseUrl(await overHttp("sse")) })],
])("the reference server over %s", (_name, options) => {
  it("gives text, structured content, resources and images", async () => {
    const { tools } = await connect(await options());
    expect((await use(tools, "get-sum", { a: 2, b: 40 })).output).toContain("42");
    expect((await use(tools, "get-sum", { a: "two" })).status).toBe("invalid");
    expect(JSON.parse((await use(tools, "get-structured-content", { location: "Chicago" })).output)).toHaveProperty(
      "temperature",
    );
    expect((await use(tools, "get-resource-reference", { resourceType: "Blob" })).output).toMatch(
      /\[resource demo:.*\nResource 1/,
    );

    const { runtime, model } = setUp([call("get-tiny-image"), "A logo."], tools as any);
    await runtime.run("a", "Look.");
    expect(model.requests[1]!.messages.at(-1)).toMatchObject({
      content: expect.stringContaining("MCP logo"),
      images: [{ mediaType: "image/png", data: expect.stringMatching(/^iVBOR/) }],
    });
  });
});

it("opens a new session after the reference server's restart", async () => {
  const server = await overHttp();
  const { tools } = await connect({ url: server.url });
  await use(tools, "echo", { message: "one" });
  await server.kill();
  await server.start();
  const done = await Promise.all(["two", "three"].map((message) => use(tools, "echo", { message })));
  expect(done.map(({ output }) => output)).toEqual(["Echo: two", "Echo: three"]);
});

it("over SSE gives up a call whose stream broke, and opens a new session for the next", async () => {
  const server = await overHttp("sse");
  const { tools } = await connect({ url: sseUrl(server), transport: "sse", defaults: { timeoutMs: 600_000 } });
  const { runtime } = setUp([call("trigger-long-running-operation", { duration: 500 })], tools as any);
  const run = await runtime.start("a", "Go.");
  for await (const { type } of run.events()) if (type === "tool.started") break;
  // The server has read the first call by the time that it answers a later one.
  await use(tools, "echo", { message: "one" });
  await server.kill();
  expect((await run.result()).requests).toMatchObject([{ kind: "outcome" }]);
  expect((await use(tools, "echo", { message: "two" })).output).toMatch(/did not reach.*ECONNREFUSED/);
  await server.start();
  expect((await use(tools, "echo", { message: "three" })).output).toBe("Echo: three");
  await expect(connect({ url: sseUrl(server), transport: "http" })).rejects.toThrow(/HTTP 404/);
  await expect(connect({ url: server.url })).rejects.toThrow(/HTTP 404 \(the url must be/);
});

it("works on files with the reference file server, by its annotations", async () => {
  const dir = scratchDir();
  const { tools } = await connect({
    command: process.execPath,
    args: [reference("filesystem"), dir],
    trustAnnotations: true,
  });
  const effectOf = (name) => tools.find((tool) => tool.name === name)?.effect;
  expect(["read_text_file", "move_file"].map(effectOf)).toEqual(["read", "external"]);
  const path = join(dir, "笔记.txt");
  await use(tools, "write_file", { path, content: "你好" });
  expect(readFileSync(path, "utf8")).toBe("你好");
  expect((await use(tools, "read_text_file", { path })).output).toBe("你好");
  expect(await use(tools, "read_text_file", { path: join(dir, "none") })).toMatchObject({
    status: "refused",
    output: expect.stringContaining("ENOENT"),
  });
});
