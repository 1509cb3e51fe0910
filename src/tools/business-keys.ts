import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../core/clock.js";
import type { ToolStarted } from "../core/entries.js";
import type { ToolOutcome } from "../core/extension.js";
import { canonicalJson, type Json } from "../core/json.js";
import { type CallState, isUnfinished } from "../core/state.js";
import { type Claim, type ClaimChange, isExecuting, type Store, type StoredRun } from "../core/store.js";
import { sha256 } from "../core/text.js";
import { type AuthorisedCall, idempotencyKeyOf, WAITING } from "./execution.js";
import type { CallHost } from "./host.js";
import { outputFor } from "./results.js";

const FIRST_POLL_MS = 5;
const LONGEST_POLL_MS = 250;
/** Past this a duplicate parks its run, and is woken when the first call is settled. */
const LONGEST_WAIT_MS = 45_000;

const DONE_FOR_ANOTHER =
  "This operation has already been done, at another user's request, so it was not done again. Its result is theirs.";

type Duplicate = Pick<AuthorisedCall, "host" | "call" | "tool" | "input" | "inputText" | "effect" | "record">;

export function businessKeyOf({ host, tool, input, effect }: Omit<Duplicate, "record">): string | undefined {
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
  return !isExecuting(holder) && hasEndedAbove(store, holder);
}

async function hasEndedAbove(store: Store, { summary: { parentRunId } }: StoredRun): Promise<boolean> {
  if (parentRunId === undefined) return false;
  const parent = await store.getRun(parentRunId);
  return !parent || !isUnfinished(parent.summary.status) || hasEndedAbove(store, parent);
}

/** What stands in for a result that belongs to another user. A workflow's step gets no value. */
export function resultForAnother({ isStep }: CallState): string | undefined {
  return isStep ? undefined : DONE_FOR_ANOTHER;
}

/** The call has taken over another user's call of unknown outcome. Whatever it finds out may be that user's result. */
export async function adoptsAnothers({ store, info }: CallHost, { adopts }: ToolStarted): Promise<boolean> {
  if (adopts === undefined) return false;
  // An idempotency key is a run's id, a step and a position.
  const first = await store.getRun(adopts.split(".").slice(0, -2).join("."));
  return first?.summary.user !== info.user;
}

/**
 * Stores the intent and claims the key in one write. Where another call holds the key, it resolves to what
 * this call comes to instead, after waiting for that call if it is under way.
 */
export function claimKey(
  authorised: AuthorisedCall,
  started: ToolStarted,
  key: string,
): Promise<ToolOutcome | undefined> {
  return deferToHolder(authorised, key, (inputHash) => tryClaim(authorised, started, key, inputHash));
}

/** What a call comes to if another holds its key, in which case there is nothing to approve. It claims nothing. */
export async function duplicateOutcome(duplicate: Duplicate): Promise<ToolOutcome | undefined> {
  const key = businessKeyOf(duplicate);
  if (key === undefined) return undefined;
  return deferToHolder(duplicate, key, (inputHash) => holderOf(duplicate.host.store, key, inputHash));
}

/** As `duplicateOutcome`, without waiting. A key that cannot be made counts too, since that call will not run. */
export async function isDuplicate(duplicate: Omit<Duplicate, "record">): Promise<boolean> {
  let key: string | undefined;
  try {
    key = businessKeyOf(duplicate);
  } catch {
    return true;
  }
  return key !== undefined && (await holderOf(duplicate.host.store, key, hashOf(duplicate))) !== undefined;
}

function hashOf({ inputText }: Pick<Duplicate, "inputText">): string {
  return sha256(canonicalJson(JSON.parse(inputText) as Json));
}

/** The key's claim, unless a call with this input would take it over. */
async function holderOf(store: Store, key: string, inputHash: string): Promise<Claim | undefined> {
  const held = await store.getClaim(key);
  const mayAdopt = held && held.output === undefined && held.inputHash === inputHash;
  return mayAdopt && (await isAbandoned(store, held)) ? undefined : held;
}

/** Resolves to nothing once `look` finds no other call's claim. */
async function deferToHolder(
  duplicate: Duplicate,
  key: string,
  look: (inputHash: string) => Promise<Claim | undefined>,
): Promise<ToolOutcome | undefined> {
  const { host, call, record } = duplicate;
  const inputHash = hashOf(duplicate);
  const deadline = systemClock.monotonic() + LONGEST_WAIT_MS;
  for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(pollMs * 2, LONGEST_POLL_MS)) {
    const held = await look(inputHash);
    if (!held) return undefined;
    if (held.inputHash !== inputHash) {
      const output = "Not run. Conflict: the same business operation was already requested with other arguments.";
      return { status: "refused", output };
    }
    const holder = await host.store.getRun(held.runId);
    if (held.output !== undefined) {
      record.unresolved = false;
      record.via = "business_key";
      // An erased run's claim holds no result.
      if (!holder || holder.summary.user === host.info.user) return { status: "ok", output: held.output };
      return { status: "ok", output: outputFor(call, resultForAnother(call)) };
    }
    if (holder?.summary.status === "waiting" || systemClock.monotonic() > deadline) {
      record.blockedOn = key;
      return WAITING;
    }
    await sleep(pollMs);
    host.checkMayStart();
  }
}

/** Resolves to the other call's claim, or to nothing once the key is this call's. */
async function tryClaim(
  authorised: AuthorisedCall,
  started: ToolStarted,
  key: string,
  inputHash: string,
): Promise<Claim | undefined> {
  const { host, call } = authorised;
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
