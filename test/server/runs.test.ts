import { once } from "node:events";
import { Agent, request } from "node:http";
import { setTimeout } from "node:timers/promises";
import { defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { call, deferred, never, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { metric, refundTool, served } from "./support.js";

describe("starting runs", () => {
  it("gives the ids, and later the result", async () => {
    const { api } = await served(["Hello."]);
    const { status, body } = await api.post("/v1/runs", { input: "Hi" });
    expect([status, Object.keys(body)]).toEqual([200, ["runId", "sessionId"]]);
    expect(await api.result(body.runId)).toMatchObject({ ...body, status: "completed", text: "Hello.", requests: [] });
  });

  it("keeps a session's history and its agent", async () => {
    const poet = scriptedModel(["One.", "Two."]);
    const agents = [
      defineAgent({ name: "first", model: scriptedModel([]) }),
      defineAgent({ name: "poet", model: poet }),
    ];
    const { api } = await served([], [], { agents });
    await api.run("A", { agent: "poet", sessionId: "会话/1" });
    await api.run([{ type: "text", text: "B" }] as any, { sessionId: "会话/1" });
    expect(poet.requests[1].messages).toHaveLength(3);
    const { body } = await api.get(`/v1/sessions/${encodeURIComponent("会话/1")}`);
    expect(body.runs.map(({ input, text }) => [input, text])).toEqual([
      [[{ type: "text", text: "B" }], "Two."],
      ["A", "One."],
    ]);
  });

  it.each([{}, { sessionId: "s" }])("starts one run for an Idempotency-Key, with %j", async (rest) => {
    const { api, model } = await served(["Once."]);
    const post = (input) => api.post("/v1/runs", { input, ...rest }, { "idempotency-key": "k" });
    const answers = await Promise.all(Array.from({ length: 8 }, () => post("Go")));
    await api.result(answers[0].body.runId);
    answers.push(await post("Go"));
    expect(answers.map(({ body }) => body)).toEqual(Array(9).fill(answers[0].body));
    expect(await post("Else")).toMatchObject({ status: 409, body: { code: "idempotency_conflict" } });
    model.assertDone();
  });

  it("lets no client set the context, the identity or the limits", async () => {
    const seen: any[] = [];
    const { api, dir } = await served([call("look"), "Done."], [tool("look", (_, ctx) => seen.push(ctx))]);
    const forged = { context: { workspace: "/", plan: "gold" }, workspace: "/", tenant: "t", limits: { maxSteps: 1 } };
    const { runId, status } = await api.run("Go", forged);
    expect([status, seen[0].tenant]).toEqual(["completed", "default"]);
    expect(seen[0].context).toEqual({ workspace: expect.stringContaining(`${dir}/.tsmanus/workspaces/`) });
    expect(JSON.stringify(await api.events(runId))).not.toContain(dir);
  });

  it("continues the caller's trace", async () => {
    const { api } = await served(["Hi."]);
    const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
    const run = await api.run("Go", {}, { traceparent: `00-${traceId}-00f067aa0ba902b7-01` });
    expect(run.traceId).toBe(traceId);
    expect(new Set((await api.events(run.runId)).map((event) => event.traceId))).toEqual(new Set([traceId]));
  });
});

describe("errors", () => {
  it.each([
    [{}, "input"],
    [{ input: 3 }, "input"],
    [{ input: " \n" }, "input"],
    [{ input: [] }, "input"],
    [{ input: [{ type: "image", data: "bm8=" }] }, "input"],
    [{ input: "x", sessionId: 7 }, "sessionId"],
    [{ input: "x", sessionId: "a\0b" }, "sessionId"],
    [{ input: "x", agent: "nobody" }, "agent"],
    [{ input: "x", files: ["missing.csv"] }, "files"],
    ["{ not json", "body"],
    ["null", "body"],
    [Buffer.from('{"input":"\xff"}', "latin1"), "body"],
    [`{"input":"x","deep":${"[".repeat(100_000)}${"]".repeat(100_000)}}`, "body"],
  ])("400 names the field (%#)", async (given, field) => {
    const { api } = await served([]);
    const { status, body } = await api.post("/v1/runs", given);
    expect([status, body.field]).toEqual([400, field]);
    expect(body.message).toContain(field);
    expect((await api.get("/v1/runs")).body.runs).toEqual([]);
  });

  it("are JSON for a bad query, an unknown run and an unknown route", async () => {
    const { api } = await served([]);
    expect(await api.get("/v1/runs?limit=0")).toMatchObject({ status: 400, body: { field: "limit" } });
    expect(await api.get("/v1/runs?status=odd")).toMatchObject({ status: 400, body: { field: "status" } });
    for (const path of ["/v1/runs/none", "/v1/runs/%E0%A4/events", "/v1/nothing"]) {
      expect(await api.get(path)).toMatchObject({ status: 404, body: { code: "not_found" } });
    }
  });

  it("413 comes for a declared size, an undeclared one, and an input past the model's window", async () => {
    const { api } = await served([], [], { model: { contextWindow: 2_000 } });
    const big = JSON.stringify({ input: "x".repeat(5_000_000) });
    for (const body of [big, new Blob([big]).stream()]) {
      expect(await api.post("/v1/runs", body)).toMatchObject({ status: 413, body: { code: "body_too_large" } });
    }
    const long = await api.post("/v1/runs", { input: "word ".repeat(20_000) });
    expect(long).toMatchObject({ status: 413, body: { code: "input_too_large" } });
  });

  it("a connection outlives a refused body, however slowly that comes", async () => {
    const { url } = await served([], [], { server: { limits: { maxBodyBytes: 10 } } });
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    for (const headers of [{}, { "content-length": 1_000_020 }]) {
      const refused = request(`${url}/v1/runs`, { method: "POST", agent, headers });
      refused.write("x".repeat(20));
      expect((await once(refused, "response"))[0].resume().statusCode).toBe(413);
      await setTimeout(700);
      refused.end("x".repeat(1_000_000));
      const next = request(`${url}/healthz`, { agent }).end();
      expect([(await once(next, "response"))[0].resume().statusCode, next.socket === refused.socket]).toEqual([
        200,
        true,
      ]);
    }
  });

  it("409 comes for a busy session and for a message to a finished run", async () => {
    const { api } = await served([never]);
    const runId = await api.start("Go", { sessionId: "s" });
    const busy = { status: 409, body: { code: "session_busy" } };
    expect(await api.post("/v1/runs", { input: "More", sessionId: "s" })).toMatchObject(busy);
    expect(await api.delete("/v1/sessions/s")).toMatchObject(busy);
    expect((await api.post(`/v1/runs/${runId}/cancel`)).body.status).toBe("cancelled");
    const late = await api.post(`/v1/runs/${runId}/messages`, { text: "Wait" });
    expect(late).toMatchObject({ status: 409, body: { code: "run_finished" } });
  });

  it("a fault's cause goes to the log, not to the client", async () => {
    const logged: any[] = [];
    const logger = { debug() {}, info() {}, warn() {}, error: (fields) => logged.push(fields.err) };
    const { api, store } = await served([], [], { leaseMs: 100, server: { logger, recoverMs: 1e6 } });
    await api.get("/healthz");
    store.listRuns = () => Promise.reject(new Error("db.internal refused"));
    for (const path of ["/v1/runs", "/healthz"]) {
      const { status, body } = await api.get(path);
      expect([status, body.code]).toEqual([503, "store_error"]);
      expect(body.message).not.toContain("db.internal");
    }
    expect(logged[0].message).toContain("db.internal");
  });
});

describe("lists", () => {
  it("page, filter and search runs", async () => {
    const { api } = await served(({ messages }) => (messages.at(-1).content === "Pear" ? new Error("no") : "Ok."));
    for (const input of ["Apple", "Pear", "Pineapple"]) await api.run(input);
    const titles = async (query) => (await api.get(`/v1/runs?${query}`)).body.runs.map(({ title }) => title);
    const { next } = (await api.get("/v1/runs?limit=2")).body;
    expect(await titles(`limit=2&before=${next}`)).toEqual(["Apple"]);
    expect((await api.get("/v1/runs?limit=3")).body.next).toBeUndefined();
    expect(await titles("search=APPLE&status=")).toEqual(["Pineapple", "Apple"]);
    expect(await titles("status=failed&limit=1000")).toEqual(["Pear"]);
  });

  it("give each session once, across pages", async () => {
    const { api } = await served(() => "Ok.");
    for (const sessionId of ["a", "b", "c", "a", "c"]) await api.run("Go", { sessionId });
    const first = (await api.get("/v1/sessions?limit=2")).body;
    const second = (await api.get(`/v1/sessions?limit=2&before=${first.next}`)).body;
    expect([...first.sessions, ...second.sessions].map(({ sessionId }) => sessionId)).toEqual(["c", "a", "b"]);
    expect(second.next).toBeUndefined();
  });

  it("show the agents' tools, and what the model saw", async () => {
    const { api } = await served([call("look"), "Done."], [tool("look", () => "a view")]);
    const [agent] = (await api.get("/v1/agents")).body.agents;
    expect(agent.tools[0]).toMatchObject({ name: "look", effect: "read", parameters: { type: "object" } });
    const { runId } = await api.run();
    expect((await api.get(`/v1/runs/${runId}/steps/2/prompt`)).body.messages.at(-1).content).toBe("a view");
    expect((await api.get(`/v1/runs/${runId}/steps/x/prompt`)).body.field).toBe("step");
  });
});

describe("steering", () => {
  it("an approval is listed, takes only its kind of answer, and is used once", async () => {
    const { paid, refund } = refundTool();
    const { api } = await served([call("refund", { cents: 9 }), "Paid."], [refund]);
    const { runId, status, requests } = await api.run();
    expect([status, (await api.get("/v1/requests")).body.requests]).toMatchObject(["waiting", requests]);
    const answer = (body) => api.post(`/v1/runs/${runId}/requests/${requests[0].id}`, body);
    for (const body of [{ approve: "false" }, { text: "yes" }, undefined]) {
      expect(await answer(body)).toMatchObject({ status: 400, body: { field: "approve" } });
    }
    const clicks = await Promise.all([answer({ approve: true }), answer({ approve: true })]);
    expect(clicks.map((each) => each.status).sort()).toEqual([200, 409]);
    expect((await api.result(runId)).text).toBe("Paid.");
    expect(paid).toEqual([{ cents: 9 }]);
  });

  it("an approval that nobody answers is denied", async () => {
    const { paid, refund } = refundTool();
    const options = { policy: { approvalTtlMs: 200 }, server: { recoverMs: 20 } };
    const { api, results } = await served([call("refund"), "Sorry."], [refund], options);
    const runId = await api.start();
    await until(async () => expect((await api.get(`/v1/runs/${runId}`)).body.status).toBe("completed"));
    expect([paid, results()]).toEqual([[], [expect.stringContaining("expired")]]);
  });

  it("a message reaches the model at its next step", async () => {
    const [begun, gate] = [deferred(), deferred()];
    const slow = tool("slow", () => {
      begun.resolve();
      return gate.promise;
    });
    const { api, model } = await served([call("slow"), "Done."], [slow]);
    const runId = await api.start();
    await begun.promise;
    expect((await api.post(`/v1/runs/${runId}/messages`, {})).body.field).toBe("text");
    await api.post(`/v1/runs/${runId}/messages`, { text: "In French" });
    gate.resolve();
    await api.result(runId);
    expect(JSON.stringify(model.requests[1].messages)).toContain("In French");
  });

  it("resume raises a limit, up to the server's own, and tokens are counted once", async () => {
    const usage = { input: 10, output: 1 };
    const script = [
      { ...call("look"), usage },
      { text: "Done.", usage },
    ];
    const { api } = await served(script, [tool("look", () => "x")], { agent: { limits: { maxSteps: 1 } } });
    const { runId, reason } = await api.run();
    const resume = (limits) => api.post(`/v1/runs/${runId}/resume`, { limits });
    expect([reason, (await resume({ maxSteps: 1_001 })).body.field]).toEqual(["max_steps", "limits.maxSteps"]);
    await resume({ maxSteps: 5 });
    expect((await api.result(runId)).text).toBe("Done.");
    expect((await api.post(`/v1/runs/${runId}/resume`)).status).toBe(200);
    await until(async () => expect(await metric(api, "tsmanus_runs_active")).toBe(0));
    expect(await metric(api, 'tsmanus_tokens_total{type="input"}')).toBe(20);
    expect(await metric(api, 'tsmanus_runs_total{status="completed"}')).toBe(1);
  });
});

it("the OpenAPI document lists routes that exist, and the metrics name no id", async () => {
  const { api } = await served(["Hi."]);
  const { runId } = await api.run();
  const { openapi, paths, components } = (await api.get("/openapi.json")).body;
  expect(openapi).toBe("3.1.0");
  expect(paths["/v1/runs"].post.requestBody.content["application/json"].schema.required).toEqual(["input"]);
  expect(Object.keys((await api.get(`/v1/runs/${runId}`)).body)).toEqual(
    expect.arrayContaining(components.schemas.Run.required),
  );
  expect(Object.keys(paths).length).toBeGreaterThan(20);
  for (const [path, methods] of Object.entries<object>(paths)) {
    for (const method of Object.keys(methods)) {
      const response = await api.send(method.toUpperCase(), path.replace(/\{\w+\}/g, "1"));
      expect(await response.text()).not.toMatch(/"message":"(There is no route|The server failed)/);
    }
  }
  const text = await (await api.send("GET", "/metrics")).text();
  expect(text).toContain('_count{route="GET /v1/runs/:id",status="200"} 2');
  expect(text).not.toContain(runId);
});
