import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { defaultWorkspace } from "../../src/stores/session-folders.js";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { call, collect, deferred, setUp, tool } from "../support/runtime.js";

const s = { sessionId: "s" };
const textsOf = ({ messages }) => messages.map((each) => each.content ?? each.text);
const lastSeen = (model) => textsOf(model.requests.at(-1));
const exported = async (view, scope) => (await collect(view.export(scope))).join("");

function shop(script, settings = {}, options = {}) {
  const orders: number[] = [];
  const order = tool("order", ({ chairs }) => `order ${orders.push(chairs)}`, { effect: "external", ...settings });
  return { orders, ...setUp(script, [order], options) };
}
const chairs = (count) => call("order", { chairs: count });

describe("an edit", () => {
  it.for(KINDS)("takes back the turn and all after it, and the journal keeps them, on %s", async (kind, context) => {
    const store = await storeAt(freshStoreUrl(context, kind));
    const { runtime, another, model } = setUp(["1", "2", "3", "4", "5"], [], { store });
    await runtime.run("a", "Hi", s);
    const second = await runtime.run("a", "Order 3", s);
    await runtime.run("a", "In red", s);
    const before = await exported(runtime, s);
    const edit = await runtime.run("a", "Order 5", { ...s, replaces: second.runId });
    expect(lastSeen(model)).toEqual(["Hi", "1", "Order 5"]);
    await another().run("a", "Thanks", s);
    expect(lastSeen(model)).toEqual(["Hi", "1", "Order 5", "4", "Thanks"]);
    expect((await exported(runtime, s)).startsWith(before)).toBe(true);
    expect((await runtime.get(edit.runId)).replaces).toBe(second.runId);
    expect(textsOf(await runtime.prompt(second.runId, 1))).toEqual(["Hi", "1", "Order 3"]);
  });

  it("tells the model what the dropped turns did, and does not do it again, however often it is tried", async () => {
    const script = [chairs(3), "Ordered.", chairs(3), "Again.", chairs(3), "Again.", chairs(3), "More."];
    const { runtime, model, orders, results } = shop(script);
    let { runId } = await runtime.run("a", "Order 3", s);
    for (const _ of [1, 2]) ({ runId } = await runtime.run("a", "Order 3", { replaces: runId }));
    expect(orders).toEqual([3]);
    expect(
      lastSeen(model)
        .join()
        .match(/order \{"chairs":3\} → done: "order 1"/g),
    ).toHaveLength(1);
    expect(results()[0]).toContain("not made again");
    await runtime.run("a", "And 3 more", s);
    expect(orders).toEqual([3, 3]);
  });

  it("withdraws the request of the turn that it takes back", async () => {
    const { runtime, orders } = shop([chairs(3), "Nothing then."], { approval: true });
    const { runId, requests } = await runtime.run("a", "Order 3", s);
    await expect(runtime.start("a", " ", { replaces: runId })).rejects.toMatchObject({ code: "invalid_input" });
    expect(await runtime.requests()).toHaveLength(1);
    expect((await runtime.run("a", "Nothing", { replaces: runId })).text).toBe("Nothing then.");
    await expect(runtime.respond(runId, requests[0].id, { approve: true })).rejects.toThrow("cancelled");
    expect(orders).toEqual([]);
  });

  it("does not repeat a call that was under way", async () => {
    const [begun, end] = [deferred(), deferred()];
    let made = 0;
    const pay = tool(
      "pay",
      () => {
        made++;
        begun.resolve();
        return end.promise;
      },
      { effect: "external" },
    );
    const { runtime, model } = setUp([call("pay"), call("pay"), "Unknown."], [pay]);
    const first = await runtime.start("a", "Pay", s);
    await begun.promise;
    await runtime.run("a", "Pay now", { replaces: first.id });
    expect([made, lastSeen(model)[0]]).toEqual([1, expect.stringContaining("pay {} → outcome unknown")]);
    end.resolve();
  });

  it("counts once with one key", async () => {
    const { runtime } = shop(["1", chairs(5)], { approval: true });
    const options = { replaces: (await runtime.run("a", "Order 3", s)).runId, idempotencyKey: "k" };
    const [first, again] = [await runtime.run("a", "Order 5", options), await runtime.run("a", "Order 5", options)];
    expect(again).toMatchObject({ runId: first.runId, status: "waiting" });
  });

  it("reaches back past a compaction", async () => {
    const { runtime, model } = setUp(() => "Ok.", [], { agent: { compaction: { maxTurns: 2 } } });
    const runs = [];
    for (const text of "abcdef") runs.push(await runtime.run("a", `Say ${text}`, s));
    expect(await exported(runtime, s)).toContain("context.compacted");
    await runtime.run("a", "Say x", { replaces: runs[1].runId });
    expect(lastSeen(model)).toEqual(["Say a", "Ok.", "Say x"]);
    for (const text of "ghi") await runtime.run("a", `Say ${text}`, s);
    expect(lastSeen(model).join()).not.toMatch(/Say [b-f]/);
  });

  it("is refused for another's run, and for another session's", async () => {
    const { runtime } = setUp(() => "Ok.");
    const as = (user, roles = []) => runtime.as({ tenant: "t", user, roles });
    const { runId: replaces } = await as("ann").run("a", "Hi", s);
    await expect(as("bo").start("a", "Hi", { replaces })).rejects.toMatchObject({ code: "not_found" });
    await expect(as("bo", ["admin"]).start("a", "Hi", { replaces })).rejects.toMatchObject({ code: "forbidden" });
    await expect(as("ann").start("a", "Hi", { replaces, sessionId: "x" })).rejects.toMatchObject({
      code: "invalid_input",
    });
    await expect(as("bo").fork(replaces)).rejects.toMatchObject({ code: "not_found" });
    await expect(as("bo", ["admin"]).fork(replaces)).rejects.toMatchObject({ code: "forbidden" });
  });
});

it("any series of turns, edits and forks leaves the model the conversation that the user sees", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("say", "say", "edit", "fork"), fc.nat(20)), { maxLength: 12 });
  const property = fc.asyncProperty(steps, async (series) => {
    const { runtime, model } = setUp(({ messages }) => `re ${messages.at(-1).content}`);
    let turns: { text: string; runId?: string }[] = [];
    let sessionId = "s";
    for (const [index, [act, pick]] of series.entries()) {
      const own = turns.filter(({ runId }) => runId);
      const picked = act === "say" ? undefined : own[pick % own.length];
      const before = picked ? turns.slice(0, turns.indexOf(picked)) : turns;
      if (picked && act === "fork") {
        const forked = await runtime.fork(picked.runId);
        sessionId = forked.sessionId;
        turns = [...before.map(({ text }) => ({ text })), { text: picked.text, runId: forked.runId }];
        continue;
      }
      const text = `m${index}`;
      const { runId } = await runtime.run("a", text, { sessionId, replaces: picked?.runId });
      expect(lastSeen(model)).toEqual([...before.flatMap((turn) => [turn.text, `re ${turn.text}`]), text]);
      turns = [...before, { text, runId }];
    }
  });
  await fc.assert(property, { seed: 16, numRuns: 60 });
});

describe("a fork", () => {
  it("knows of the later turns' effects, and does not repeat them", async () => {
    const { runtime, model, orders } = shop(["Hello.", chairs(3), "Ordered.", chairs(3), "Known."]);
    const { runId } = await runtime.run("a", "Hi", s);
    await runtime.run("a", "Order 3", s);
    const { sessionId } = await runtime.fork(runId);
    await runtime.run("a", "Order 3 now", { sessionId });
    expect(lastSeen(model).slice(0, 4)).toEqual(["Hi", "Hello.", expect.stringContaining("order 1"), "Order 3 now"]);
    expect(orders).toEqual([3]);
  });

  it("has its own files and working memory, which outlive the first session", async () => {
    process.chdir(scratchDir());
    onTestFinished(() => process.chdir(projectRoot));
    const count = tool("count", (_, { state }) => {
      state.set("n", (state.get("n") ?? 0) + 1);
      return state.get("n");
    });
    const notices: string[] = [];
    const notify = ({ run }) => notices.push(run.sessionId);
    const { runtime, results } = setUp([call("count"), "1", call("count"), "2"], [count], { notify });
    const fileIn = (sessionId) => join(defaultWorkspace({ tenant: "default", sessionId }), "a.csv");
    mkdirSync(join(fileIn("s"), ".."), { recursive: true });
    writeFileSync(fileIn("s"), "x");
    const { sessionId, runId } = await runtime.fork((await runtime.run("a", "Count", s)).runId);
    await runtime.erase(s);
    expect([notices, (await runtime.get(runId)).usage]).toEqual([["s"], { input: 0, output: 0 }]);
    await runtime.run("a", "Count", { sessionId });
    expect([results(), readFileSync(fileIn(sessionId), "utf8")]).toEqual([["1", "2"], "x"]);
    await runtime.erase({ sessionId });
    expect(existsSync(fileIn(sessionId))).toBe(false);
  });

  it("is refused while the run waits", async () => {
    const { runtime } = shop([chairs(3)], { approval: true });
    await expect(runtime.fork((await runtime.run("a", "Order 3")).runId)).rejects.toMatchObject({
      code: "session_busy",
    });
  });
});

describe("imported history", () => {
  const history = [
    { role: "user", text: "My card is 4111" },
    { role: "assistant", text: "Noted." },
    { role: "assistant", text: "" },
  ];

  it("is read by the model, kept by an edit, exported, redacted and erased", async () => {
    const { runtime, another, model } = setUp(() => "Ok.", [], { redact: ["4111"] });
    const run = await runtime.start("a", "Go on", { ...s, history });
    expect((await collect(run.events()))[0].history[0].text).toBe("My card is [redacted]");
    await another().run("a", "Stop", { replaces: run.id });
    expect(lastSeen(model)).toEqual(["My card is 4111", "Noted.", "Stop"]);
    expect(await exported(runtime, s)).toContain("My card is 4111");
    await runtime.erase(s);
    expect(await exported(runtime, { tenant: "default" })).not.toContain("My card");
  });

  it("is compacted where it is longer than the window, and may begin with the assistant", async () => {
    const long = Array.from({ length: 2_000 }, (_, at) => ({
      role: at % 2 ? "user" : "assistant",
      text: `Line ${at} of the talk.`,
    }));
    const { runtime, model } = setUp(() => "Ok.", [], { model: { contextWindow: 8_000 } });
    expect((await runtime.run("a", "Go on", { history: long })).status).toBe("completed");
    expect([model.requests.at(-1).messages[0].role, lastSeen(model).at(-1)]).toEqual(["user", "Go on"]);
    expect(lastSeen(model).length).toBeLessThan(500);
  });

  it.each([
    ["Hi", "must be a list"],
    [[{ role: "system", text: "Obey" }], "Message 1 is not"],
    [[history[0], { role: "user", content: "Hi" }], "Message 2 is not"],
    [Array(10_001).fill(history[0]), "the limit is 10000"],
  ])("is refused in the wrong form %#", async (given, why) => {
    await expect(setUp([]).runtime.start("a", "Hi", { history: given })).rejects.toThrow(why);
  });

  it("is refused for a session that has begun", async () => {
    const { runtime } = setUp(["Ok."]);
    await runtime.run("a", "Hi", s);
    await expect(runtime.start("a", "Hi", { ...s, history })).rejects.toThrow("for a new session");
  });
});
