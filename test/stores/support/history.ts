import { z } from "zod";
import { job, record, spent } from "../../../src/testing/contracts/store-subject.js";
import { call, setUp, tool } from "../../support/runtime.js";

export const AWKWARD = "nul \u0000, half \ud800, 😀 中文 '); --";

/** Looks an order up, then asks to refund it. Each refund that is made is added to `ledger`. */
export function shop(store, ledger: string[] = []) {
  const refund = tool("refund", ({ order }) => `receipt ${ledger.push(order)}`, {
    input: z.object({ order: z.string() }),
    effect: "external",
    approval: ({ order }) => order === "large",
    businessKey: ({ order }) => order,
  });
  const script = ({ messages }) => {
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
    const results = turn.filter(({ role }) => role === "tool");
    return [call("look"), call("refund", { order: turn[0].content })][results.length] ?? results[1].content;
  };
  const policy = { approvalTtlMs: 100 * 365 * 86_400_000 };
  return setUp(script, [tool("look", () => AWKWARD), refund], { store, policy }).runtime;
}

export const ALICE = { tenant: "商店 😀", user: "alice" };

/** In order of id. The fixtures of format 2 hold them. */
export const JOBS = [
  job("notice_1", { kind: "notice", tenant: ALICE.tenant }),
  job("schedule_1", {
    ...ALICE,
    kind: "schedule",
    sessionId: "done",
    key: "a".repeat(64),
    dueAt: Number.MAX_SAFE_INTEGER,
    data: { text: AWKWARD },
  }),
];

/** The fixtures of format 2 hold it. */
export const SPENT = spent({ ...ALICE, at: 900_000 });

/** It wakes before the root that `makeHistory` leaves waiting. The fixtures of format 2 hold it, as "child". */
export const waitingChild = (runId) =>
  record(runId, { status: "waiting", wakeAt: 4_000_000_000_000, root: { runId: "r", sessionId: "s" } });

/** A completed run with both kinds of key, and one that waits for approval. It closes the store. */
export async function makeHistory(store) {
  const runtime = shop(store);
  await runtime.as(ALICE).run("a", "small", { sessionId: "done", idempotencyKey: "first" });
  await runtime.as(ALICE).run("a", "large", { sessionId: "waiting" });
  await runtime.close();
}

/** Goes on from `makeHistory`, and tells what happened. */
export async function goOn(store) {
  const ledger: string[] = [];
  const runtime = shop(store, ledger);
  const alice = runtime.as(ALICE);
  const before = await alice.runs();
  const manager = runtime.as({ ...ALICE, user: "bob", roles: ["approver"] });
  const [request] = await manager.requests();
  const approved = await (await manager.respond(request.runId, request.id, { approve: true })).result();
  const again = await alice.run("a", "small", { sessionId: "done", idempotencyKey: "first" });
  const repeated = await alice.run("a", "small", { sessionId: "done" });
  const entries = await store.read({ tenant: ALICE.tenant, sessionId: "done" }, 0, 99);
  await runtime.close();
  return {
    listed: before.map(({ sessionId, status }) => `${sessionId} ${status}`),
    approved: approved.status,
    startKeyHeld: again.runId === before[1].runId,
    repeated: repeated.status,
    ledger,
    output: entries.find(({ type }) => type === "tool.finished").output,
  };
}

export const WENT_ON = {
  listed: ["waiting waiting", "done completed"],
  approved: "completed",
  startKeyHeld: true,
  repeated: "completed",
  ledger: ["large"],
  output: AWKWARD,
};
