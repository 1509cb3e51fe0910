import { agentTool, createRuntime, defineAgent, defineWorkflow } from "tsmanus";
import { fakeClock, memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { fleetOn, QUEUES } from "../fleet/support.js";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { call, deferred, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ADMIN, ANN, answer, BOB, ending, HOUR, NOON, PRICES, spender, usage } from "./support.js";

const daily = (scope, limit) => [{ scope, period: "day", ...limit }];
const look = tool("look", () => "seen");
const looksOnce = ({ messages }) => (messages.length === 1 ? { ...call("look"), usage } : answer);

describe.each(KINDS)("on %s", (kind) => {
  it("budgets hold across two runtimes, for each user and for the tenant", async (context) => {
    const url = freshStoreUrl(context, kind);
    const budgets = [...daily("user", { tokens: 200 }), { scope: "tenant", period: "month", cost: 0.3 }];
    const [one, two] = [
      spender({ budgets, store: await storeAt(url) }),
      spender({ budgets, store: await storeAt(url) }),
    ];
    const endings: string[] = [];
    for (const view of [one.ann, two.ann, one.ann, two.bob, one.bob]) endings.push(await ending(view));
    expect(endings).toEqual(["completed", "completed", "spending_limit", "completed", "spending_limit"]);
    expect(await ending(two.runtime.as({ ...ANN, tenant: "other" }))).toBe("completed");
    expect(one.model.requests.length + two.model.requests.length).toBe(4);
  });

  it("a budget is passed only by the replies that were under way", async (context) => {
    const url = freshStoreUrl(context, kind);
    const gate = deferred();
    const script = (request) => gate.promise.then(() => looksOnce(request));
    const sides = [await storeAt(url), await storeAt(url)].map((store) =>
      spender({ budgets: daily("tenant", { tokens: 1 }), store }, script, [look]),
    );
    const endings = sides.flatMap(({ ann, bob }) => [ann, bob, ann, bob].map(ending));
    await until(() => expect(sides.map(({ model }) => model.requests.length)).toEqual([4, 4]));
    gate.resolve();
    expect(new Set(await Promise.all(endings))).toEqual(new Set(["spending_limit"]));
    expect((await sides[0].admin.usage()).total).toEqual({ input: 480, output: 320, cost: 0.8 });
  });
});

it("a run stops between two steps, and goes on after midnight in the budget's zone", async () => {
  const budgets = daily("user", { tokens: 100, timeZone: "Asia/Shanghai" });
  const { ann, clock, model } = spender({ budgets }, looksOnce, [look]);
  const { runId, ...stopped } = await ann.run("a", "Go");
  const message =
    "The user's daily budget of 100 tokens is used up. It resets at 2027-01-30T16:00:00Z (midnight in Asia/Shanghai). Resume the run then.";
  expect(stopped).toMatchObject({ status: "failed", reason: "spending_limit", error: { message } });
  await clock.advance(4 * HOUR - 1);
  expect((await (await ann.resume(runId)).result()).reason).toBe("spending_limit");
  await clock.advance(1);
  expect([(await (await ann.resume(runId)).result()).text, model.requests.length]).toEqual(["Done.", 2]);
});

it("of two budgets that are used up, the message names the later to reset, and no figure of the tenant's", async () => {
  const budgets = [...daily("user", { tokens: 100 }), { scope: "tenant", period: "month", cost: 0.077 }];
  const { ann } = spender({ budgets });
  await ending(ann);
  expect((await ann.run("a", "Go")).error?.message).toBe(
    "The tenant's monthly budget of money is used up. It resets at 2027-02-01T00:00:00Z. Resume the run then.",
  );
});

it("spending counts once as it grows older, and ten times 0.1 reaches 1", async () => {
  const { ann, clock } = spender({ budgets: [{ scope: "tenant", period: "month", cost: 1 }] });
  const endings: string[] = [];
  for (let run = 0; run < 11; run++) {
    endings.push(await ending(ann));
    await clock.advance(run % 2 ? 1_000 : 11 * 60_000);
  }
  expect(endings).toEqual([...Array(10).fill("completed"), "spending_limit"]);
});

it("what a runtime with a slow clock has spent counts within a minute", async () => {
  const budgets = daily("user", { tokens: 200 });
  const { ann, clock, store } = spender({ budgets });
  await ending(ann);
  await ending(spender({ store, clock: fakeClock(NOON - HOUR) }).ann);
  await clock.advance(60_000);
  expect(await ending(ann)).toBe("spending_limit");
});

it("a function gives each tenant its plan, and a raised budget lets a run go on at once", async () => {
  const plans = { acme: daily("tenant", { tokens: 0 }), other: [] };
  const { runtime, ann } = spender({ budgets: async ({ tenant }) => plans[tenant] });
  const { runId, reason } = await ann.run("a", "Go");
  expect([reason, await ending(runtime.as({ ...ANN, tenant: "other" }))]).toEqual(["spending_limit", "completed"]);
  plans.acme = daily("tenant", { tokens: 1 });
  expect((await (await ann.resume(runId)).result()).status).toBe("completed");
});

it.for([
  ["throws", () => Promise.reject(new Error("billing is down")), /billing is down/],
  ["gives nothing", () => undefined, /must be a list of budgets/],
  ["misspells a limit", () => daily("user", { token: 5 }), /Did you mean "tokens"/],
] as const)("no model is called if the function %s", async ([, budgets, message]) => {
  const { admin, model } = spender({ budgets });
  expect(await admin.run("a", "Go")).toMatchObject({
    reason: "internal_error",
    error: { message: expect.stringMatching(message) },
  });
  expect(model.requests).toEqual([]);
});

it("no model is called while the ledger cannot be read", async () => {
  const store = memoryStore();
  vi.spyOn(store.ledger!, "sum").mockRejectedValue(new Error("down"));
  const { ann, model } = spender({ store, leaseMs: 50, budgets: daily("user", { tokens: 500 }) });
  expect([await ending(ann), model.requests]).toEqual(["store_error", []]);
});

it("no fallback answers in the place of a refused call", async () => {
  const spare = scriptedModel(() => answer);
  const agent = { fallback: { models: [spare], rules: () => ({ text: "By rule." }) } };
  const extensions = [{ name: "again", wrapModel: (request, next) => next(request).catch(() => next(request)) }];
  const { ann, model } = spender({ agent, extensions, budgets: daily("user", { tokens: 0 }) });
  expect([await ending(ann), model.requests, spare.requests]).toEqual(["spending_limit", [], []]);
});

it.for(["own", "fallback", "extension's"])(
  "a budget in money refuses the %s model if it has no prices",
  async (which) => {
    const free = scriptedModel(() => answer, { id: "free" });
    const options = {
      own: { agent: { model: free } },
      fallback: { agent: { fallback: { models: [free] } } },
      "extension's": {
        extensions: [{ name: "swap", wrapModel: (request, next) => next({ ...request, model: free }) }],
      },
    }[which];
    const { admin } = spender({ ...options, budgets: daily("user", { cost: 5 }) }, () => new Error("down"));
    const { error } = await admin.run("a", "Go");
    expect([error, free.requests]).toEqual([
      { code: "invalid_config", message: expect.stringContaining("the model free has no prices") },
      [],
    ]);
  },
);

it("a run that has its answer completes without its closing summary", async () => {
  const script = ({ messages }) => (messages.length < 5 ? { ...call("look", { n: messages.length }), usage } : answer);
  const agent = { compaction: { summariseAfterSteps: 1 } };
  const counts: unknown[] = [];
  for (const tokens of [300, 301]) {
    const { ann, model } = spender({ agent, budgets: daily("user", { tokens }) }, script, [look]);
    counts.push([await ending(ann), model.requests.length]);
  }
  expect(counts).toEqual([
    ["completed", 3],
    ["completed", 4],
  ]);
});

function tree() {
  const child = defineAgent({ name: "child", model: scriptedModel(looksOnce, { prices: PRICES }), tools: [look] });
  const delegates = ({ messages }) => (messages.length === 1 ? { ...call("child", { task: "Look." }), usage } : answer);
  return defineAgent({ name: "a", model: scriptedModel(delegates, { prices: PRICES }), tools: [agentTool(child)] });
}

async function stopsInChild(runtime, raise) {
  const { runId, reason } = await runtime.as(ANN).run("a", "Go");
  raise();
  const { status } = await (await runtime.as(ANN).resume(runId)).result();
  expect([reason, status]).toEqual(["spending_limit", "completed"]);
  expect((await runtime.as(ADMIN).usage({ by: "agent" })).rows).toMatchObject([
    { agent: "a", input: 120 },
    { agent: "child", input: 120 },
  ]);
}

it("a child that is refused stops its root, and a resume goes on in that child", async () => {
  let tokens = 200;
  const { runtime } = spender({ agents: [tree()], budgets: () => daily("user", { tokens }) });
  await stopsInChild(runtime, () => (tokens = 400));
});

it.for(QUEUES)("so does a child on another worker, on %s", async (kind, context) => {
  let tokens = 200;
  const budgets = () => [{ scope: "user", period: "month", tokens }];
  const fleet = fleetOn(context, kind, [tree()]);
  for (const _ of [1, 2]) await fleet.worker({ budgets });
  await stopsInChild(await fleet.server({ budgets }), () => (tokens = 400));
});

it("a workflow runs its own steps, and stops at its agent", async () => {
  const [agent, work] = [defineAgent({ name: "child", model: scriptedModel([]) }), vi.fn(() => 1)];
  const run = async (input, flow) => (await flow.step("work", work)) && (await flow.agent(agent, input)).text;
  const { ann } = spender({ agents: [defineWorkflow({ name: "a", run })], budgets: daily("user", { tokens: 0 }) });
  expect([await ending(ann), work.mock.calls.length]).toEqual(["spending_limit", 1]);
});

it("without a budget the ledger is never read", async () => {
  const store = memoryStore();
  const sum = vi.spyOn(store.ledger!, "sum");
  for (const budgets of [undefined, [], () => []])
    expect(await ending(spender({ store, budgets }).ann)).toBe("completed");
  expect(sum).not.toHaveBeenCalled();
});

it("runs that ask at once share a query, and earlier spending is read once a minute", async () => {
  const store = memoryStore();
  const sum = vi.spyOn(store.ledger!, "sum");
  const { ann, bob } = spender({ store, budgets: daily("tenant", { tokens: 9_999 }) });
  for (const _ of [1, 2]) await Promise.all([ann, bob, ann, bob].map(ending));
  expect(sum).toHaveBeenCalledTimes(3);
});

it.for([
  [daily("user", {}), /budgets\[0\] .* must be a budget with tokens, cost or both/],
  [daily("team", { tokens: 1 }), /scope .* must be "tenant" or "user"/],
  [daily("user", { cost: -1 }), /cost .* must be a number of at least 0/],
  [daily("user", { tokens: 1, timeZone: "Beijing" }), /timeZone .* must be an IANA name/],
  [daily("user", { tokens: 1 })[0], /must be a list of budgets, or a function/],
] as const)("createRuntime refuses the budgets %j", ([budgets, message]) => {
  expect(() => createRuntime({ agents: [], store: memoryStore(), budgets } as any)).toThrow(message);
});

it("a store without a ledger refuses budgets and usage(), and does all else", async () => {
  const store = Object.assign(memoryStore(), { ledger: undefined });
  expect(() => spender({ store, budgets: [] })).toThrow("budgets needs a store with a `ledger`");
  const { bob, admin } = spender({ store });
  expect(await ending(bob)).toBe("completed");
  await expect(admin.usage()).rejects.toMatchObject({ code: "invalid_config" });
  expect(await admin.erase({ user: BOB.user })).toMatchObject({ sessions: 1 });
});
