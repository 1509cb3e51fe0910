import { agentTool, defineAgent, defineWorkflow } from "tsmanus";
import { crashTest, memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { call, calls, tool } from "../support/runtime.js";
import { planOf, scriptedTeam } from "../team/support.js";
import { DAY, HOUR, viewOf } from "../waiting/support.js";
import { booking, caseOf, persistent } from "./support/shop.js";

/** It asks the bank, and waits for the answer. After a crash it waits only if the bank was asked. */
function refunding(asked: string[], rest = {}) {
  const wait = (ctx) => ctx.waitFor("refund", { timeoutMs: 2 * HOUR });
  const reconcile = (_, ctx) => (asked.includes(ctx.idempotencyKey) ? wait(ctx) : { happened: false });
  return tool("refund", (_, ctx) => asked.push(ctx.idempotencyKey) && wait(ctx), {
    effect: "external",
    reconcile,
    ...rest,
  });
}

/** It makes the call until it has happened, and answers with its result. */
const echoing =
  (name, input = {}) =>
  ({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === "tool" && !content.includes("did not happen") ? content : call(name, input);
  };

function refundCase(rest = {}, settings = {}) {
  const asked: string[] = [];
  const check = ({ text }) => expect([text, asked.length]).toEqual(["paid", 1]);
  return caseOf(echoing("refund"), [refunding(asked, settings)], { signal: () => "paid", check, ...rest });
}

/** A booking that schedules a reminder. The reminder's run only counts itself. */
function reminderCase({ inReconcile = true, ...rest }: any = {}) {
  const [booked, reminded] = [[] as string[], new Set()];
  const remind = (ctx) => ctx.schedule({ input: "remind", at: Date.now() + DAY });
  const book = tool("book", (_, ctx) => booked.push(ctx.idempotencyKey) && remind(ctx), {
    effect: "external",
    reconcile(_, ctx) {
      const happened = booked.includes(ctx.idempotencyKey);
      if (inReconcile) remind(ctx);
      return { happened };
    },
  });
  const count = tool("count", (_, { runId }) => reminded.add(runId) && "counted");
  const script = (request) =>
    echoing(request.messages.some(({ content }) => content === "remind") ? "count" : "book")(request);
  const check = () => expect([booked.length, reminded.size]).toEqual([1, 1]);
  return caseOf(script, [book, count], { check, ...rest });
}

function countedCase(times: number, rest) {
  const runs = new Set();
  const count = tool("count", (_, { runId }) => runs.add(runId) && "counted");
  return caseOf(echoing("count"), [count], { check: () => expect(runs.size).toBe(times), ...rest });
}

const NIGHTLY = [{ agent: "a", input: "audit", cron: "0 2 * * *" }];

describe("a fault at each write breaks no promise", () => {
  it.for([
    ["a wait for a signal", () => refundCase({}, { businessKey: () => "k" })],
    [
      "a signal that comes early",
      () => refundCase({ signal: undefined, earlySignals: [{ name: "refund", payload: "paid" }] }),
    ],
    ["a tool's schedule", reminderCase],
    ["a cron schedule", () => countedCase(3, { schedules: NIGHTLY, occurrences: 2 })],
    [
      "a schedule on a signal",
      () =>
        countedCase(3, {
          schedules: [{ agent: "a", input: "order", signal: "order", sessionId: "orders" }],
          earlySignals: [{ name: "order" }, { name: "order" }],
        }),
    ],
  ])("%s", async ([, setUp]: any) => {
    expect((await crashTest(() => setUp())).cases).toBeGreaterThan(30);
  });

  it("two faults in a wait", { timeout: 180_000 }, async () => {
    expect((await crashTest(refundCase, { depth: 2 })).cases).toBeGreaterThan(500);
  });

  it("a sleep, a timeout and two waits for one name, in one turn", async () => {
    await crashTest(() => {
      const tools = [
        tool("nap", (_, ctx) => ctx.sleep(DAY)),
        tool("hear", ({ name }, ctx) => ctx.waitFor(name, { timeoutMs: HOUR })),
      ];
      const hear = (name) => ["hear", { name }];
      const answer = ({ messages }) => messages.slice(2).map(({ content }) => content);
      let sent = 0;
      return caseOf(
        [calls("nap", hear("a"), hear("a"), hear("b")), (request) => answer(request).sort().join("|")],
        tools,
        {
          signal: ({ signal }) => (signal === "a" ? ++sent : undefined),
          check: ({ text }) => expect(text).toMatch(/^1\|2\|The wait is over\.\|Timed out/),
        },
      );
    });
  });

  it("a wait that times out and is put to a person", async () => {
    await crashTest(() => {
      const asked: string[] = [];
      return caseOf(echoing("refund"), [refunding(asked, { reconcile: undefined })], {
        answer: ({ idempotencyKey }) => ({ happened: asked.includes(idempotencyKey), result: "paid" }),
        check: ({ text }) => expect([text, asked.length]).toEqual(["paid", 1]),
      });
    });
  });

  it("notices, of which each fails at first", async () => {
    await crashTest(() => {
      const [tried, told] = [new Set(), new Set()];
      function notify({ id, type }) {
        if (!tried.has(id) && tried.add(id)) throw new Error("down");
        told.add(type);
      }
      const check = () => expect([...told].sort()).toEqual(["request.opened", "run.finished"]);
      return caseOf([call("charge"), "Done."], [booking("charge", [], { approval: true })], { notify, check });
    });
  });

  it("a wait in an agent tool of a team's member, with notices", { timeout: 180_000 }, async () => {
    await crashTest(() => {
      const asked: string[] = [];
      const model = scriptedModel(echoing("refund"));
      const cashier = defineAgent({ name: "cashier", model, tools: [refunding(asked, { approval: true })] });
      const { team } = scriptedTeam({
        planner: planOf({ a: [] }),
        critic: false,
        tools: [agentTool(cashier)],
        worker: ({ result }) => result ?? call("cashier", { task: "Refund." }),
      });
      const check = ({ status }) => expect([status, asked.length]).toEqual(["completed", 1]);
      return { agents: [team], input: "go", signal: () => "paid", notify() {}, check };
    });
  });

  it("a workflow with each kind of step, and a child that it has not listed", async () => {
    await crashTest(() => {
      const [charged, shipped]: string[][] = [[], []];
      const charge = booking("charge", charged, { approval: true, idempotent: true });
      const model = scriptedModel(persistent(call("ship")));
      const shipper = defineAgent({ name: "shipper", model, tools: [booking("ship", shipped)] });
      const order = defineWorkflow({
        name: "order",
        input: z.object({ id: z.int() }),
        async run({ id }, flow) {
          const [rate] = await Promise.all([flow.step("rate", () => id * 2), flow.tool(charge, {})]);
          const [paid, { text }] = await Promise.all([flow.waitFor("paid"), flow.agent(shipper, "Ship.")]);
          await flow.sleep(DAY);
          return [rate, paid, text, await flow.ask("Happy?")];
        },
      });
      return {
        agents: [order],
        input: { id: 21 },
        signal: () => true,
        answer: ({ kind }) => (kind === "question" ? { text: "yes" } : undefined),
        check: ({ output }) =>
          expect([output, new Set(charged).size, shipped.length]).toEqual([[42, true, "Done.", "yes"], 1, 1]),
      };
    });
  });
});

describe("the crash kit finds", () => {
  const brokenBy = (setUp) => crashTest(() => setUp()).then(String, ({ code, message }) => `${code}: ${message}`);

  /** A store whose appends leave out the job changes that `isDropped` picks. */
  function dropping(isDropped) {
    const store = memoryStore();
    const append = (write) => store.append({ ...write, jobs: write.jobs?.filter((each) => !isDropped(each, write)) });
    return viewOf(store, { append });
  }

  it("a signal that is used twice", async () => {
    const store = () => dropping(({ id }) => id.startsWith("signal"));
    const hear = tool("hear", (_, ctx) => ctx.waitFor("a"));
    const setUp = () => caseOf([call("hear"), call("hear"), "Done."], [hear], { signal: () => 1, store: store() });
    expect(await brokenBy(setUp)).toMatch(/^promise_broken: Signals .*"a" was used more often than it was sent/);
  });

  it("a signal that does not reach its run", async () => {
    expect(await brokenBy(() => refundCase({ store: dropping(({ job }) => job?.kind === "wait") }))).toMatch(
      /^promise_broken: Signals .*did not reach whoever waits/,
    );
  });

  it("an occurrence that starts two runs", async () => {
    const store = () => dropping((_, { entries }) => entries[0].type === "run.started");
    expect(await brokenBy(() => reminderCase({ store: store() }))).toMatch(/^promise_broken: (Schedules|Durability) /);
    expect(await brokenBy(() => countedCase(3, { schedules: NIGHTLY, store: store() }))).toMatch(
      /^promise_broken: Schedules .*two runs for one time/,
    );
  });

  it("a schedule that the store loses", async () => {
    expect(await brokenBy(() => reminderCase({ store: dropping(({ job }) => job?.kind === "schedule") }))).toMatch(
      /^promise_broken: Schedules .*was due, and started no run/,
    );
  });

  it("a schedule that a reconcile forgets", async () => {
    expect(await brokenBy(() => reminderCase({ inReconcile: false }))).toMatch(
      /^promise_broken: Schedules .*book is told as done, but its schedule is lost.*\nAt write 3 .*dies before it/,
    );
  });

  it("a notice that the store loses", async () => {
    const setUp = () => caseOf(["Done."], [], { notify() {}, store: dropping(({ job }) => job?.kind === "notice") });
    expect(await brokenBy(setUp)).toMatch(/^promise_broken: (Notices|Durability) /);
  });

  it("a notice that never gets through", async () => {
    const notify = () => Promise.reject(new Error("down"));
    expect(await brokenBy(() => caseOf(["Done."], [], { notify }))).toMatch(/Notices .*run.finished never came/);
  });

  it("a wrong reconcile of a workflow's tool, and of its child's", async () => {
    const charge = () => booking("charge", [], { reconcile: () => ({ happened: false }) });
    const child = () => defineAgent({ name: "child", model: scriptedModel(echoing("charge")), tools: [charge()] });
    for (const [step, make, input] of [
      ["tool", charge, {}],
      ["agent", child, "go"],
    ] as any) {
      const setUp = (made = make()) => ({
        agents: [defineWorkflow({ name: "w", run: (_, flow) => flow[step](made, input) })],
        input: "go",
      });
      expect(await brokenBy(setUp)).toMatch(/Promise 2 .*charge ran to its end, but its reconcile says "refused"/);
    }
  });

  it("a workflow whose steps differ from one time to the next", async () => {
    function setUp() {
      let times = 0;
      const run = async (_, flow) => [await flow.step(`s${times++}`, () => 1), await flow.step("end", () => 2)];
      return { agents: [defineWorkflow({ name: "w", run })], input: "go" };
    }
    expect(await brokenBy(setUp)).toMatch(/Durability .*workflow_changed/);
  });

  it("that it has no signal for a wait without an end", async () => {
    const setUp = () => caseOf([call("hear")], [tool("hear", (_, ctx) => ctx.waitFor("a"))]);
    expect(await brokenBy(setUp)).toMatch(/^invalid_config: hear waits for "a".*signal\(wait\)/);
  });
});
