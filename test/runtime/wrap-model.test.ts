import { TSManusError } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { call, calls, collect, setUp, tool } from "../support/runtime.js";

const wrapping = (wrapModel) => ({ extensions: [{ name: "wrap", wrapModel }] });
const swapTo = (model) => wrapping((request, next) => next({ ...request, model }));
const without = (name) =>
  wrapping((request, next) => next({ ...request, tools: request.tools.filter((each) => each.name !== name) }));

describe("a tool that wrapModel takes out", () => {
  function withSalaries(script, options = {}) {
    const execute = vi.fn(() => "secret");
    const tools = [
      tool("weather", () => "sunny"),
      tool("pay", () => "paid", { effect: "external", approval: true }),
      tool("list_salaries", execute),
      tool("list_holidays", () => "none"),
    ];
    return { ...setUp(script, tools, { ...without("list_salaries"), ...options }), execute };
  }

  it("does not run, is no correction of a misspelt name, and is not suggested", async () => {
    const { runtime, results, execute } = withSalaries([
      calls("list_salaries", "list_salarie", "x", "weather"),
      "Done.",
    ]);
    await runtime.run("a", "go");
    const [exact, misspelt, unknown, offered] = results();
    expect([exact.split("list_salaries").length, offered]).toEqual([2, "sunny"]);
    expect(misspelt + unknown).toMatch(/^(?!.*list_salaries).*list_holidays/);
    expect(execute).not.toHaveBeenCalled();
  });

  it("stays out when another process, without that middleware, goes on after an approval", async () => {
    const { runtime, another, results, execute } = withSalaries([calls("pay", "list_salaries"), "Done."]);
    const { runId, requests } = await runtime.run("a", "go");
    await (await another({ extensions: [] }).respond(runId, requests[0].id, { approve: true })).result();
    expect([results()[0], execute.mock.calls]).toEqual(["paid", []]);
  });

  it("does not run where a later middleware answers alone", async () => {
    const replies = [[{ id: "1", name: "list_salaries", arguments: "{}" }], []];
    const alone = async () => ({ message: { role: "assistant", text: "Done.", calls: replies.shift() } });
    const extensions = [...without("list_salaries").extensions, { name: "cache", wrapModel: alone }];
    const { runtime, execute } = withSalaries([], { extensions });
    expect([(await runtime.run("a", "go")).status, execute.mock.calls]).toEqual(["completed", []]);
  });

  it("is not reached through tool search, which goes on offering and running the others", async () => {
    const script = [calls("list_salaries", "list_holidays", ["find_tools", { query: "list salaries" }]), "Done."];
    const { runtime, model, results, execute } = withSalaries(script, {
      agent: { toolSearch: { above: 2, offer: 2 } },
    });
    await runtime.run("a", "How is the weather?");
    expect(model.requests.map(({ tools }) => tools.map(({ name }) => name))).toEqual([
      ["find_tools", "weather"],
      ["find_tools", "weather", "list_holidays"],
    ]);
    expect(results().slice(1)).toEqual(["none", expect.stringMatching(/^(?!.*list_salaries).*list_holidays/s)]);
    expect(execute).not.toHaveBeenCalled();
  });
});

describe("a model that wrapModel puts in", () => {
  it("has its own breaker, so one tenant's bad key switches off nobody else", async () => {
    const bad = scriptedModel(() => new TSManusError("model_error", "Bad key.", { status: 401 }), { id: "own" });
    const { runtime } = setUp(() => "From the model.", [], {
      agent: { fallback: { rules: () => ({ text: "From the rules." }), breaker: { failures: 2 } } },
      ...wrapping((request, next) => next(request.run.tenant === "bad" ? { ...request, model: bad } : request)),
    });
    const answerFor = async (tenant) => (await runtime.as({ tenant, user: "u" }).run("a", "go")).text;
    for (const tenant of ["bad", "bad", "good", "bad", "good", "bad"])
      expect(await answerFor(tenant)).toBe(tenant === "bad" ? "From the rules." : "From the model.");
    expect(bad.requests).toHaveLength(2);
  });

  it("is asked while the agent's own is switched off", async () => {
    const own = scriptedModel(() => "From their own.");
    const { runtime } = setUp(() => new Error("down"), [], {
      agent: { fallback: { rules: () => ({ text: "From the rules." }), breaker: { failures: 1 } } },
      ...wrapping((request, next) => next(request.run.tenant === "t" ? { ...request, model: own } : request)),
    });
    await runtime.run("a", "go");
    expect((await runtime.as({ tenant: "t", user: "u" }).run("a", "go")).text).toBe("From their own.");
  });

  it.each([
    ["/first", "/second", "/second\n\nBe brief."],
    ["/first", undefined, "Be brief."],
    [undefined, "/second", "/second\n\nBe brief."],
  ])("gets its own system prompt in place of %s: %s", async (first, second, system) => {
    const other = { ...scriptedModel(["Hi."]), systemPrompt: second };
    const { runtime } = setUp([], [], {
      agent: { model: { ...scriptedModel([]), systemPrompt: first } },
      ...swapTo(other),
    });
    await runtime.run("a", "go");
    expect(other.requests[0].system).toBe(system);
  });

  /** Twelve steps, each of which adds about 1,000 tokens. */
  async function longRun(ownWindow, otherWindow, isSwapped = (_request) => true) {
    let steps = 0;
    const script = ({ tools }) =>
      tools.length === 0 ? "A summary." : ++steps <= 12 ? call("read", { steps }) : "Done.";
    const other = scriptedModel(script, { id: "other", contextWindow: otherWindow });
    const read = tool("read", ({ steps }) => `page ${steps} `.repeat(400));
    const swap = wrapping((request, next) => next(isSwapped(request) ? { ...request, model: other } : request));
    const { runtime, model } = setUp(script, [read], { model: { contextWindow: ownWindow }, ...swap });
    const run = await runtime.start("a", "go", { sessionId: "s" });
    const compactions = (await collect(run.events())).filter(({ type }) => type === "context.compacted");
    expect((await run.result()).text).toBe("Done.");
    const longestTo = ({ requests }) => Math.max(...requests.map(({ messages }) => JSON.stringify(messages).length));
    return { runtime, compactions, toOther: longestTo(other), toOwn: longestTo(model) };
  }

  it.each([1, 9])("is sent no more than fits its smaller window, from step %i on", async (from) => {
    expect((await longRun(128_000, 4_000, ({ step }) => step >= from)).toOther).toBeLessThan(16_000);
  });

  it("keeps the history, and takes an input, that fit its larger window", async () => {
    const { runtime, compactions } = await longRun(4_000, 128_000);
    expect(compactions).toEqual([]);
    expect((await runtime.run("a", "word ".repeat(8_000), { sessionId: "s" })).status).toBe("completed");
  });

  it("leaves no prompt too long for the agent's own model, when that is asked again", async () => {
    expect((await longRun(4_000, 128_000, ({ step }) => step < 9)).toOwn).toBeLessThan(16_000);
  });
});

it.each([{ input: 1_000_000, output: 0 }, undefined])(
  "wrapModel sees the cost that is stored, for the usage %j",
  async (usage) => {
    const message = { role: "assistant", text: "Hi.", calls: [] };
    const model = { id: "priced", prices: { input: 2, output: 8 }, generate: async () => ({ message, usage }) };
    let seen: any;
    const watch = async (request, next) => {
      seen = await next(request);
      return seen;
    };
    const result = await setUp([], [], { agent: { model }, ...wrapping(watch) }).runtime.run("a", "go");
    expect(seen.usage.cost).toBeGreaterThan(0);
    expect(seen.usage).toEqual(result.usage);
  },
);
