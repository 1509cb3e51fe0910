import type { Append, AppendOutcome, Claim } from "../core/store.js";

/** Whether an append may go ahead, for stores that can read and write within one transaction. */
export function checkAppend(append: Append, head: number, claimOf: (key: string) => Claim | undefined): AppendOutcome {
  if (append.entries[0]?.seq !== head + 1) return "seq_conflict";
  for (const { key, heldBy } of append.claims ?? []) {
    if (heldBy === undefined) continue;
    const claim = claimOf(key);
    const holds = heldBy === null ? !claim : claim?.runId === heldBy && claim.output === undefined;
    if (!holds) return "claim_conflict";
  }
  return "stored";
}
