import type { Entry } from "../../core/entries.js";
import { TSManusError } from "../../core/errors.js";
import { previewRun } from "../../core/fold.js";
import type { Identity } from "../../core/identity.js";
import { type Counts, type Ledger, type LedgerRow, MAX_LABEL_CHARS, quarterOf } from "../../core/ledger.js";
import type { Model } from "../../core/model.js";
import type { RunState, SessionState } from "../../core/state.js";
import type { Store } from "../../core/store.js";
import { sha256 } from "../../core/text.js";
import { type Usage, usageOf, usageSince, withCost } from "../../core/usage.js";

export type CalledModel = Pick<Model, "id" | "prices">;

export function accountOf({ tenant, user }: Identity): string {
  return sha256(`${tenant}\n${user}`).slice(0, 32);
}

/** `feature` is what needs it, for the message. */
export function ledgerOf({ ledger }: Store, feature: string): Ledger {
  if (ledger) return ledger;
  throw new TSManusError("invalid_config", `${feature} needs a store with a \`ledger\`, as each built-in store has.`);
}

/**
 * What an append adds to the ledger. `state` has folded its first `staged` entries, and none of the others. `called`
 * is the model that the run called last, for usage whose entry names no model and no cost.
 */
export function spendingIn(
  entries: readonly Entry[],
  staged: number,
  state: SessionState,
  called: CalledModel | undefined,
): LedgerRow[] | undefined {
  const { run } = state;
  let rows: LedgerRow[] | undefined;
  for (const [index, entry] of entries.entries()) {
    if (entry.runId !== run?.id) continue;
    let unnamed: Usage | undefined;
    if (entry.type === "model.replied") {
      rows = withRow(rows, run, entry.at, entry.model, entry.usage);
      unnamed = entry.wasted;
    } else if (entry.type === "context.compacted") {
      unnamed = entry.usage;
    } else if (entry.type === "run.finished" && entry.status !== "completed") {
      // The run's total holds its replies and its children's, which are in the ledger already.
      unnamed = usageSince((previewRun(state, entries.slice(staged, index)) ?? run).usage, entry.usage);
    }
    if (unnamed) rows = withUnnamed(rows, run, entry.at, unnamed, called);
  }
  return rows;
}

/** Adds usage that names no model, at the prices of the one that was `called`. */
export function withUnnamed(
  rows: LedgerRow[] | undefined,
  run: RunState,
  time: number,
  usage: Usage,
  called: CalledModel | undefined,
): LedgerRow[] | undefined {
  return withRow(rows, run, time, called?.id ?? "unknown", withCost(usage, called?.prices));
}

function withRow(
  rows: LedgerRow[] | undefined,
  { identity, agent }: RunState,
  time: number,
  model: string,
  usage: Usage,
): LedgerRow[] | undefined {
  const [input, output, cost] = [countOf(usage.input), countOf(usage.output), countOf(usage.cost)];
  if (input + output + cost === 0) return rows;
  const row: LedgerRow = {
    tenant: identity.tenant,
    at: quarterOf(time),
    account: accountOf(identity),
    agent: labelOf(agent),
    model: labelOf(model),
    user: identity.user,
    input,
    output,
    cached: countOf(usage.cached),
    cacheWritten: countOf(usage.cacheWritten),
    reasoning: countOf(usage.reasoning),
    cost,
    estimated: usage.estimated ? input + output : 0,
  };
  return rows ? [...rows, row] : [row];
}

/** A host's own model may report anything, and one NaN would spoil a tenant's sums for good. */
function countOf(count: unknown): number {
  return typeof count === "number" && count > 0 && count <= Number.MAX_SAFE_INTEGER ? count : 0;
}

function labelOf(name: string): string {
  return String(name)
    .slice(0, MAX_LABEL_CHARS)
    .replace(/[\p{Cc}\p{Cs}]/gu, "\ufffd");
}

/** So that ten times 0.1 reaches 1. */
export function roundCost(cost: number): number {
  return Number(cost.toPrecision(12));
}

export function usageIn({ cost, estimated, ...tokens }: Counts): Usage {
  return usageOf({ ...tokens, cost: roundCost(cost), estimated: estimated > 0 });
}
