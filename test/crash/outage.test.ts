import { agentTool, createRuntime, defineAgent } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { call, collect, deferred, tool } from "../support/runtime.js";
import { until, untilTrue } from "../support/until.js";

/** One process's way to the store, which can be cut. */
function line(store) {
  const state = { isDown: false, refused: 0 };
  const cut = new Proxy(store, {
    get(target, name) {
      const member = target[name];
      if (typeof member !== "function") return member;
      return async (...args) => {
        if (!state.isDown || name === "close") return member.apply(target, args);
        state.refused++;
        throw new Error("connect ECONNREFUSED");
      };
    },
  });
  return { state, cut };
}

describe.each(["payer", "boss"])("a call of the %s that returns while the store is down", (name) => {
  async function cutOff(extensions: any[] = []) {
    const [store, returned] = [memoryStore(), deferred<string>()];
    const { state, cut } = line(store);
    const execute = vi.fn(() => returned.promise);
    const relaying = (first) =>
      scriptedModel(({ messages }: any) => (messages.at(-1).role === "tool" ? messages.at(-1).content : first));
    const pay = tool("pay", execute, { effect: "external", businessKey: () => "order 1" });
    const payer = defineAgent({ name: "payer", model: relaying(call("pay")), tools: [pay] });
    const boss = defineAgent({
      name: "boss",
      model: relaying(call("payer", { task: "Pay" })),
      tools: [agentTool(payer)],
    });
    // The other runtime takes the run over only when a test tells it to.
    const [owner, other] = [{ store: cut }, { store, recover: false as const }].map((options) => {
      const runtime = createRuntime({ agents: [payer, boss], leaseMs: 60, extensions, ...options });
      onTestFinished(() => runtime.close({ timeoutMs: 0 }));
      return runtime;
    });
    const run = await owner.start(name, "Pay");
    await untilTrue(() => execute.mock.calls.length > 0);
    state.isDown = true;
    const entries = async () => {
      const sessions = (await store.listRuns({ limit: 9 })).map(({ summary }) => store.read(summary, 0, 99));
      return (await Promise.all(sessions)).flat().map(({ type }) => type);
    };
    return { owner, other, run, state, returned, execute, entries };
  }

  it("is asked of nobody, however long the outage, and keeps the words that middleware gave it", async () => {
    const wrapTool = async (invocation, next) => {
      const outcome = await next(invocation);
      return { ...outcome, output: outcome.output.replace("card 4111", "card ****") };
    };
    const { owner, run, state, returned, execute, entries } = await cutOff([{ wrapTool }]);
    returned.resolve("receipt 7, card 4111");
    // Many times as long as one operation waits.
    await untilTrue(() => state.refused > 80);
    state.isDown = false;
    await untilTrue(async () => (await entries()).includes("tool.late"));
    const resumed = await owner.resume(run.id);
    expect(await resumed.result()).toMatchObject({ status: "completed", text: "receipt 7, card ****" });
    expect(await entries()).not.toContain("request.opened");
    expect((await owner.run("payer", "Pay")).text).toBe("receipt 7, card ****");
    expect(execute).toHaveBeenCalledOnce();
  });

  it.each(["before", "after"])("closes the request of a runtime that was back first: %s", async (when) => {
    const { other, run, state, returned, execute } = await cutOff();
    if (when === "before") returned.resolve("receipt 7");
    await untilTrue(() => state.refused > 20);
    expect((await (await other.resume(run.id)).result()).requests).toMatchObject([{ kind: "outcome" }]);
    state.isDown = false;
    returned.resolve("receipt 7");
    await until(async () => expect(await other.get(run.id)).toMatchObject({ status: "completed", text: "receipt 7" }));
    const events = await collect((await other.open(run.id)).events());
    expect([await other.requests(), events.filter(({ type }) => type === "tool.late").length]).toEqual([[], 1]);
    expect(execute).toHaveBeenCalledOnce();
  });
});
