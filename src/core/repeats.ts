import { canonicalJson, type Json } from "./json.js";
import type { CallSignature, CallState, RunState } from "./state.js";

/** Counts a finished turn toward being stuck. A turn with no calls and no text is passed as an empty list. */
export function countRepeat(run: RunState, calls: readonly CallState[]): void {
  const others = calls.filter((call) => !call.result?.polling);
  // Polling excuses its turn, but not a call beside it that keeps failing.
  if (others.length < calls.length && others.every((call) => call.result?.status === "ok")) {
    forgetRepeats(run);
    return;
  }
  const turn = others.map(({ call, result }) => ({
    name: call.name,
    arguments: call.arguments,
    failed: result?.status !== "ok",
    hash: result?.hash ?? "",
  }));
  run.repeats = run.lastTurn && isSameTurn(run.lastTurn, turn) ? run.repeats + 1 : 1;
  run.lastTurn = turn;
}

export function forgetRepeats(run: RunState): void {
  run.repeats = 0;
  run.lastTurn = undefined;
}

function isSameTurn(before: readonly CallSignature[], now: readonly CallSignature[]): boolean {
  return before.length === now.length && before.every((call, index) => isSameCall(call, now[index] as CallSignature));
}

/** The same error is a repeat whatever the arguments were, and the same failing call whatever its error says. */
function isSameCall(a: CallSignature, b: CallSignature): boolean {
  if (a.name !== b.name || a.failed !== b.failed) return false;
  if (a.failed && a.hash === b.hash) return true;
  if (!a.failed && a.hash !== b.hash) return false;
  return a.arguments === b.arguments || normalised(a.arguments) === normalised(b.arguments);
}

function normalised(text: string): string {
  try {
    return canonicalJson(JSON.parse(text) as Json);
  } catch {
    return text;
  }
}
