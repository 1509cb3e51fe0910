import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { defineWorkflow } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { isForCaller } from "../../src/server/mcp/report.js";
import { call, deferred, never, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { scriptedTeam, submit } from "../team/support.js";
import { authenticate, metric, rawRequest, refundTool, served } from "./support.js";

const REVISIONS = { "2025": "legacy", "2026": { pin: "2026-07-28" } } as const;
const ask = tool("ask", (_, ctx) => ctx.ask("Which year?"));

/** A client that would say yes to whatever it is asked. */
async function connect(url, { token = "", revision = "2026" } = {}) {
  const elicited: unknown[] = [];
  const client = new Client(
    { name: "assistant", version: "1" },
    { versionNegotiation: { mode: REVISIONS[revision] }, capabilities: { elicitation: { form: {} } } },
  );
  client.setRequestHandler("elicitation/create", (request) => {
    elicited.push(request);
    return { action: "accept", content: { approve: true } };
  });
  const errors: unknown[] = [];
  client.onerror = (error) => errors.push(error);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  onTestFinished(() => client.close());
  const raw = (name, args, options?): Promise<any> => client.callTool({ name, arguments: args }, options);
  /** The structure, or else the text of the refusal. */
  async function use(name, args = {}, options?) {
    const { structuredContent, content, isError } = await raw(name, args, options);
    return structuredContent ?? (isError && content[0].text);
  }
  const names = async () => (await client.listTools()).tools.map(({ name }) => name);
  return { client, elicited, errors, raw, use, names };
}

describe.each(Object.keys(REVISIONS))("a client of %s", (revision) => {
  it("calls an agent, answers its question, and continues the session", async () => {
    const { url, model, results } = await served([call("ask"), "Sales rose.", "Welcome."], [ask]);
    const { use, raw, names, errors } = await connect(url, { revision });
    expect(await names()).toEqual(["run_a", "get_run", "list_runs", "answer_question", "cancel_run", "read_file"]);
    const { runId, sessionId, status, questions } = await use("run_a", { input: "Report" });
    expect([status, questions]).toEqual(["waiting", [{ requestId: expect.any(String), question: "Which year?" }]]);
    const answer = { runId, requestId: questions[0].requestId, text: "2025" };
    const done = await raw("answer_question", answer);
    expect(done.structuredContent).toEqual({ runId, sessionId, status: "completed", answer: "Sales rose." });
    expect([JSON.parse(done.content[0].text), results()]).toEqual([done.structuredContent, ["2025"]]);
    expect(await use("answer_question", answer)).toMatch(/^request_closed/);
    expect((await use("run_a", { input: "Thanks", sessionId })).answer).toBe("Welcome.");
    expect([model.requests.at(-1).messages[0].content, errors]).toEqual(["Report", []]);
  });

  it("loses neither the run nor its key with the connection", async () => {
    const reply = deferred<string>();
    const { api, url, model } = await served([() => reply.promise]);
    const first = await connect(url, { revision });
    const order = { input: "Go", idempotencyKey: "k" };
    const told = deferred<any>();
    const lost = first.use("run_a", order, { onprogress: told.resolve }).catch(() => "lost");
    const { message } = await told.promise;
    await first.client.close();
    expect(await lost).toBe("lost");
    await until(async () => expect(await metric(api, "tsmanus_streams_open")).toBe(0));
    const { use } = await connect(url, { revision });
    const [{ runId, status }] = (await use("list_runs")).runs;
    expect([message, status]).toEqual([expect.stringContaining(runId), "running"]);
    expect(await use("run_a", { ...order, waitSeconds: 0 })).toMatchObject({ runId, status: "running" });
    reply.resolve("Done.");
    expect(await use("get_run", { runId })).toMatchObject({ answer: "Done." });
    expect(await use("run_a", order)).toMatchObject({ runId, answer: "Done." });
    expect(await use("run_a", { ...order, input: "Other" })).toMatch(/^idempotency_conflict/);
    expect(model.requests).toHaveLength(1);
  });
});

describe.each([
  ["the local user", {}, ""],
  ["an approver", { server: { authenticate }, policy: { selfApproval: true } }, "t/ann/admin,approver"],
])("a model that calls as %s", (_who, options, token) => {
  const flaky = () => Promise.reject(new Error("reset"));
  it.each([
    ["approval", { approval: true }, { approve: true }],
    ["confirmation", { approval: true, approver: "requester" }, { approve: true }],
    ["outcome", { execute: flaky }, { happened: true }],
    ["hand_over", undefined, { text: "Paid." }],
  ])("cannot decide: %s", async (kind, settings, verdict) => {
    const pay = tool("pay", () => "receipt", { effect: "external", ...settings });
    const script = settings ? [call("pay", { card: "4111" }), "Paid."] : () => new Error("down");
    const agent = settings ? {} : { fallback: { handOver: true } };
    const { api, url } = await served(script, [pay], { ...options, agent });
    const { use, elicited } = await connect(url, { token });
    const waiting = await use("run_a", { input: "Pay" });
    const { runId, sessionId, needsPerson, questions } = waiting;
    expect([needsPerson[0].kind, questions]).toEqual([kind.replace("confirmation", "approval"), undefined]);
    expect(JSON.stringify(waiting)).not.toContain("4111");
    const { requestId } = needsPerson[0];
    for (const text of ["Yes", JSON.stringify(verdict)]) {
      expect(await use("answer_question", { runId, requestId, text })).toMatch(/^forbidden: Only a person/);
      expect(await use("run_a", { input: text, sessionId })).toMatch(`session_busy: Run ${runId}`);
    }
    expect(await use("answer_question", { runId, requestId, text: "Yes", approve: true })).toContain("approve");
    expect([await use("get_run", { runId }), elicited]).toEqual([waiting, []]);
    expect((await api.as(token).get("/v1/decisions")).body.decisions).toEqual([]);
    // The same identity may, where it is a person's.
    await api.as(token).post(`/v1/runs/${runId}/requests/${requestId}`, verdict);
    expect(await use("get_run", { runId })).toMatchObject({ status: "completed", answer: "Paid." });
  });
});

it("another MCP server's form or page is no question for the caller", () => {
  const extras = [{}, { form: { type: "object" } }, { url: "https://example.com/consent" }];
  expect(extras.map((extra) => isForCaller({ kind: "question", ...extra } as any))).toEqual([true, false, false]);
});

it("a team's question is the caller's, and its approval is not", async () => {
  const { paid, refund } = refundTool();
  const worker = ({ task, result }) => result ?? call(task === "a" ? "ask" : "refund");
  const { team } = scriptedTeam({ orchestrator: [submit({ a: [], b: [] })], tools: [ask, refund], worker });
  const { use } = await connect((await served([], [], { agents: [team] })).url);
  const { runId, questions, needsPerson } = await use("run_team", { input: "Go" });
  const answer = ({ requestId }) => use("answer_question", { runId, requestId, text: "Yes" });
  expect(await answer(needsPerson[0])).toMatch(/^forbidden/);
  const after = await answer(questions[0]);
  expect([after.status, after.questions, after.needsPerson, paid]).toEqual(["waiting", undefined, needsPerson, []]);
  expect([(await use("cancel_run", { runId })).status, paid]).toEqual(["cancelled", []]);
});

it("a run that waits for a signal is read later, and calls at once with one key share it", async () => {
  const { api, url } = await served([call("pay"), "Paid."], [tool("pay", (_, ctx) => ctx.waitFor("paid:1"))]);
  const { use } = await connect(url);
  const all = await Promise.all([1, 2, 3].map(() => use("run_a", { input: "Pay", idempotencyKey: "k" })));
  expect(all).toMatchObject(Array(3).fill({ runId: all[0].runId, status: "waiting", waits: [{ signal: "paid:1" }] }));
  await api.post("/v1/signals/paid:1");
  expect((await use("get_run", { runId: all[0].runId })).answer).toBe("Paid.");
});

it("each agent has a tool of its own, whatever its name, and a workflow's has its schema", async () => {
  const Part = z.object({
    n: z.int(),
    get parts() {
      return z.array(Part).optional();
    },
  });
  const sum = defineWorkflow({ name: "sum", input: Part, run: async ({ n, parts }: any) => `${n + parts[0].n}` });
  const named = ["客服", "销售", "x".repeat(80)].map((name) => ({ name, model: scriptedModel([name]) }));
  const { client, use } = await connect((await served([], [], { agents: [sum, ...named] })).url);
  const [{ inputSchema }, ...others] = (await client.listTools()).tools;
  expect(inputSchema.properties!.input).toMatchObject({
    required: ["n"],
    properties: { parts: { items: { $ref: "#/properties/input" } } },
  });
  expect((await use("run_sum", { input: { n: 1, parts: [{ n: 2 }] } })).answer).toBe("3");
  expect(await use("run_sum", { input: { n: "one" } })).toMatch(/^invalid_input/);
  expect(JSON.stringify(others)).not.toContain("pattern");
  expect(await use(others[0].name, { input: " " })).toContain("must not be empty");
  for (const [at, { name }] of named.entries()) {
    expect(others[at].name).toMatch(/^[\w-]{1,44}$/);
    expect((await use(others[at].name, { input: "Who?" })).answer).toBe(name);
  }
});

it("files go in by name, and come out as text, an image or bytes", async () => {
  const { api, url, model } = await served(["Read."]);
  const gif = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=";
  const files = { "a.csv": "茶,1", "b.gif": Buffer.from(gif, "base64"), "c.bin": Buffer.from([0, 255]), empty: "" };
  for (const [name, bytes] of Object.entries({ ...files, big: Buffer.alloc(2 ** 20 + 1) }))
    await api.put(`/v1/sessions/s/files/${name}`, bytes);
  const { use, raw } = await connect(url);
  await use("run_a", { input: "Read", sessionId: "s", files: ["a.csv"] });
  expect(model.requests[0].messages[0].content).toContain("- a.csv");
  const read = async (path) => (await raw("read_file", { sessionId: "s", path })).content[0];
  expect(await Promise.all([...Object.keys(files), "big", "../s"].map(read))).toMatchObject([
    { text: "茶,1" },
    { type: "image", mimeType: "image/gif", data: gif },
    { resource: { blob: "AP8=" } },
    { text: "" },
    { text: expect.stringContaining("the limit is 1048576") },
    { text: expect.stringMatching(/^not_found/) },
  ]);
});

describe("the route", () => {
  it("keeps tenants, users and roles apart", async () => {
    const staff = { name: "staff", roles: ["staff"], model: scriptedModel([]) };
    const agents = [{ name: "a", model: scriptedModel([call("ask")]), tools: [ask] }, staff];
    const { api, url } = await served([], [], { agents, server: { authenticate } });
    await expect(connect(url, { revision: "2025" })).rejects.toThrow(/credentials|401|unauthorized/i);
    const ann = await connect(url, { token: "t/ann" });
    const { runId, sessionId, questions } = await ann.use("run_a", { input: "Go" });
    await api.as("t/ann").put(`/v1/sessions/${sessionId}/files/f`, "x");
    const answer = { runId, requestId: questions[0].requestId, text: "2025" };
    for (const token of ["t/bob", "other/ann/admin"]) {
      const { use } = await connect(url, { token });
      const tries = {
        get_run: { runId },
        cancel_run: { runId },
        answer_question: answer,
        read_file: { sessionId, path: "f" },
      };
      for (const [name, args] of Object.entries(tries)) expect(await use(name, args)).toMatch(/^not_found/);
      expect((await use("list_runs")).runs).toEqual([]);
    }
    const boss = await connect(url, { token: "t/boss/admin,staff" });
    expect(await boss.use("answer_question", answer)).toMatch(/^forbidden/);
    expect(await boss.use("run_a", { input: "Hi", sessionId })).toMatch(/^forbidden/);
    expect([(await ann.names())[1], (await boss.names())[1]]).toEqual(["get_run", "run_staff"]);
    await expect(ann.use("run_staff", { input: "Hi" })).rejects.toThrow("not found");
  });

  it("refuses other sites, and a body that is too large or no message", async () => {
    const { api, url } = await served([], [], { server: { limits: { maxBodyBytes: 1_000 } } });
    const ping = { jsonrpc: "2.0", id: 1, method: "ping" };
    const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
    const post = async (body, more = {}) => (await api.send("POST", "/mcp", body, { ...headers, ...more })).status;
    expect([
      await post(ping),
      await post(ping, { origin: "https://example.com" }),
      (await rawRequest(url, "/mcp", { host: "example.com" }, "POST")).status,
      await post({ ...ping, params: { text: "x".repeat(1_000) } }),
      await post("{"),
      await post(""),
      await post({}),
    ]).toEqual([200, 403, 403, 413, 400, 400, 400]);
  });

  it("keeps to the limits of runs and streams, and at shutdown says which run goes on", async () => {
    const limits = { maxRunsPerTenant: 1, maxStreamsPerTenant: 1 };
    const { api, url, handler } = await served([never], [], { server: { limits } });
    const { use } = await connect(url);
    const { runId } = await use("run_a", { input: "One", waitSeconds: 0 });
    expect(await use("run_a", { input: "Two" })).toMatch(/^too_many_runs/);
    const watching = use("get_run", { runId });
    await until(async () => expect(await metric(api, "tsmanus_streams_open")).toBe(1));
    expect(await use("get_run", { runId })).toMatch(/^too_many_streams/);
    await handler.close();
    expect(await watching).toMatchObject({ runId, status: "running" });
  });

  it("gives a run the host's context, and keeps the text of faults from the caller", async () => {
    const logged: any[] = [];
    const logger = { debug() {}, info() {}, warn() {}, error: ({ err }) => logged.push(err.cause.message) };
    function context(_request, { user }) {
      if (user === "bob") throw new Error("secret");
      return { locale: "zh-CN" };
    }
    const tools = [tool("where", (_, ctx) => ctx.context.locale)];
    const server = { authenticate, context, logger };
    const { url, results } = await served([call("where"), new Error("secret")], tools, { server });
    const failed = await (await connect(url, { token: "t/ann" })).raw("run_a", { input: "Go" });
    expect(failed).toMatchObject({ isError: true, structuredContent: { error: { reason: "model_error" } } });
    const refused = await (await connect(url, { token: "t/bob" })).use("run_a", { input: "Go" });
    expect([refused, results(), logged]).toEqual([expect.stringMatching(/^internal_error/), ["zh-CN"], ["secret"]]);
    expect(JSON.stringify([failed, refused])).not.toContain("secret");
  });
});
