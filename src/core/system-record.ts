import { readEntries } from "./paging.js";
import type { SessionState } from "./state.js";
import type { ClaimChange, SessionKey, Store } from "./store.js";
import { sha256 } from "./text.js";

/**
 * Names the system prompt of a reply. A text that a function gave may be about the user, so it is stored once in each
 * session that has it, and is erased with that. A fixed text is stored once in the store, as a claim under its hash.
 */
export interface RecordedSystem {
  readonly hash: string;
  readonly text?: string;
}

/** How many of its texts a session remembers having stored. */
const MAX_KNOWN = 32;

export function hashOfSystem(text: string): string {
  return sha256(`system\n${text}`);
}

export function takeSystem(state: SessionState, { hash, text }: RecordedSystem): void {
  state.system = hash;
  if (text !== undefined) state.storedSystems = [...(state.storedSystems ?? []), hash].slice(-MAX_KNOWN);
}

export function sharedSystem(hash: string, text: string): ClaimChange {
  return { key: hash, claim: { runId: "", inputHash: "", output: text } };
}

export async function readSystem(store: Store, session: SessionKey, hash: string): Promise<string | undefined> {
  const shared = await store.getClaim(hash);
  if (shared) return shared.output;
  for await (const entry of readEntries(store, session, 0)) {
    const system = entry.type === "model.replied" ? entry.system : undefined;
    if (system?.hash === hash && system.text !== undefined) return system.text;
  }
  return undefined;
}
