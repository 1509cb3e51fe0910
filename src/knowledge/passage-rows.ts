import { setImmediate as yieldToLoop } from "node:timers/promises";
import { analyse } from "../memory/analysis.js";
import type { PassageRow } from "../stores/knowledge/backend.js";
import { tokenOf } from "../stores/knowledge/rows.js";
import { hexKeyOf } from "../stores/memories/rows.js";
import { unreadable } from "./read.js";
import type { Section } from "./sections.js";
import { split } from "./split.js";

const MAX_PASSAGES = 20_000;
/** Passages that are analysed in one turn of the event loop. */
const TURN = 8;
/** A page's lines may end in the middle of a Chinese word. */
const WRAPPED = /(?<=\p{sc=Han})\n(?=\p{sc=Han})/gu;

/** A passage is found by the words of its document's name and its heading too. */
export async function passageRows(
  partition: string,
  name: string,
  sections: readonly Section[],
): Promise<PassageRow[]> {
  const passages = sections.flatMap((section) => split(section.text).map((text) => ({ ...section, text })));
  if (passages.length > MAX_PASSAGES) throw unreadable(`it has more passages than the limit of ${MAX_PASSAGES}`);
  const title = name.replace(/\.[a-z]+$/i, "");
  const tokens = new Map<string, string>();
  const tokenFor = (term: string): string =>
    tokens.get(term) ?? (tokens.set(term, tokenOf(partition, term)).get(term) as string);
  const rows: PassageRow[] = [];
  for (const { page = null, heading = null, text } of passages) {
    const { terms } = analyse([title, heading, text.replace(WRAPPED, "")].join("\n"));
    const key = hexKeyOf(String(page), heading ?? "", text);
    rows.push({ key, page, heading, text, tokens: [...new Set(Array.from(terms, tokenFor))] });
    if (rows.length % TURN === 0) await yieldToLoop();
  }
  return rows;
}
