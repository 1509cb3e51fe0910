import type { Entry, ToolFinished } from "../core/entries.js";
import { readEntries } from "../core/paging.js";
import { outputId, READ_OUTPUT, seqOfOutput } from "../core/sources.js";
import type { SessionKey, Store } from "../core/store.js";
import { escapeRegExp, head, tail } from "../core/text.js";
import type { Tool, ToolContext } from "../core/tool.js";

const DEFAULT_PAGE_CHARS = 4_000;
const MAX_PAGE_CHARS = 9_000;
const MAX_MATCHES = 15;
const MATCH_MARGIN = 120;

type Output = Entry & ToolFinished;
type Query = { readonly id?: string; readonly search?: string; readonly offset?: number; readonly length?: number };

export async function findOutput(store: Store, session: SessionKey, id: string): Promise<Output | undefined> {
  const seq = seqOfOutput(id);
  const [entry] = seq === undefined ? [] : await store.read(session, seq - 1, 1);
  return entry?.type === "tool.finished" && outputId(entry) === id ? entry : undefined;
}

/** Lets the model read what clipping or compaction took out of its prompt. It reaches only its own session. */
export function readOutputTool(store: () => Store): Tool {
  return {
    name: READ_OUTPUT,
    description:
      "Read an earlier tool output that was clipped or shortened. Give `id` to page through one, `search` to find text in all of them, or both.",
    input: {
      type: "object",
      properties: {
        id: { type: "string" },
        search: { type: "string", maxLength: 200, description: "Plain text, in any letter case" },
        offset: { type: "integer", minimum: 0, description: "Characters to skip, or with `search`, matches to skip" },
        length: { type: "integer", minimum: 1 },
      },
    },
    effect: "read",
    async execute({ id, search, offset = 0, length = DEFAULT_PAGE_CHARS }: Query, ctx: ToolContext): Promise<string> {
      const output = id ? await findOutput(store(), ctx, id) : undefined;
      if (id && !output)
        return ctx.refuse(`There is no output with the id "${id}". Leave out the id, and give search.`);
      if (search) return searchIn(output ? [output] : readEntries(store(), ctx, 0), search, offset);
      return output ? pageOf(output, offset, Math.min(length, MAX_PAGE_CHARS)) : ctx.refuse("Give id, search or both.");
    },
  };
}

function pageOf({ output }: Output, offset: number, length: number): string {
  const from = head(output, offset).length;
  const page = head(output.slice(from), Math.max(length, 2));
  const end = from + page.length;
  return `[Characters ${from} to ${end} of ${output.length}.${end < output.length ? ` Go on with offset ${end}.` : ""}]\n${page}`;
}

async function searchIn(
  entries: Iterable<Entry> | AsyncIterable<Entry>,
  search: string,
  skip: number,
): Promise<string> {
  const pattern = new RegExp(escapeRegExp(search), "gi");
  const lines: string[] = [];
  let count = 0;
  for await (const entry of entries) {
    if (entry.type !== "tool.finished" || entry.tool === READ_OUTPUT) continue;
    for (const { index } of entry.output.matchAll(pattern)) {
      if (count++ < skip) continue;
      if (lines.length === MAX_MATCHES)
        return `${lines.join("\n")}\n[There are more. Go on with offset ${skip + MAX_MATCHES}.]`;
      const around =
        tail(entry.output.slice(0, index), MATCH_MARGIN) +
        head(entry.output.slice(index), search.length + MATCH_MARGIN);
      lines.push(`[${outputId(entry)}, ${entry.tool}, at ${index}] ${around}`);
    }
  }
  return lines.join("\n") || "No match.";
}
