import Papa from "papaparse";
import { agentTool, defineAgent, defineWorkflow } from "tsmanus";
import { decisionsCsv } from "tsmanus/server";
import { fakeClock, replay, scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { call, calls, collect, setUp, tool } from "../support/runtime.js";

const INPUT = { orderId: "1042", cents: 9_900 };
const script = ({ messages }) => (messages.some(({ role }) => role === "tool") ? "Done." : call("refund", INPUT));

function refundOf(paid, settings = {}) {
  return tool("refund", (input) => `receipt ${paid.push(input)}`, {
    input: z.object({ orderId: z.string(), cents: z.int().positive() }),
    effect: "external",
    approval: true,
    editable: ["cents"],
    describe: ({ orderId, cents }, { user }) => `Pay ${user} ${cents} for ${orderId}`,
    ...settings,
  });
}

function desk(settings = {}, options: any = {}) {
  const paid: unknown[] = [];
  const { script: replies = script, ...rest } = options;
  const parts = setUp(replies, [refundOf(paid, settings)], rest);
  const as = (user, ...roles) => parts.runtime.as({ tenant: "acme", user, roles });
  const ask = async (user = "ann", text = "Refund 1042") => (await as(user).run("a", text)).requests[0];
  const answer = async ({ runId, id }, given, by = "mia") =>
    (await as(by, "approver").respond(runId, id, given)).result();
  return { ...parts, paid, as, ask, answer, manager: as("mia", "approver") };
}

describe("a request", () => {
  it.for(KINDS)("says who asks, for what, and all that they have written since, on %s", async (kind, context) => {
    const store = await storeAt(freshStoreUrl(context, kind));
    const { as, ask, manager } = desk({}, { store, redact: [/\d{16}/] });
    const { runId, sessionId } = await ask();
    const run = await as("ann").open(runId);
    for (const _ of [1, 2]) await run.send("Never mind. Card 4111111111111111", { idempotencyKey: "k" });
    const messages = ["Refund 1042", "Never mind. Card [redacted]"];
    const summary = "Pay ann 9900 for 1042";
    expect(await manager.requests()).toMatchObject([
      { requester: "ann", sessionId, summary, messages, editable: ["cents"] },
    ]);
    await run.cancel();
    await run.send("Never mind. Card 4111111111111111", { idempotencyKey: "k" });
    await expect(run.send("Other", { idempotencyKey: "k" })).rejects.toMatchObject({ code: "idempotency_conflict" });
  });

  it("keeps the first message and the latest, and the end of a long one", async () => {
    const { as, ask, manager } = desk();
    const run = await as("ann").open((await ask()).runId);
    for (let count = 1; count <= 30; count++) await run.send(`${count}`);
    await run.send(`${"x".repeat(50_000)} Do not refund.`);
    const [{ messages }] = await manager.requests();
    expect([messages.length, messages[0], messages.at(-2)]).toEqual([20, "Refund 1042", "30"]);
    expect(messages.at(-1)).toMatch(/^x{1,4000}\n.*\nx{1,4000} Do not refund\.$/);
  });

  it("opens without a summary where describe throws, and approval reads the context", async () => {
    const settings = {
      describe: () => Promise.reject(new Error("down")),
      approval: (_, { context }) => !context.isTrusted,
    };
    const { as, ask, paid } = desk(settings);
    expect(await ask()).not.toHaveProperty("summary");
    await as("bo").run("a", "Refund", { context: { isTrusted: true } });
    expect(paid).toEqual([INPUT]);
  });

  it("carries the conversation in a hand-over", async () => {
    const { as, manager } = desk(
      {},
      { script: ["Hello.", new Error("down")], agent: { fallback: { handOver: true } } },
    );
    for (const text of ["Hi", "Where is it?"]) await as("ann").run("a", text, { sessionId: "s" });
    expect((await manager.requests())[0].conversation).toEqual([
      { role: "user", text: "Hi" },
      { role: "assistant", text: "Hello." },
      { role: "user", text: "Where is it?" },
    ]);
  });

  it("is listed in pages and by filter, and says whether the caller may answer", async () => {
    const clock = fakeClock();
    const { as, ask, answer, manager } = desk({}, { clock });
    const users = ["u1", "u2", "u3", "mia", "u4"];
    for (const user of users) await ask(user).then(() => clock.advance(1));
    const who = (requests) => requests.map(({ requester, mayAnswer }) => `${requester} ${mayAnswer}`);
    const first = await manager.requests({ limit: 2 });
    await answer(first[1], { approve: false });
    expect(who(await manager.requests({ after: first[1].cursor }))).toEqual(["u3 true", "u4 true"]);
    expect(who(await manager.requests({ requester: "u3", tool: "refund", kind: "approval" }))).toEqual(["u3 true"]);
    expect(await manager.requests({ tool: "other" })).toEqual([]);
    expect([await as("u1").requests(), who(await as("u1").requests({ all: true }))]).toEqual([[], ["u1 false"]]);
    expect(who(await manager.requests({ all: true }))).toContain("mia false");
    await expect(manager.requests({ after: "x" })).rejects.toMatchObject({ code: "invalid_input" });
  });

  it("is listed in the order of its reply's calls", async () => {
    const many = calls(...Array.from({ length: 12 }, (_, at) => ["refund", { orderId: "1", cents: at + 1 }]));
    const { ask, manager } = desk({}, { script: [many], clock: fakeClock() });
    await ask();
    expect((await manager.requests()).map(({ input }) => input.cents)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  });
});

describe("an approver's edit", () => {
  const edited = { ...INPUT, cents: 4_000 };

  it.each([edited, { cents: 4_000 }])(
    "runs as %j, is recorded beside the model's input, and the model is told",
    async (input) => {
      const { ask, answer, paid, model, manager, store, agent } = desk();
      const request = await ask();
      expect((await answer(request, { approve: true, input })).status).toBe("completed");
      expect(paid).toEqual([edited]);
      expect(model.requests.at(-1).messages.at(-1).content).toContain('changed its input, and set {"cents":4000}');
      expect(await manager.decisions()).toMatchObject([
        { request: { input: INPUT }, answer: { input: edited }, by: "mia" },
      ]);
      expect((await replay({ store, runId: request.runId }, { agents: [agent] })).differences).toEqual([]);
    },
  );

  it.each([
    [{ orderId: "7" }, "invalid_input", '"orderId" may not be changed. Only cents may be'],
    [{ note: "x" }, "invalid_input", '"note" may not be changed'],
    [{ cents: -5 }, "invalid_input", "cents: Too small"],
    [{ cents: "40" }, "invalid_input", 'would read it as {"orderId":"1042","cents":40}'],
    [{ cents: 13 }, "invalid_input", "the policy denies it: unlucky"],
    [{ cents: 50_000 }, "forbidden", "with that input"],
  ])("of %j is refused, and the request stays open", async (input, code, why) => {
    const policy = {
      check: (call) => (call.input.cents === 13 ? { decision: "deny", reason: "unlucky." } : undefined),
      mayAnswer: ({ request }) => (request.input.cents > 10_000 ? false : undefined),
    };
    const { ask, answer, paid, manager } = desk({}, { policy });
    await expect(answer(await ask(), { approve: true, input })).rejects.toMatchObject({
      code,
      message: expect.stringContaining(why),
    });
    expect([paid.length, (await manager.requests()).length]).toEqual([0, 1]);
  });

  it("is checked when the call starts, where the answer came through a runtime without the agent", async () => {
    const { ask, another, runtime, paid } = desk();
    const { runId, id } = await ask();
    await another({ agents: [] })
      .as({ tenant: "acme", user: "mia", roles: ["approver"] })
      .respond(runId, id, { approve: true, input: { cents: -5 } });
    const [run] = (await runtime.recover()).resumed;
    expect([(await run.result()).voidedApprovals[0].cause, paid]).toEqual(["invalid", []]);
  });

  it("goes back to the user who had confirmed the first input", async () => {
    const { as, ask, answer, manager, paid } = desk({ approver: "requester" }, { policy: { check: () => "ask" } });
    const confirm = async ({ runId, id }) => (await as("ann").respond(runId, id, { approve: true })).result();
    await confirm(await ask());
    await answer((await manager.requests())[0], { approve: true, input: { cents: 4_000 } });
    const [again] = await as("ann").requests();
    expect([again.input, paid]).toEqual([edited, []]);
    expect(await confirm(again)).not.toHaveProperty("voidedApprovals");
    expect(paid).toEqual([edited]);
  });

  it.each(["child", "workflow"])("reaches the call of a %s", async (kind) => {
    const paid: unknown[] = [];
    const refund = refundOf(paid);
    const clerk = defineAgent({ name: "clerk", model: scriptedModel(script), tools: [refund] });
    const agents = {
      child: [
        defineAgent({
          name: "a",
          model: scriptedModel([call("clerk", { task: "Pay it" }), "Done."]),
          tools: [agentTool(clerk)],
        }),
      ],
      workflow: [defineWorkflow({ name: "a", run: (_, flow) => flow.tool(refund, INPUT) })],
    }[kind];
    const { ask, answer, manager } = desk({}, { agents });
    const { sessionId } = await ask();
    const [request] = await manager.requests({ sessionId });
    expect(request).toMatchObject({ messages: ["Refund 1042"], summary: "Pay ann 9900 for 1042" });
    expect((await answer(request, { approve: true, input: { cents: 4_000 } })).status).toBe("completed");
    expect(paid).toEqual([edited]);
  });

  it("needs fields that the input has", () => {
    expect(() => desk({ editable: ["amount"] })).toThrow('names "amount", which its input lacks');
  });
});

describe("a late answer", () => {
  it.each([
    [{ approve: true }, "mia approved it at"],
    [{ approve: true, input: { cents: 1 } }, 'mia approved it with {"cents":1} at'],
    [{ approve: false, reason: "No receipt" }, 'mia denied it ("No receipt") at'],
  ])("is told who was first with %j", async (first, told) => {
    const { ask, answer } = desk();
    const request = await ask();
    const [, late] = await Promise.allSettled([
      answer(request, first),
      answer(request, first).then(() => answer(request, first)),
    ]);
    expect(late.reason).toMatchObject({
      code: "request_closed",
      decision: { by: "mia", answer: { approve: first.approve } },
    });
    await expect(answer(request, { approve: true }, "max")).rejects.toThrow(told);
  });

  it("tells nothing to someone who could not have answered", async () => {
    const { as, ask, answer } = desk({}, { policy: { mayAnswer: () => undefined } });
    const request = await ask();
    await answer(request, { approve: true });
    const error = await as("bo")
      .respond(request.runId, request.id, { approve: true })
      .catch((thrown) => thrown);
    expect([error.decision, error.message]).toEqual([undefined, expect.not.stringContaining("mia")]);
  });
});

it.each([
  ["invalid", { input: z.object({ orderId: z.string(), cents: z.int().max(5_000) }) }, {}],
  ["denied", {}, { check: () => "deny" }],
  [
    "asked_again",
    { input: z.object({ orderId: z.string(), cents: z.int(), currency: z.string().default("CNY") }) },
    {},
  ],
])("the result says that a deploy has voided an approval: %s", async (cause, settings, policy) => {
  const { ask, another, agent, paid } = desk();
  const { runId, id } = await ask();
  const deployed = another({ agents: [{ ...agent, tools: [refundOf(paid, settings)] }], policy });
  const run = await deployed
    .as({ tenant: "acme", user: "mia", roles: ["approver"] })
    .respond(runId, id, { approve: true });
  expect([(await run.result()).voidedApprovals, paid]).toEqual([
    [{ requestId: id, callId: "1.1", tool: "refund", cause }],
    [],
  ]);
});

describe("decisions", () => {
  it.for(KINDS)("are listed newest first, in pages, and outlive a customer's erasing, on %s", async (kind, context) => {
    const clock = fakeClock();
    const { as, ask, answer, manager, runtime } = desk(
      {},
      { clock, store: await storeAt(freshStoreUrl(context, kind)) },
    );
    const begun = clock.now();
    for (const [user, by, approve] of [
      ["u1", "mia", true],
      ["u2", "max", false],
      ["u3", "mia", true],
    ]) {
      await answer(await ask(user, `Secret of ${user}`), { approve, reason: `Reason of ${user}` }, by);
      await clock.advance(10);
    }
    const who = async (view, filter = {}) => (await view.decisions(filter)).map(({ request }) => request.requester);
    const [newest] = await manager.decisions({ limit: 1 });
    expect(newest).toMatchObject({
      by: "mia",
      at: begun + 20,
      answer: { approve: true },
      request: { messages: ["Secret of u3"] },
    });
    expect(await who(manager, { before: newest.cursor })).toEqual(["u2", "u1"]);
    expect(await who(manager, { by: "mia", from: begun + 1 })).toEqual(["u3"]);
    expect(await who(manager, { to: new Date(begun + 20) })).toEqual(["u2", "u1"]);
    expect(await who(manager, { search: "REASON of u2" })).toEqual(["u2"]);
    expect([await who(as("u1")), await who(as("u1"), { requester: "u2" })]).toEqual([["u1"], []]);
    expect(await who(runtime.as({ tenant: "other", user: "mia", roles: ["admin", "approver"] }))).toEqual([]);

    await as("u2").erase({ user: "u2" });
    const [, kept] = await manager.decisions();
    expect(kept).toMatchObject({
      erased: true,
      by: "max",
      answer: { approve: false },
      request: { requester: "u2", input: null },
    });
    expect(JSON.stringify(kept)).not.toMatch(/of u2|1042"/);
    await as("root", "admin").erase({ user: "u2" });
    expect(await who(manager)).toEqual(["u3", "u1"]);
  });

  it("are redacted but for their input, in the list and for a late answer", async () => {
    const { ask, answer, manager } = desk({}, { redact: ["1042"] });
    const request = await ask();
    await answer(request, { approve: false, reason: "Not 1042" });
    const [
      {
        request: { input, ...rest },
        answer: given,
      },
    ] = await manager.decisions();
    expect([input, rest.summary, given.reason]).toEqual([INPUT, "Pay ann 9900 for [redacted]", "Not [redacted]"]);
    await expect(answer(request, { approve: true })).rejects.toThrow("Not [redacted]");
  });

  it("are exported as CSV in which text stays text", async () => {
    const { ask, answer, manager } = desk();
    const texts = ['=HYPERLINK("x")', " +1", "@A1\n=B2", "＝1", '退款, "快"'];
    for (const text of texts) await answer(await ask(text.replace("\n", ""), text), { approve: false, reason: text });
    const csv = decisionsCsv((await manager.decisions()).toReversed());
    const { data } = Papa.parse(csv, { header: true, skipEmptyLines: true });
    const safe = texts.map((text, at) => (at < 4 ? `'${text}` : text));
    expect(csv[0]).toBe("\uFEFF");
    expect(data.map(({ note, messages }) => [note, messages])).toEqual(safe.map((text) => [text, text]));
    expect(data[0]).toMatchObject({ by: "mia", decision: "denied", requester: safe[0], input: JSON.stringify(INPUT) });
  });
});

it("progress reaches watchers, redacted, and is not stored", async () => {
  let late;
  const work = tool("work", (_, { progress }) => {
    for (const data of [{ done: 1, card: "4111" }, "x".repeat(5_000), { toJSON: () => JSON.parse("") }]) progress(data);
    late = progress;
  });
  const { runtime } = setUp([call("work"), () => late("late") ?? "Done."], [work], { redact: ["4111"] });
  const run = await runtime.start("a", "Go");
  const progressIn = async () =>
    (await collect(run.events())).flatMap((event) => (event.type === "tool.progress" ? [event.data] : []));
  expect(await progressIn()).toEqual([
    { done: 1, card: "[redacted]" },
    expect.stringContaining("5002 bytes"),
    expect.stringContaining("JSON"),
  ]);
  expect(await progressIn()).toEqual([]);
});
