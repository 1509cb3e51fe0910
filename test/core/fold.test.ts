import fc from "fast-check";
import { expect, it } from "vitest";
import { apply, fold, previewRun } from "../../src/core/fold.js";
import { summaryOf } from "../../src/core/projection.js";
import { findMalformation } from "../../src/testing/well-formed.js";
import { calls, setUp, tool } from "../support/runtime.js";

const tools = [
  tool("read", (_, ctx) => ctx.state.set("last", ctx.callId)),
  tool("fails", () => Promise.reject(new Error("down")), { effect: "external" }),
  tool("guarded", () => "ok", { effect: "write", approval: true }),
  tool("asks", (_, ctx) => ctx.ask("?")),
  tool("ends", (_, ctx) => ctx.endRun({ text: "bye" })),
];
const names = fc.constantFrom(...tools.map(({ name }) => name), "unknown");
const replies = fc.array(
  fc.oneof(
    fc.constantFrom("answer", ""),
    fc.array(names, { minLength: 1, maxLength: 4 }).map((list) => calls(...list)),
  ),
  { maxLength: 12 },
);
const moves = fc.array(fc.constantFrom("yes", "no", "send", "cancel", "resume"), { minLength: 1, maxLength: 12 });

/** A journal that the runtime really wrote, while a person made these moves. */
async function journalOf(script, plan) {
  const { runtime, store, model } = setUp(() => script[model.requests.length - 1] ?? "end", tools, {
    agent: { limits: { maxSteps: 4 } },
  });
  let run = await runtime.start("a", "go", { sessionId: "s" });
  for (const move of plan) {
    const { status, requests } = await run.result();
    const yes = move === "yes";
    if (status === "failed" && move === "resume") await runtime.resume(run.id, { limits: { maxSteps: 8 } });
    else if (status !== "waiting") run = await runtime.start("a", "more", { sessionId: "s" });
    else if (move === "send") await run.send("note");
    else if (move === "cancel") await run.cancel();
    else {
      const { id, kind } = requests.at(-1)!;
      const answers = { approval: { approve: yes }, outcome: { happened: yes }, question: { text: move } };
      await runtime.respond(run.id, id, answers[kind]);
    }
  }
  await run.result();
  model.assertDone();
  return {
    entries: await store.read({ tenant: "default", sessionId: "s" }, 0, 10_000),
    record: await store.getRun(run.id),
  };
}

it("the fold of any journal is pure, well formed between turns, and agrees with the index of runs", async () => {
  const holds = async (script, plan) => {
    const { entries, record } = await journalOf(script, plan);
    const untouched = structuredClone(entries);
    const state = fold([]);
    for (const entry of entries) {
      const before = structuredClone(state);
      const preview = previewRun(state, [entry]);
      expect(state).toEqual(before);
      apply(state, entry);
      expect(summaryOf(preview!, "s")).toEqual(summaryOf(state.run!, "s"));
      expect(state.messages.slice(0, before.messages.length)).toEqual(before.messages);
      if (!state.run!.turn)
        expect(findMalformation([...state.messages, { role: "user", content: "next" }])).toBeUndefined();
    }
    expect(fold(untouched)).toEqual(state);
    expect(entries).toEqual(untouched);
    expect(summaryOf(state.run!, "s")).toEqual(record.summary);
  };
  await fc.assert(fc.asyncProperty(replies, moves, holds), { seed: 6, numRuns: 40 });
});
