import { setTimeout as sleep } from "node:timers/promises";
import { clock } from "../core/clock.js";
import type { ToolStarted } from "../core/entries.js";
import type { ToolOutcome } from "../core/extension.js";
import { canonicalJson } from "../core/json.js";
import { isUnfinished } from "../core/state.js";
import { type Claim, type ClaimChange, isDriven, type Store, type StoredRun } from "../core/store.js";
import { sha256 } from "../core/text.js";
import { type Execution, idempotencyKeyOf, WAITING } from "./execution.js";

const FIRST_POLL_MS = 5;
const LONGEST_POLL_MS = 250;
/** Past this a duplicate parks its run, and is woken when the first call is settled. */
const LONGEST_WAIT_MS = 45_000;

export function businessKeyOf({ host, tool, input, effect }: Execution): string | undefined {
  const key = effect === "read" ? undefined : tool.businessKey?.(input as never);
  if (key === undefined) return undefined;
  if (typeof key !== "string" || !key) throw new TypeError("its business key must be a string that is not empty");
  return sha256(JSON.stringify(["call", host.info.tenant, tool.name, key]));
}

/** A claim with no result, whose run or an ancestor of it has ended: nobody is going to settle it. */
export async function isAbandoned(store: Store, claim: Pick<Claim, "runId">): Promise<boolean> {
  const holder = await store.getRun(claim.runId);
  if (!holder || !isUnfinished(holder.summary.status)) return true;
  // A child on another worker finishes its step after an ancestor has failed.
  return !isDriven(holder) && hasEndedAbove(store, holder);
}

async function hasEndedAbove(store: Store, { summary: { parentRunId } }: StoredRun): Promise<boolean> {
  if (parentRunId === undefined) return false;
  const parent = await store.getRun(parentRunId);
  return !parent || !isUnfinished(parent.summary.status) || hasEndedAbove(store, parent);
}

/**
 * Stores the intent and claims the key in one write. Where another call holds the key, it resolves to what
 * this call comes to instead, after waiting for that call if it is under way.
 */
export async function claimKey(
  execution: Execution,
  started: ToolStarted,
  key: string,
): Promise<ToolOutcome | undefined> {
  const { host, facts } = execution;
  const inputHash = sha256(canonicalJson(started.input));
  const deadline = clock.monotonic() + LONGEST_WAIT_MS;
  for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(pollMs * 2, LONGEST_POLL_MS)) {
    const held = await tryClaim(execution, started, key, inputHash);
    if (!held) return undefined;
    if (held.inputHash !== inputHash) {
      const output = "Not run. Conflict: the same business operation was already requested with other arguments.";
      return { status: "refused", output };
    }
    if (held.output !== undefined) {
      facts.unresolved = false;
      facts.via = "business_key";
      return { status: "ok", output: held.output };
    }
    const holder = await host.store.getRun(held.runId);
    if (holder?.summary.status === "waiting" || clock.monotonic() > deadline) {
      facts.blockedOn = key;
      return WAITING;
    }
    await sleep(pollMs);
    host.checkMayStart();
  }
}

/** Resolves to the other call's claim, or to nothing once the key is this call's. */
async function tryClaim(
  execution: Execution,
  started: ToolStarted,
  key: string,
  inputHash: string,
): Promise<Claim | undefined> {
  const { host, call } = execution;
  const { runId } = host.info;
  const idempotencyKey = idempotencyKeyOf(runId, call);
  let other: Claim | undefined;
  await host.commit(async () => {
    other = undefined;
    const held = await host.store.getClaim(key);
    if (!held) {
      return {
        entries: [started],
        flush: true,
        claims: [{ key, heldBy: null, claim: { runId, inputHash, idempotencyKey } }],
      };
    }
    if (held.output === undefined && held.inputHash === inputHash) {
      if (held.runId === runId && held.idempotencyKey === idempotencyKey) return { entries: [started], flush: true };
      if (await isAbandoned(host.store, held)) {
        const claims = [{ key, heldBy: held.runId, claim: { ...held, runId } }];
        return { entries: [{ ...started, adopts: held.idempotencyKey }], flush: true, claims };
      }
    }
    other = held;
    return undefined;
  });
  return other;
}

/** Keeps the result under the call's key if it happened (`output`), and frees the key if it did not. */
export async function settleClaim(
  store: Store,
  runId: string,
  started: ToolStarted,
  output: string | undefined,
): Promise<ClaimChange[]> {
  const { key } = started;
  if (key === undefined) return [];
  const idempotencyKey = started.adopts ?? `${runId}.${started.callId}`;
  const held = await store.getClaim(key);
  if (held && (held.output !== undefined || held.idempotencyKey !== idempotencyKey)) return [];
  if (output === undefined) return held?.runId === runId ? [{ key, heldBy: runId }] : [];
  const claim = { runId, inputHash: sha256(canonicalJson(started.input)), idempotencyKey, output };
  return [{ key, heldBy: held?.runId ?? null, claim }];
}
