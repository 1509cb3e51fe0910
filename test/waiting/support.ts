import { fakeClock } from "tsmanus/testing";
import { call, setUp, tool } from "../support/runtime.js";

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
export const START = Date.UTC(2027, 0, 4, 12);
export const ANN = { tenant: "acme", user: "ann" };
export const BOB = { tenant: "acme", user: "bob" };
export const BANK = { tenant: "acme", user: "bank", roles: ["admin"] };
export const MANAGER = { tenant: "acme", user: "m", roles: ["approver"] };

/** A script for any number of runs: it makes the call, and then repeats its result. */
export const callThenEcho =
  (name, inputOf: (text: string) => unknown = (order) => ({ order })) =>
  ({ messages }) => {
    const last = messages.at(-1);
    return last.role === "tool" ? `Got: ${last.content}` : call(name, inputOf(last.content));
  };

/** An agent whose input is an order. Its refund asks the bank, and waits two hours for the answer. */
export function refunds(rest = {}, options = {}) {
  const asked: string[] = [];
  const execute = ({ order }, ctx) => {
    asked.push(order);
    return ctx.waitFor(`refund:${order}`, { timeoutMs: 2 * HOUR });
  };
  const refund = tool("refund", execute, { effect: "external", ...rest });
  const clock = fakeClock(START);
  const made = setUp(callThenEcho("refund"), [refund], { clock, ...options });
  return { ...made, clock, asked, refund, ann: made.runtime.as(ANN), bank: made.runtime.as(BANK) };
}

export async function resultOf(view, { runId }) {
  return (await view.open(runId)).result();
}

/** Those that have work to do, which a decision has not. */
export async function storedJobs(store, kind?) {
  return (await store.jobs.list({ kind, limit: 100_000 })).filter((job) => job.kind !== "decision");
}

/** The store with some members replaced. */
export function viewOf(store, changes) {
  return new Proxy(store, {
    get: (target, name) => (name in changes ? changes[name] : (target[name]?.bind?.(target) ?? target[name])),
  });
}
