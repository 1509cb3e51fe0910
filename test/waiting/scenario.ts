import { defineAgent, defineWorkflow } from "tsmanus";
import { fakeClock, scriptedModel } from "tsmanus/testing";
import { expect } from "vitest";
import { call, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ANN, BANK, DAY, HOUR, MANAGER, START, storedJobs } from "./support.js";

/** An agent whose input is a tool's name and an order, and a workflow with it as its child. */
export function shop() {
  const asked: string[] = [];
  const notices = new Map();
  const tools = [
    tool("refund", ({ order }, ctx) => asked.push(order) && ctx.waitFor(`refund:${order}`), {
      effect: "external",
      approval: ({ order }) => order === "large",
    }),
    tool("nap", (_, ctx) => ctx.sleep(HOUR)),
    tool("remind", (_, ctx) => ctx.schedule({ input: "note reminder", at: START + DAY }), { effect: "write" }),
    tool("note", ({ order }) => asked.push(order) && "noted", { effect: "write" }),
  ];
  function script({ messages }) {
    const { role, content } = messages.at(-1);
    const [name, order] = content.split(" ");
    return role === "tool" ? content : call(name, { order });
  }
  const clerk = defineAgent({ name: "clerk", tools, model: scriptedModel(script) });
  const claim = defineWorkflow({
    name: "claim",
    agents: [clerk],
    async run(order, flow) {
      const rate = await flow.step("rate", () => asked.push("rate") && 7);
      const [{ text }] = await Promise.all([flow.agent(clerk, `refund ${order}`), flow.sleep(HOUR)]);
      return [rate, text, await flow.tool(tools[3], { order: "closed" })];
    },
  });
  const notify = (notice) => void notices.set(notice.id, notice);
  return { asked, notices, clerk, agents: [clerk, claim], clock: fakeClock(START), notify };
}

/** Resolves to the run once it matches. */
export function untilRun(runtime, { runId }, expected) {
  return until(async () => {
    const run = await runtime.get(runId);
    expect(run).toMatchObject(expected);
    return run;
  });
}

/** Each kind of wait, on two runtimes of `shop` that share a store. What one begins, the other ends. */
export async function playScenario({ asked, notices, clock }, [one, two], store) {
  const [ann, bank] = [one.as(ANN), two.as(BANK)];
  const completed = (run, rest) => untilRun(bank, run, { status: "completed", ...rest });
  const kept = async (kind) => (await storedJobs(store, kind)).filter(({ id }) => !id.startsWith("receipt"));
  /** A sweep may be under way as the time jumps, so it moves on by a second until the check holds. */
  async function after(ms, check) {
    await clock.advance(ms);
    await until(() => clock.advance(1_000).then(check));
  }
  const hasEnded = (run) => async () => expect((await bank.get(run.runId)).status).toBe("completed");

  const late = await ann.run("clerk", "refund large");
  await (await two.as(MANAGER).respond(late.runId, late.requests[0].id, { approve: true })).result();
  await untilRun(ann, late, { status: "waiting", waits: [{ signal: "refund:large" }] });
  const send = (sender) => sender.signal("refund:large", "paid late", { idempotencyKey: "k" });
  const receipts = await Promise.all([send(bank), send(one.as(BANK))]);
  expect(receipts.map(({ isRepeat }) => isRepeat).sort()).toEqual([false, true]);
  await completed(late, { text: "paid late" });

  await bank.signal("refund:small", "paid early");
  const early = await ann.run("clerk", "refund small");
  expect(early.text).toBe("paid early");

  const napping = await ann.run("clerk", "nap");
  const claim = await ann.run("claim", "1042");
  await untilRun(ann, claim, { status: "waiting", waits: [{ tool: "sleep" }, { signal: "refund:1042" }] });
  await after(HOUR, hasEnded(napping));
  await untilRun(ann, claim, { status: "waiting", waits: [{ signal: "refund:1042" }] });
  expect((await bank.signal("refund:1042", "paid")).runIds).toEqual([claim.runId]);
  await completed(claim, { output: [7, "paid", "noted"] });

  await ann.run("clerk", "remind", { sessionId: "s" });
  await ann.schedule({ id: "nightly", agent: "clerk", input: "note audit", cron: "0 2 * * *" });
  const statuses = async () => (await ann.runs()).map(({ status }) => status);
  for (const runs of [7, 8])
    await after(DAY, async () => expect(await statuses()).toEqual(Array(runs).fill("completed")));
  expect(await ann.runs({ sessionId: "s" })).toMatchObject([{ title: "note reminder" }, { title: "remind" }]);
  expect(asked.toSorted()).toEqual(["1042", "audit", "audit", "closed", "large", "rate", "reminder", "small"]);

  await after(0, async () => expect(await kept("notice")).toEqual([]));
  const told = [...notices.values()].map(({ run, request }) => request?.id ?? run.runId);
  expect(told.sort()).toEqual([late.requests[0].id, ...(await ann.runs()).map(({ runId }) => runId)].sort());
  expect([await kept("wait"), await kept("signal")]).toEqual([[], []]);

  await bank.signal("refund:unwanted", "a secret");
  expect((await kept(undefined)).map(({ kind }) => kind)).toEqual(["schedule", "signal"]);
  await two.erase({ tenant: ANN.tenant });
  expect([await storedJobs(store), await statuses()]).toEqual([[], []]);
}
