import { existsSync, readdirSync } from "node:fs";
import { defineAgent, defineWorkflow } from "tsmanus";
import { fakeClock, memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { collect, deferred, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { callThenEcho, HOUR, START, viewOf } from "../waiting/support.js";
import { authenticate, messagesOf, metric, served } from "./support.js";

const wait = tool("wait", ({ order }, ctx) => ctx.waitFor(order, { timeoutMs: HOUR }));
const claim = defineWorkflow({ name: "claim", input: z.object({ cents: z.int() }), run: ({ cents }) => ({ cents }) });

async function shop(options = {}, tools = [wait]) {
  const clock = fakeClock(START);
  const made = await served(callThenEcho(tools[0].name), tools, { clock, server: { authenticate }, ...options });
  const [ann, bob, bank] = ["acme/ann", "acme/bob", "acme/bank/admin"].map(made.api.as);
  return { ...made, clock, ann, bob, bank };
}

describe("POST /v1/signals", () => {
  it.each([
    ["refund:1042", "refund:1042"],
    ["bank/refunds/7", "bank/refunds/7"],
    ["bank/退款:50%/", encodeURIComponent("bank/退款:50%/")],
    ["a%2Fb", "a%252Fb"],
  ])("wakes the run that waits for %s", async (name, path) => {
    const { ann, bank } = await shop();
    const waiting = await ann.run(name);
    expect(waiting).toMatchObject({ status: "waiting", waits: [{ signal: name, until: START + HOUR }] });
    const sent = await bank.post(`/v1/signals/${path}`, { paid: true });
    expect(sent.body).toEqual({ isRepeat: false, runIds: [waiting.runId] });
    expect((await ann.result(waiting.runId)).text).toBe('Got: {"paid":true}');
  });

  it("takes any JSON or none, and keeps every digit of a long id", async () => {
    const { ann, bank, store } = await shop();
    for (const body of [undefined, "null", "{}", "[0]", '{"id":12345678901234567891}'])
      await bank.post("/v1/signals/s", body);
    const kept = await store.jobs.list({ kind: "signal", limit: 10 });
    expect(kept.map(({ data }) => data.payload)).toEqual([undefined, null, {}, [0], { id: "12345678901234567891" }]);
    expect((await bank.post("/v1/signals/s", "paid")).body).toMatchObject({ code: "invalid_input", field: "body" });
    expect((await bank.post(`/v1/signals/${"n".repeat(257)}`)).body.field).toBe("name");
    expect((await ann.run("s")).status).toBe("completed");
  });

  it("is for an admin of the run's tenant", async () => {
    const { api, ann } = await shop();
    const { runId } = await ann.run("s");
    expect((await ann.post("/v1/signals/s")).status).toBe(403);
    expect((await api.as("acme/m/approver").post("/v1/signals/s")).status).toBe(403);
    expect((await api.as("other/bank/admin").post("/v1/signals/s")).body.runIds).toEqual([]);
    expect((await ann.result(runId)).status).toBe("waiting");
  });

  it("acts once for an Idempotency-Key", async () => {
    const { ann, bank } = await shop();
    const send = (paid) => bank.post("/v1/signals/s", { paid }, { "idempotency-key": "k" });
    await send(true);
    expect((await send(true)).body).toEqual({ isRepeat: true, runIds: [] });
    expect((await send(false)).status).toBe(409);
    expect([(await ann.run("s")).status, (await ann.run("s")).status]).toEqual(["completed", "waiting"]);
  });

  it("counts the woken run as under way", async () => {
    const held = deferred();
    const run = async (_, flow) => [await flow.waitFor("s"), await flow.step("hold", () => held.promise)];
    const { ann, bank } = await shop({ agents: [defineWorkflow({ name: "w", run })] });
    await ann.run();
    await until(async () => expect(await metric(bank, "tsmanus_runs_active")).toBe(0));
    await bank.post("/v1/signals/s");
    expect(await metric(bank, "tsmanus_runs_active")).toBe(1);
    held.resolve();
    await until(async () => expect(await metric(bank, 'tsmanus_runs_total{status="completed"}')).toBe(1));
  });
});

describe("/v1/schedules", () => {
  const where = tool("where", (_, ctx) => ctx.context);

  it("starts a run in a session of the caller's, with that session's workspace and no other context", async () => {
    const { ann, bob, clock, runtime } = await shop({}, [where]);
    const order = { input: "Go", at: "2027-01-04T21:00:00+08:00", context: { workspace: "/" } };
    const { body: made } = await ann.post("/v1/schedules", order);
    const { sessionId } = made;
    expect(made).toMatchObject({ user: "ann", agent: "a", at: START + HOUR, nextAt: START + HOUR });
    expect((await ann.get("/v1/schedules")).body).toEqual({ schedules: [made] });
    expect((await bob.get("/v1/schedules")).body).toEqual({ schedules: [] });
    expect((await bob.post("/v1/runs", { input: "Go", sessionId })).status).toBe(403);
    await clock.advance(HOUR);
    await runtime.recover();
    const scheduled = await until(async () => ann.result((await ann.get("/v1/runs")).body.runs[0].runId));
    expect(scheduled).toMatchObject({ sessionId, text: (await ann.run("Go", { sessionId })).text });
    expect(scheduled.text).toContain("workspaces");
  });

  it("refuses another user's session, to an admin too", async () => {
    const { ann, bob, bank } = await shop({}, [where]);
    await ann.run("Go", { sessionId: "ran" });
    await ann.put("/v1/sessions/uploaded/files/a.txt", "a");
    for (const other of [bob, bank])
      for (const sessionId of ["ran", "uploaded"])
        expect((await other.post("/v1/schedules", { input: "Go", at: START, sessionId })).status).toBe(403);
  });

  it.each([
    [{ at: "2027-01-04T21:00:00" }, "with an offset"],
    [{ at: 60 }, "milliseconds"],
    [{ cron: "* * * * * *" }, "five fields"],
    [{ cron: "61 * * * *" }, "cannot be read"],
    [{ cron: "0 2 * * *", timeZone: "Beijing" }, "IANA"],
    [{ cron: "0 2 * * *", at: START }, "exactly one"],
    [{ at: START, input: { a: 1 } }, "must be text"],
    [{ at: START, agent: "nobody" }, "none named"],
  ])("refuses %j, and leaves nothing behind", async (fields, why) => {
    const { ann } = await shop();
    const refusal = await ann.post("/v1/schedules", { input: "Go", ...fields });
    expect(refusal).toMatchObject({ status: 400, body: { message: expect.stringContaining(why) } });
    const left = existsSync(".tsmanus") ? readdirSync(".tsmanus", { recursive: true, withFileTypes: true }) : [];
    expect(left.filter((entry) => entry.isFile() && entry.name !== ".gitignore")).toEqual([]);
  });

  it("lets only an admin schedule on a signal", async () => {
    const { ann, bank } = await shop({ agents: [claim] });
    const order = { input: { cents: 5 }, signal: "claimed" };
    expect((await ann.post("/v1/schedules", order)).status).toBe(403);
    expect((await bank.post("/v1/schedules", { ...order, input: "Go" })).body.message).toContain("takes an object");
    await bank.post("/v1/schedules", order);
    const [runId] = (await bank.post("/v1/signals/claimed")).body.runIds;
    expect((await bank.result(runId)).output).toEqual({ cents: 5 });
  });

  it("removes one by its id, for an admin another user's, and all of a session with it", async () => {
    const { ann, bob, bank } = await shop({}, [where]);
    const add = (id, sessionId?) => ann.post("/v1/schedules", { id, sessionId, input: "Go", cron: "0 2 * * *" });
    const ids = async () => (await bank.get("/v1/schedules")).body.schedules.map(({ id }) => id);
    await ann.run("Go", { sessionId: "ran" });
    const made = [await add("a/夜"), await add("b"), await add("c", "ran"), await add("d")];
    expect((await bob.delete("/v1/schedules/b")).status).toBe(404);
    expect((await bob.delete("/v1/schedules/b?user=ann")).status).toBe(403);
    expect((await ann.delete(`/v1/schedules/${encodeURIComponent("a/夜")}`)).body).toEqual({ id: "a/夜" });
    await bank.delete("/v1/schedules/b?user=ann");
    expect(await ids()).toEqual(["c", "d"]);
    for (const { body } of made.slice(2)) await ann.delete(`/v1/sessions/${body.sessionId}`);
    expect(await ids()).toEqual([]);
  });
});

it("lists for an admin the notices that have not got through", async () => {
  const { ann, bank } = await shop({ agents: [claim], notify: () => Promise.reject(new Error("down")) });
  const { runId } = await ann.run({ cents: 1 } as any);
  const notices = [{ type: "run.finished", runId, error: "down" }];
  await until(async () => expect((await bank.get("/v1/notices")).body).toMatchObject({ notices }));
  expect((await ann.get("/v1/notices")).status).toBe(403);
});

it("answers 501 where the store has no jobs", async () => {
  const { bank } = await shop({ store: viewOf(memoryStore(), { jobs: undefined }) });
  const answers = await Promise.all([
    bank.post("/v1/signals/s"),
    bank.get("/v1/schedules"),
    bank.post("/v1/schedules", { input: "Go", at: START }),
    bank.delete("/v1/schedules/a"),
    bank.get("/v1/notices"),
  ]);
  const body = { code: "not_supported", message: expect.stringContaining("This store cannot keep") };
  expect(answers).toMatchObject(Array(5).fill({ status: 501, body }));
});

it("starts a workflow with an object, which no agent takes", async () => {
  const { ann } = await shop({ agents: [claim, defineAgent({ name: "a", model: scriptedModel([]) })] });
  expect((await ann.run({ cents: 900 } as any)).output).toEqual({ cents: 900 });
  expect((await ann.get("/v1/agents")).body.agents[0].input.required).toEqual(["cents"]);
  const orders = [{ input: { cents: "nine" } }, { input: {}, agent: "a" }, { input: { cents: 9 }, files: ["a"] }];
  const refusals = await Promise.all(orders.map(async (order) => (await ann.post("/v1/runs", order)).body));
  expect(refusals.map(({ field }) => field)).toEqual(["input", "input", "files"]);
  expect(refusals[0].message).toContain("cents");
});

it("tells a JavaManus client what the run waits for, and asks for no answer", async () => {
  const run = (_, flow) => Promise.all([flow.waitFor("paid"), flow.sleep(HOUR)]);
  const { ann } = await shop({ agents: [defineWorkflow({ name: "w", run })] });
  const events = await collect(messagesOf(await ann.send("POST", "/api/manus/chat", { prompt: "Go" })));
  expect(events.map(({ event }) => event)).toEqual(["tool_call", "error"]);
  expect(events[1].data).toMatch(
    /^The run is waiting for the signal "paid" and the time 2027-01-04T13:00:00.000Z. It then goes on by itself/,
  );
});

it("describes waits, schedules and the reasons of workflows in the OpenAPI document", async () => {
  const { paths, components } = (await (await shop()).ann.get("/openapi.json")).body;
  expect(paths["/v1/signals/{name}"].post.requestBody.content).toHaveProperty("application/json");
  expect(Object.keys(paths["/v1/schedules"])).toEqual(["get", "post"]);
  const { waits, reason } = components.schemas.Run.properties;
  expect(waits.items.$ref).toMatch(/Wait$/);
  expect(reason.description).toContain("workflow_error, workflow_changed");
});
