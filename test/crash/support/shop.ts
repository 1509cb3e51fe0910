import { defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { tool } from "../../support/runtime.js";

/** A case for the crash kit: one scripted agent named "a". */
export function caseOf(script, tools, rest = {}): any {
  return { agents: [defineAgent({ name: "a", model: scriptedModel(script), tools })], input: "go", ...rest };
}

/** A tool that is not idempotent: each execution adds its idempotency key to `ledger`. */
export function booking(name, ledger: string[], rest = {}) {
  return tool(name, (_input, ctx) => `receipt ${ledger.push(ctx.idempotencyKey)}`, { effect: "external", ...rest });
}

/** A script that makes each call in turn, and makes one again if it did not happen. */
export function persistent(...replies) {
  return ({ messages }) => {
    const done = messages.filter(({ role, content }) => role === "tool" && !content.includes("did not happen"));
    return replies[done.length] ?? "Done.";
  };
}
