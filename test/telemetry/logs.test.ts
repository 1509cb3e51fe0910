import { pino } from "pino";
import { openaiCompatible } from "tsmanus/models";
import { structuredLogs } from "tsmanus/telemetry";
import { memoryStore } from "tsmanus/testing";
import { expect, it, vi } from "vitest";
import { modelServer } from "../support/model-server.js";
import { call, deferred, never, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";

const KEY = "sk-0123456789abcdef";

/** A real pino, whose lines are kept. */
function logs(options = {}) {
  const written: string[] = [];
  const logger = pino({ level: "debug" }, { write: (line) => void written.push(line) });
  const lines = (event?) => written.map((line) => JSON.parse(line)).filter((line) => !event || line.event === event);
  return { extensions: [structuredLogs({ logger, ...options })], lines, text: () => written.join("") };
}

/** Each piece of content, wherever it comes from, has the word PRIVATE in it. */
async function busyRun(settings) {
  const tools = [
    tool("look", () => "PRIVATE output, card 4111-1111"),
    tool("break", () => Promise.reject(new Error("PRIVATE error"))),
    tool("pay", () => "paid", { effect: "external", approval: true }),
    tool("ask", (_, ctx) => ctx.ask("PRIVATE question")),
  ];
  const script = [
    { text: "PRIVATE text", reasoning: "PRIVATE reasoning", ...call("look", { q: "PRIVATE input" }) },
    call("break"),
    call("pay", { to: "PRIVATE payee" }),
    call("ask"),
    "PRIVATE answer",
  ];
  const { runtime } = setUp(script, tools, settings);
  const run = await runtime.start("a", "PRIVATE goal", { context: { token: "HOST-TOKEN" } });
  const [approval] = (await run.result()).requests;
  await run.send("PRIVATE message");
  const denied = await runtime.respond(run.id, approval.id, { approve: false, reason: "PRIVATE denial" });
  const [question] = (await denied.result()).requests;
  await (await runtime.respond(run.id, question.id, { text: "PRIVATE reply" })).result();
  return runtime.get(run.id);
}

it("tells a run's story, with its trace on every line and none of its content", async () => {
  const { extensions, lines, text } = logs();
  const { status, traceId, runId, sessionId } = await busyRun({ extensions });
  expect(status).toBe("completed");
  for (const line of lines())
    expect(line).toMatchObject({ traceId, runId, sessionId, tenant: "default", user: "host", agent: "a" });
  expect(text()).not.toMatch(/PRIVATE|HOST-TOKEN|\.delta/);
  expect(lines("tool.finished").map(({ tool, status, level }) => [tool, status, level])).toEqual([
    ["look", "ok", 30],
    ["break", "error", 40],
    ["pay", "denied", 30],
    ["ask", "ok", 30],
  ]);
  expect(lines("model.replied").map(({ step }) => step)).toEqual([1, 2, 3, 4, 5]);
  expect(lines("request.opened")[0]).toMatchObject({ kind: "approval", tool: "pay" });
  expect(lines("request.answered")[0]).toMatchObject({ approve: false, by: "host" });
  expect(lines().at(-1)).toMatchObject({ msg: "run.finished", status, usage: { input: expect.any(Number) } });
});

it("logs content when asked, redacted, and still not the context", async () => {
  const { extensions, text } = logs({ content: true });
  await busyRun({ extensions, redact: [/\d{4}-\d{4}/] });
  const kinds = "goal text reasoning input output error payee message denial question reply answer".split(" ");
  expect(kinds.filter((kind) => !text().includes(`PRIVATE ${kind}`))).toEqual([]);
  expect(text()).toContain("card [redacted]");
  expect(text()).not.toMatch(/4111-1111|HOST-TOKEN/);
});

it("logs no image, even with content", async () => {
  const { extensions, lines, text } = logs({ content: true });
  const image = { type: "image", mediaType: "image/gif", data: btoa("GIF89a and its pixels") } as const;
  const { runtime } = setUp([call("shot"), "done"], [tool("shot", () => image)], { extensions });
  await runtime.run("a", [{ type: "text", text: "look" }, image]);
  expect(lines("run.started")).toMatchObject([{ content: { input: "look" } }]);
  expect(text()).not.toContain(image.data);
});

it("keeps a line short, whatever a tool returns or a model calls", async () => {
  const { extensions, lines } = logs({ content: true });
  const huge = "x".repeat(1e6);
  const script = [call("big", { list: [huge] }), call(huge), "done"];
  await setUp(script, [tool("big", () => huge)], { extensions, model: { contextWindow: 1e7 } }).runtime.run("a", "go");
  expect(lines("tool.finished")).toHaveLength(2);
  expect(Math.max(...lines().map((line) => JSON.stringify(line).length))).toBeLessThan(12_000);
});

it.each([false, true])("says why a model failed, and never gives its key: content %s", async (content) => {
  const server = await modelServer(({ headers, index }, response) => {
    const error = { message: `${headers.authorization} cannot have PRIVATE goal` };
    return response.writeHead(index === 0 ? 503 : 401, { "retry-after": "0" }).end(JSON.stringify({ error }));
  });
  const model = openaiCompatible({ baseURL: server.baseURL, model: "m", apiKey: KEY });
  const { extensions, lines, text } = logs({ content });
  await setUp([], [], { extensions, agent: { model } }).runtime.run("a", "PRIVATE goal");
  expect(lines().slice(1)).toMatchObject([
    { event: "model.retrying", level: 40 },
    { event: "model.failed", model: "openai-compatible:m", httpStatus: 401 },
    { event: "run.finished", level: 50, status: "failed", reason: "model_error" },
  ]);
  expect(text()).not.toContain(KEY);
  expect(text().includes("cannot have PRIVATE")).toBe(content);
});

it("names the network's error", async () => {
  const server = await modelServer(() => "unused");
  await server.close();
  const agent = { model: openaiCompatible({ baseURL: server.baseURL, model: "m" }), limits: { modelRetries: 0 } };
  const { extensions, lines } = logs();
  await setUp([], [], { extensions, agent }).runtime.run("a", "go");
  expect(lines("model.failed")).toMatchObject([{ networkError: "ECONNREFUSED" }]);
});

it("logs a failure that the store could not take", async () => {
  const store = memoryStore();
  const { extensions, lines } = logs();
  const breakStore = () => void vi.spyOn(store, "append").mockRejectedValue(new Error("disk full"));
  const { runtime } = setUp([call("t")], [tool("t", breakStore)], { extensions, store, leaseMs: 100 });
  expect(await runtime.run("a", "go")).toMatchObject({ reason: "store_error" });
  await until(() => expect(lines().at(-1)).toMatchObject({ event: "store.failed", level: 50 }));
});

it("logs a run that another runtime took over", async () => {
  const store = memoryStore();
  vi.spyOn(store, "renew").mockResolvedValue();
  const { extensions, lines } = logs();
  const asked = deferred();
  const hang = () => {
    asked.resolve();
    return never();
  };
  const { runtime, another } = setUp([hang, hang], [], { extensions, store, leaseMs: 50 });
  await runtime.start("a", "go");
  await asked.promise;
  const rival = another({ extensions: [] });
  await until(async () => expect((await rival.recover()).resumed).toHaveLength(1), 20_000);
  await until(() => expect(lines("run.lost")).toHaveLength(1), 20_000);
});

it("a logger that throws costs no run, and hides no model error", async () => {
  const fail = vi.fn(() => {
    throw new Error("EPIPE");
  });
  const extensions = [structuredLogs({ logger: { debug: fail, info: fail, warn: fail, error: fail } })];
  const { runtime } = setUp(["fine", new Error("model down")], [], { extensions });
  expect((await runtime.run("a", "go")).text).toBe("fine");
  expect((await runtime.run("a", "go")).error?.message).toContain("model down");
  expect(fail).toHaveBeenCalled();
});

it.each<[any, string]>([
  [null, "must be an object with any of logger, content, causes"],
  [{ level: "info" }, '"level" is not a setting'],
  [{ logger: { info() {} } }, "must be a logger"],
  [{ content: "false" }, "true or false"],
])("refuses the options %j", (options, message) => {
  expect(() => structuredLogs(options)).toThrow(message);
});

it.each([false, true])("a degraded run is a warning, and its cause is content: %s", async (content) => {
  const { extensions, lines, text } = logs({ content });
  const { runtime } = setUp([new Error("PRIVATE")], [], { extensions, agent: { fallback: { handOver: true } } });
  const { runId, requests } = await runtime.run("a", "Go");
  await (await runtime.respond(runId, requests[0].id, { text: "Here." })).result();
  const warning = { level: 40, degraded: "person" };
  expect([...lines("model.replied"), ...lines("run.finished")]).toMatchObject([warning, warning]);
  expect([lines("request.opened")[0].handOver, text().includes("PRIVATE")]).toEqual([true, content]);
});
