import { agentTool, defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { storeAt } from "../support/databases.js";
import { call, collect, deferred, never, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { planOf, scriptedTeam } from "../team/support.js";
import { fleetOn, QUEUES, watch } from "./support.js";

const teamOf = (graph, settings) => scriptedTeam({ planner: planOf(graph), critic: false, ...settings });
const named = (name, concurrency) => ({ concurrency, services: { name } });
const working = ({ result, task }) => (result === undefined ? call("work", { task }) : `${task}: ${result}`);

describe.each(QUEUES)("on %s", (kind) => {
  it("a team's tasks spread over the workers, and its stream is the one that the store has", async (context) => {
    const places: string[] = [];
    const all = deferred();
    const work = tool("work", async (_, { services }) => {
      if (places.push(services.name) === 3) all.resolve();
      await all.promise;
      return "done";
    });
    const { team } = teamOf({ a: [], b: [], c: [] }, { tools: [work], worker: working });
    const fleet = fleetOn(context, kind, [team]);
    await Promise.all(["x", "y", "z"].map((name) => fleet.worker(named(name, 1))));
    const run = await (await fleet.server()).start("team", "Go");
    const watcher = watch(run);
    const live = await watcher.done;
    expect([places.sort(), watcher.text(), fleet.errors]).toEqual([["x", "y", "z"], "The answer.", []]);
    expect(
      watcher
        .text("child.delta")
        .match(/\w: done/g)
        ?.sort(),
    ).toEqual(["a: done", "b: done", "c: done"]);
    expect(live.filter(({ cursor }) => cursor)).toEqual(
      await collect((await (await fleet.server()).open(run.id)).events()),
    );
  });
});

it("one slot is enough for an approval two levels down", async (context) => {
  const paid: unknown[] = [];
  const pay = tool("pay", (_, { user }) => paid.push(user), { effect: "external", approval: true });
  const cashier = defineAgent({ name: "cashier", model: scriptedModel([call("pay"), "Paid."]), tools: [pay] });
  const worker = ({ result, task }) => result ?? (task === "a" ? call("cashier", { task: "Pay." }) : "b done");
  const { team } = teamOf({ a: [], b: [] }, { tools: [agentTool(cashier)], worker });
  const fleet = fleetOn(context, "redis", [team]);
  const [server] = [await fleet.server(), await fleet.worker({ concurrency: 1 })];
  const { runId, requests } = await server.as({ tenant: "t", user: "buyer" }).run("team", "Go");
  const manager = (await fleet.server()).as({ tenant: "t", user: "m", roles: ["approver"] });
  const { status } = await (await manager.respond(runId, requests[0].id, { approve: true })).result();
  expect([status, paid]).toEqual(["completed", ["buyer"]]);
});

it("an answer reaches its task while another is still at work", async (context) => {
  const paid = deferred();
  const pay = tool("pay", () => paid.resolve(), { effect: "external", approval: true });
  const worker = ({ result, task }) =>
    task === "a" ? (result ? "a done" : call("pay")) : paid.promise.then(() => "b done");
  const fleet = fleetOn(context, "redis", [teamOf({ a: [], b: [] }, { tools: [pay], worker }).team]);
  const [server] = [await fleet.server(), await fleet.worker()];
  const run = await server.start("team", "Go");
  await until(async () => expect(await server.requests()).toHaveLength(1));
  await server.respond(run.id, (await server.requests())[0].id, { approve: true });
  expect((await run.result()).status).toBe("completed");
});

it("a task's external call goes on undisturbed when the root moves to another worker", async (context) => {
  const [places, gate] = [[] as string[], deferred<string>()];
  const work = tool("work", (_, { services }) => places.push(services.name) && gate.promise, { effect: "external" });
  const planned = deferred();
  const planner = () => planned.promise.then(() => planOf({ a: [] }));
  const fleet = fleetOn(context, "redis", [teamOf({}, { planner, tools: [work], worker: working }).team]);
  let stopTaking = () => {};
  const takingOnlyTheRoot = (queue) => {
    const consume = queue.consume.bind(queue);
    return Object.assign(queue, { consume: async (...given) => (stopTaking = await consume(...given)) });
  };
  const first = await fleet.worker({ ...named("x", 1), tamper: takingOnlyTheRoot });
  const run = await (await fleet.server()).start("team", "Go");
  const watcher = watch(run);
  const takeovers = () => watcher.events.filter(({ type }) => type === "run.resumed").length;
  await until(() => expect(takeovers()).toBe(1));
  stopTaking();
  planned.resolve();
  await fleet.worker(named("y", 2));
  await until(() => expect(places).toEqual(["y"]));
  await first.close();
  await until(() => expect(takeovers()).toBe(2));
  gate.resolve("sent");
  expect([(await run.result()).status, places]).toEqual(["completed", ["y"]]);
});

it("cancel reaches a task on any worker", async (context) => {
  const signals: AbortSignal[] = [];
  const worker = ({ signal }) => signals.push(signal) && never();
  const fleet = fleetOn(context, "redis", [teamOf({ a: [], b: [] }, { worker }).team]);
  await Promise.all([fleet.worker({ concurrency: 1 }), fleet.worker({ concurrency: 1 })]);
  const run = await (await fleet.server()).start("team", "Go");
  await until(() => expect(signals).toHaveLength(2));
  await run.cancel();
  await until(() => expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]));
});

it("one budget covers tasks on several workers, and a resume with more goes on in the same children", async (context) => {
  let isOver = false;
  const usage = { input: 100, output: 0 };
  const work = tool("work", () => new Promise((resolve) => setTimeout(resolve, 100)), { polling: true });
  const worker = () => (isOver ? "done" : { ...call("work"), usage });
  const { team, models } = teamOf({ a: [], b: [], c: [] }, { tools: [work], worker, limits: { maxSteps: 99 } });
  const fleet = fleetOn(context, "redis", [team]);
  const [server] = [await fleet.server(), await fleet.worker(), await fleet.worker()];
  const failed = await server.run("team", "Go", { limits: { tokenBudget: 1_500 } });
  expect(failed).toMatchObject({ reason: "token_budget", usage: { input: 100 * models.worker.requests.length } });
  // Each task alone would be allowed 15 steps.
  expect(models.worker.requests.length).toBeLessThan(36);
  isOver = true;
  const run = await server.resume(failed.runId, { limits: { tokenBudget: 1e6 } });
  expect((await run.result()).status).toBe("completed");
  expect((await collect(run.events())).filter(({ type }) => type === "task.assigned")).toHaveLength(3);
});

it("a child pauses when its parent fails, and goes on when that is resumed", async (context) => {
  let isOver = false;
  const work = tool("work", () => new Promise((resolve) => setTimeout(resolve, 20)), { polling: true });
  const limits = { maxSteps: 5_000, tokenBudget: 1e9 };
  const helper = defineAgent({
    name: "helper",
    model: scriptedModel(() => (isOver ? "Helped." : call("work"))),
    tools: [work],
    limits,
  });
  const model = scriptedModel([call("helper", { task: "Help." }), ({ messages }) => messages.at(-1).content]);
  const fleet = fleetOn(context, "redis", [defineAgent({ name: "a", model, tools: [agentTool(helper)], limits })]);
  const [server, store] = [await fleet.server(), await storeAt(fleet.url), await fleet.worker()] as const;
  const { runId, reason } = await server.run("a", "Go", { limits: { stepTimeoutMs: 2_000 } });
  const statuses = async () => (await store.listRuns({ limit: 9 })).map(({ summary }) => summary.status);
  await until(async () => expect([reason, await statuses()]).toEqual(["step_timeout", ["waiting", "failed"]]));
  isOver = true;
  const resumed = await server.resume(runId, { limits: { stepTimeoutMs: 60_000 } });
  expect([(await resumed.result()).text, await statuses()]).toEqual(["Helped.", ["completed", "completed"]]);
});

describe("while a failed run's child still finishes its call", () => {
  async function failedAbove(context) {
    const [paid, gate] = [[] as string[], deferred<string>()];
    const pay = tool("pay", (_, { runId }) => paid.push(runId) && gate.promise, {
      effect: "external",
      businessKey: () => "order 1",
      reconcile: () => ({ happened: false }),
    });
    const payer = defineAgent({
      name: "payer",
      model: scriptedModel(({ messages }) => (messages.length === 1 ? call("pay") : "Paid.")),
      tools: [pay],
    });
    const model = scriptedModel([call("payer", { task: "Pay." })]);
    const fleet = fleetOn(context, "redis", [defineAgent({ name: "a", model, tools: [agentTool(payer)] }), payer]);
    const store = await storeAt(fleet.url);
    const [server] = [await fleet.server(), await fleet.worker({ store })];
    let root = await server.run("a", "Go", { limits: { stepTimeoutMs: 500 } });
    while (paid.length === 0) root = await (await server.resume(root.runId)).result();
    expect(root.reason).toBe("step_timeout");
    return { server, store, root, paid, gate };
  }

  it("no other run takes its business key", async (context) => {
    const { server, store, paid, gate } = await failedAbove(context);
    const lookUp = vi.spyOn(store, "getClaim");
    const second = await server.start("payer", "Pay.");
    // The second run has found the key taken, and looks again.
    await until(() => expect(lookUp.mock.calls.length).toBeGreaterThan(2));
    gate.resolve("receipt");
    expect([(await second.result()).status, paid.length]).toEqual(["completed", 1]);
  });

  it("its session is not erased", async (context) => {
    const { server, root, gate } = await failedAbove(context);
    const erase = () => server.erase({ sessionId: root.sessionId });
    await expect(erase()).rejects.toMatchObject({ code: "session_busy" });
    expect((await server.prune({ olderThanMs: 0 })).sessions).toBe(0);
    gate.resolve("receipt");
    await until(erase);
    await expect(server.get(root.runId)).rejects.toMatchObject({ code: "not_found" });
  });
});

it("sweeps add nothing to a failed run whose child's business key has come free", async (context) => {
  const unsure = () => Promise.reject(new Error("reset"));
  const pay = tool("pay", unsure, { effect: "external", businessKey: () => "order 1" });
  const model = scriptedModel(({ messages }) => (messages.length === 1 ? call("pay") : "Paid."));
  const payer = defineAgent({ name: "payer", model, tools: [pay] });
  const spend = deferred();
  const spender = () => spend.promise.then(() => ({ ...call("nothing"), usage: { input: 1e6, output: 0 } }));
  const worker = ({ task, result }) => (task === "a" ? (result ?? call("pay")) : result ? "b done" : spender());
  const fleet = fleetOn(context, "redis", [payer, teamOf({ a: [], b: [] }, { tools: [pay], worker }).team]);
  const [server, store] = [await fleet.server(), await storeAt(fleet.url), await fleet.worker()] as const;
  const holder = await server.run("payer", "Pay.");
  const run = await server.start("team", "Go", { limits: { tokenBudget: 1e5 } });
  await until(async () => expect(await store.listRuns({ blockedOn: true, limit: 9 })).toHaveLength(1));
  spend.resolve();
  expect((await run.result()).reason).toBe("token_budget");
  await (await server.respond(holder.runId, holder.requests[0].id, { happened: true })).result();
  const head = async () => (await store.heads([{ tenant: "default", sessionId: run.sessionId }]))[0];
  const before = await head();
  for (let sweep = 0; sweep < 5; sweep++) await server.recover();
  // The answer itself tells the failed run once.
  expect((await head()) - before).toBeLessThan(2);
  await server.resume(run.id, { limits: { tokenBudget: 1e7 } });
  await until(async () => expect((await server.get(run.id)).status).toBe("completed"));
});
