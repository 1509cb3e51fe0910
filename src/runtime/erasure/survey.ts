import type { Entry } from "../../core/entries.js";
import type { DecisionRecord, ErasureTerms } from "../../core/erasure.js";
import { fold } from "../../core/fold.js";
import type { RunInfo } from "../../core/identity.js";
import { readEntries } from "../../core/paging.js";
import { runInfoOf } from "../../core/projection.js";
import type { RunState } from "../../core/state.js";
import type { ClaimChange, Erasure, SessionKey, Store } from "../../core/store.js";
import { DecisionReader } from "./decisions.js";

const ERASED_RESULT = "This operation was carried out earlier. Its result has since been erased.";

/** What a session's journal says about all that belongs to the session. */
export interface Contents extends Erasure {
  readonly runs: readonly RunInfo[];
  /** Each run once for every agent that has worked in it. */
  readonly work: readonly RunInfo[];
  /** The agents that had long-term memory in its runs. */
  readonly remembering: ReadonlySet<string>;
  readonly decisions: readonly DecisionRecord[];
  /** Present once its erasure has begun. */
  readonly terms?: ErasureTerms;
  /** The sessions of its runs' children. */
  readonly children: readonly Contents[];
}

export async function survey(store: Store, { tenant, sessionId }: SessionKey): Promise<Contents> {
  const runs: RunInfo[] = [];
  const work: RunInfo[] = [];
  const claims: ClaimChange[] = [];
  const [remembering, childIds] = [new Set<string>(), new Set<string>()];
  const reader = new DecisionReader(sessionId);
  let terms: ErasureTerms | undefined;
  let head = 0;
  for await (const entry of readEntries(store, { tenant, sessionId }, 0)) {
    head = entry.seq;
    reader.read(entry);
    if (entry.type === "run.started") {
      runs.push(runInfoOf(fold([entry]).run as RunState, sessionId));
      if (!entry.forkOf) work.push(runs.at(-1) as RunInfo);
      if (entry.memories) remembering.add(entry.agent);
      if (entry.key) claims.push({ key: entry.key });
    } else if (entry.type === "run.transferred") {
      work.push({ ...(runs.at(-1) as RunInfo), agent: entry.to });
      if (entry.remembers) remembering.add(entry.to);
    } else if (entry.type === "message.sent" && entry.key) claims.push({ key: entry.key });
    else if (entry.type === "child.started") childIds.add(entry.childSessionId);
    else if (entry.type === "tool.started") claims.push(...(await withoutResult(store, entry)));
    else if (entry.type === "session.erasing")
      terms = { memories: entry.memories, keepsDecisions: entry.keepsDecisions };
  }
  const children: Contents[] = [];
  for (const id of childIds) children.push(await survey(store, { tenant, sessionId: id }));
  return { tenant, sessionId, head, claims, runs, work, remembering, decisions: reader.decisions, terms, children };
}

/** The session and all below it, each after its children. */
export function withDescendants(contents: Contents): Contents[] {
  return [...contents.children.flatMap(withDescendants), contents];
}

/** A business key stays taken, as hashes, or an erased refund could be paid again. */
async function withoutResult(store: Store, { key, runId }: Entry & { readonly key?: string }): Promise<ClaimChange[]> {
  const claim = key && (await store.getClaim(key));
  if (!key || !claim || claim.runId !== runId || claim.output === undefined) return [];
  return [{ key, claim: { ...claim, output: ERASED_RESULT } }];
}
