import { once } from "node:events";
import { get } from "node:http";
import { setImmediate } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { call, calls, collect, deferred, never, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { scriptedTeam, submit } from "../team/support.js";
import { authenticate, messagesOf, metric, refundTool, served } from "./support.js";

const look = tool("look", () => "line one\nline two");

function teamOfTwo() {
  const worker = ({ result }) => result ?? call("look");
  return scriptedTeam({ orchestrator: [submit({ a: [], b: [] })], tools: [look], worker }).team;
}

describe("a run's events", () => {
  it.each(["an agent", "a team"])("Last-Event-ID gives exactly the rest, from every event of %s", async (kind) => {
    const options = kind === "a team" ? { agents: [teamOfTwo()] } : {};
    const { api } = await served([calls("look", "look"), "Done."], [look], options);
    const { runId } = await api.run();
    const all = await api.events(runId);
    expect(all.map(({ event }) => event)).toEqual(all.map(({ type }) => type));
    expect([all[0].type, all.at(-1).type]).toEqual(["run.started", "run.finished"]);
    for (const [index, { id }] of all.entries()) {
      expect(await api.events(runId, { "last-event-id": id })).toEqual(all.slice(index + 1));
    }
    const wrong = await api.get(`/v1/runs/${runId}/events`, { "last-event-id": "not a cursor" });
    expect(wrong).toMatchObject({ status: 400, body: { field: "Last-Event-ID" } });
  });

  it("come as they happen, and a disconnect does not stop the run", async () => {
    const [reply, work] = [deferred(), deferred()];
    const talk = async ({ onDelta }) => {
      onDelta("text", "Let me look");
      await reply.promise;
      return call("slow");
    };
    const { api } = await served([talk, "Done."], [tool("slow", () => work.promise)]);
    const runId = await api.start();
    const seen: any[] = [];
    for await (const event of api.watch(runId)) {
      seen.push(event);
      if (event.type === "text.delta") reply.resolve();
      if (event.type === "tool.started") break;
    }
    expect(seen[1]).toMatchObject({ type: "text.delta", text: "Let me look", id: undefined });
    await until(async () => expect(await metric(api, "tsmanus_streams_open")).toBe(0));
    work.resolve();
    const rest = await api.events(runId, { "last-event-id": seen.at(-1).id });
    expect([...seen, ...rest].filter(({ id }) => id)).toEqual(await api.events(runId));
    expect(rest.at(-1)).toMatchObject({ status: "completed", text: "Done." });
  });

  it("heartbeats fill a silence", async () => {
    const { api } = await served([never], [], { server: { heartbeatMs: 10 } });
    const response = await api.send("GET", `/v1/runs/${await api.start()}/events`);
    let text = "";
    for await (const piece of response.body!.pipeThrough(new TextDecoderStream())) {
      text += piece;
      if (text.split(": heartbeat\n\n").length > 3) break;
    }
    expect(text).toMatch(/^: connected\n\n/);
  });

  it("a reader that stalls does not hold the run up, is not buffered for, and misses nothing stored", async () => {
    const go = deferred();
    let step = 0;
    const script = async ({ onDelta }) => {
      await go.promise;
      for (let piece = 0; piece < 40; piece++) await setImmediate(onDelta("reasoning", "r".repeat(50_000)));
      return ++step < 40 ? call("look", { step }) : "Done.";
    };
    const { api, url } = await served(script, [look], { agent: { limits: { maxSteps: 50, tokenBudget: 1e9 } } });
    const runId = await api.start();
    const [stalled] = await once(get(`${url}/v1/runs/${runId}/events`), "response");
    go.resolve();
    await until(async () => expect((await api.get(`/v1/runs/${runId}`)).body.status).toBe("completed"));
    const text = Buffer.concat(await stalled.toArray()).toString();
    // The model wrote 80 MB. What arrives is what the socket held, and one bounded queue.
    expect(text.length).toBeLessThan(30_000_000);
    expect([...text.matchAll(/^id: (.*)/gm)].map(([, id]) => id)).toEqual(
      (await api.events(runId)).map(({ id }) => id),
    );
  });
});

describe("limits", () => {
  it("429 comes past a tenant's runs and the server's, also for requests that come together", async () => {
    const limits = { maxRunsPerTenant: 2, maxRuns: 3 };
    const { api, handler } = await served(never, [], { server: { authenticate, limits } });
    const post = (who) => api.as(who).post("/v1/runs", { input: "Go" });
    // Without sockets, which would bring them one by one.
    const init = { method: "POST", headers: { authorization: "Bearer a/u" }, body: '{"input":"Go"}' };
    const answers = await Promise.all(
      Array.from({ length: 10 }, () => handler.fetch(new Request(`${api.url}/v1/runs`, init))),
    );
    const [taken, refused] = [200, 429].map((wanted) => answers.filter(({ status }) => status === wanted));
    expect([taken.length, refused.length, refused[0].headers.get("retry-after")]).toEqual([2, 8, "2"]);
    expect([(await post("b/u")).status, (await post("c/u")).body.code]).toEqual([200, "too_many_runs"]);
    await api.as("a/u").post(`/v1/runs/${((await taken[0].json()) as any).runId}/cancel`);
    await until(async () => expect((await post("a/u")).status).toBe(200));
  });

  it("a waiting run takes no place, and a full server still takes its answer", async () => {
    const { paid, refund } = refundTool();
    const { api } = await served([call("refund"), never, "Paid."], [refund], { server: { limits: { maxRuns: 1 } } });
    const { runId, requests } = await api.run();
    await until(() => api.start());
    await api.post(`/v1/runs/${runId}/requests/${requests[0].id}`, { approve: true });
    expect([(await api.result(runId)).text, paid.length]).toEqual(["Paid.", 1]);
  });

  it("429 comes past a tenant's streams, and HEAD holds none", async () => {
    const { api } = await served(never, [], { server: { limits: { maxStreamsPerTenant: 1 } } });
    const path = `/v1/runs/${await api.start()}/events`;
    await api.send("HEAD", path);
    const open = await api.send("GET", path);
    expect([open.status, (await api.get(path)).body.code]).toEqual([200, "too_many_streams"]);
    expect((await api.post("/api/manus/chat", { prompt: "Go" })).status).toBe(429);
    expect((await api.get("/v1/runs")).body.runs).toHaveLength(1);
    await open.body!.cancel();
  });
});

describe("close", () => {
  it("refuses new runs, and lets those under way end with their streams", async () => {
    const gate = deferred<string>();
    const { api, handler } = await served([() => gate.promise], [], { server: { drainMs: 50_000 } });
    const events = api.events(await api.start());
    await until(async () => expect(await metric(api, "tsmanus_streams_open")).toBe(1));
    const closed = handler.close();
    expect([(await api.post("/v1/runs", { input: "Go" })).status, (await api.get("/healthz")).status]).toEqual([
      503, 503,
    ]);
    gate.resolve("In time.");
    await closed;
    expect((await events).at(-1).text).toBe("In time.");
  });
});

describe("JavaManus's route", () => {
  const told = async (response) => (await collect(messagesOf(await response))).map(({ event, data }) => [event, data]);
  const chat = (api) => api.send("POST", "/api/manus/chat", { prompt: "写一个代码" });

  it("tells thoughts, each call with its own result, and the answer", async () => {
    const second = deferred();
    const echo = tool("echo", async ({ n }) => {
      if (n === 1) await second.promise.then(() => setImmediate());
      else second.resolve();
      return `echo ${n}`;
    });
    const answer = "结果:\n\n  indented\ndata: not a field";
    const first = { text: ["I will ", "echo."], ...calls(["echo", { n: 1 }], ["echo", { n: 2 }], ["nope", "[1]"]) };
    const { api } = await served([first, answer], [echo]);
    expect(await told(chat(api))).toEqual([
      ["thought", "I will echo."],
      ["tool_call", '{"name":"echo","args":{"n":1}}'],
      ["tool_result", '{"name":"echo","result":"echo 1"}'],
      ["tool_call", '{"name":"echo","args":{"n":2}}'],
      ["tool_result", '{"name":"echo","result":"echo 2"}'],
      ["tool_call", '{"name":"nope","args":{}}'],
      ["tool_result", expect.stringContaining("Not run")],
      ["thought", answer],
      ["complete", answer],
    ]);
  });

  it("ends with error on a failure, a wait and a shutdown", async () => {
    const { paid, refund } = refundTool();
    const { api, handler } = await served([new Error("no credit"), call("refund"), never], [refund]);
    expect(await told(chat(api))).toEqual([["error", expect.stringContaining("no credit")]]);
    expect((await told(chat(api))).at(-1)).toEqual(["error", expect.stringContaining("approval of refund")]);
    const cut = await chat(api);
    await handler.close();
    expect([await told(cut), paid]).toEqual([[["error", expect.stringContaining("goes on")]], []]);
  });

  it("pairs the calls of a team's members with their results too", async () => {
    const events = await told(chat((await served([], [], { agents: [teamOfTwo()] })).api));
    const tools = events
      .filter(([name]) => name.startsWith("tool_"))
      .map(([name, data]) => [name, JSON.parse(data).name]);
    expect(tools.filter(([, name]) => name === "look")).toHaveLength(4);
    expect(tools).toEqual(tools.map((_, at) => [at % 2 ? "tool_result" : "tool_call", tools[at - (at % 2)][1]]));
    expect(events.at(-1)).toEqual(["complete", "The answer."]);
  });

  it("refuses a missing prompt", async () => {
    const { api } = await served([]);
    expect(await api.post("/api/manus/chat", {})).toMatchObject({ status: 400, body: { field: "prompt" } });
  });
});
