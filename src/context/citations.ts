import type { Citations } from "../core/result.js";
import { outputIdIn, passageSources, type Source, sourceOf } from "../core/sources.js";
import type { SessionKey, Store } from "../core/store.js";
import { findOutput } from "./read-output.js";

/** More distinct ids than this in one answer are not looked up, and count as forged. */
const MAX_CITED = 500;

export const CITATION_INSTRUCTIONS =
  "Each successful tool result begins with its source id in square brackets. In your final answer, put that id, " +
  "in its brackets, after each claim that rests on the result. Cite only ids that you were shown.";

/** Sorts the ids in an answer into this session's successful calls, the passages that they gave, and the rest. */
export async function checkCitations(store: Store, session: SessionKey, answer: string): Promise<Citations> {
  const sources: Source[] = [];
  const forged: string[] = [];
  for (const [count, id] of [...new Set(answer.match(/(?<=[[【(（]\^?\s?)src_\w+|\bsrc_\d\w*/g))].entries()) {
    const source = count < MAX_CITED ? await findSource(store, session, id) : undefined;
    if (source) sources.push(source);
    else forged.push(id);
  }
  return { sources, ...(forged.length > 0 && { forgedSources: forged }) };
}

async function findSource(store: Store, session: SessionKey, id: string): Promise<Source | undefined> {
  const output = await findOutput(store, session, outputIdIn(id));
  const offered = output ? [sourceOf(output), ...passageSources(output).map(({ source }) => source)] : [];
  return offered.find((source) => source?.id === id);
}

export function forgeryNote(forged: readonly string[]): string {
  return `[runtime] Your answer cites ${forged.slice(0, 20).join(", ")}, but no successful tool result has such an id. Give the answer again, citing only ids that you were shown, and leave out what they do not support.`;
}
