import { describe, expect, it } from "vitest";
import { call, calls, setUp, tool } from "../support/runtime.js";

describe("a call that keeps failing", () => {
  let attempts = 0;
  it.each([
    ["throws", () => Promise.reject(new Error(`503, request ${++attempts}`))],
    ["refuses", (_, ctx) => ctx.refuse(`Closed, attempt ${++attempts}`)],
  ])("is stuck even if its error differs each time: it %s", async (_, execute) => {
    const { runtime, model } = setUp(() => call("t", { id: 1 }), [tool("t", execute)]);
    expect((await runtime.run("a", "go")).reason).toBe("stuck");
    expect(model.requests).toHaveLength(4);
  });
});

describe("an answer that is given in the same reply as other calls", () => {
  const end = (rest = {}) => tool("end", (_, ctx) => ctx.endRun({ text: "Paid." }), rest);
  const pay = tool("pay", () => "receipt", { effect: "external", approval: true });

  it.each([
    [pay, { approve: false }, "Not paid."],
    [tool("ask", (_, ctx) => ctx.ask("Sure?")), { text: "No." }, "Not paid."],
    [pay, { approve: true }, "Paid."],
  ])("stands only if they went as the model assumed: %#", async (first, answer, text) => {
    const { runtime } = setUp([calls(first.name, "end"), "Not paid."], [first, end()]);
    const { runId, requests } = await runtime.run("a", "go");
    const handle = await runtime.respond(runId, requests[0].id, answer);
    expect(await handle.result()).toMatchObject({ status: "completed", text });
  });

  it("stands after a failure where the call that ended the run had effects of its own", async () => {
    const broken = tool("broken", (_, ctx) => ctx.refuse("No."));
    const { runtime } = setUp([calls("broken", "end")], [broken, end({ effect: "external" })]);
    expect((await runtime.run("a", "go")).text).toBe("Paid.");
  });
});

it("a cached result is not reused under another context", async () => {
  const balance = tool("balance", (_, { context }) => `account ${context.account}`, { cache: true });
  const { runtime, results } = setUp([call("balance"), "ok", call("balance"), "ok"], [balance]);
  for (const account of [1, 2]) await runtime.run("a", "go", { context: { account } });
  expect(results()).toEqual(["account 2"]);
});

it("an outcome request holds a bounded part of a huge error", async () => {
  const pay = tool("pay", () => Promise.reject(new Error("x".repeat(1_000_000))), { effect: "external" });
  const { requests } = await setUp([call("pay")], [pay]).runtime.run("a", "go");
  expect(JSON.stringify(requests).length).toBeLessThan(11_000);
});

it("a polling call does not excuse a call beside it that keeps failing", async () => {
  const tools = [tool("poll", () => "pending", { polling: true }), tool("fetch", (_, ctx) => ctx.refuse("no"))];
  const { runtime, model } = setUp(() => calls("poll", "fetch"), tools);
  expect([(await runtime.run("a", "Go")).reason, model.requests.length]).toEqual(["stuck", 4]);
});
