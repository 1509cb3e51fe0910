import { splitAttachments } from "../../core/attachments.js";
import type { Entry } from "../../core/entries.js";
import { textOf } from "../../core/messages.js";
import { pace } from "../../core/pace.js";
import { readEntries } from "../../core/paging.js";
import type { SessionKey } from "../../core/store.js";
import { escapeRegExp, head, tail } from "../../core/text.js";
import type { SessionMatch } from "../api.js";
import type { Engine } from "../engine.js";

const CHARS_BEFORE = 40;
const CHARS_AFTER = 120;
/** Markdown's marks of bold text and code, which a reader does not see and so does not type. */
const UNSEEN = "(?:\\*\\*|`)?";

/** Finds the text in any letter case, however it is spaced. It needs no word boundaries, which Chinese lacks. */
export function patternOf(search: string): RegExp {
  const parts = [...search.trim().replace(/\s+/g, " ")].map((each) => (each === " " ? "\\s+" : escapeRegExp(each)));
  // A mark that could match in two ways would make the time grow exponentially.
  return new RegExp(parts.join(/[*`]/.test(search) ? "" : UNSEEN), "iu");
}

/**
 * The first match in the latest turn that has one. It reads the journal, so nothing else holds the text, and nothing
 * else must be erased. It looks at redacted text, so that a search cannot confirm a guess at what is hidden.
 */
export async function findInSession(
  { store, events }: Pick<Engine, "store" | "events">,
  session: SessionKey,
  user: string | undefined,
  pattern: RegExp,
): Promise<SessionMatch | undefined> {
  const turns: { readonly runId: string; readonly isVisible: boolean; match?: SessionMatch }[] = [];
  for await (const entry of readEntries(store, session, 0)) {
    const { runId } = entry;
    if (entry.type === "run.started") {
      const replaced = entry.replaces ? turns.findLastIndex((turn) => turn.runId === entry.replaces) : -1;
      if (replaced !== -1) turns.length = replaced;
      turns.push({ runId, isVisible: user === undefined || user === entry.identity.user });
    }
    const turn = turns.at(-1);
    if (turn?.runId !== runId || !turn.isVisible) continue;
    for (const text of saidIn(entry)) turn.match ??= matchIn(events.redactor.text(text), pattern, runId);
    await pace();
  }
  return turns.findLast(({ match }) => match)?.match;
}

/** What people and the agent said to each other, without calls, results and reasoning. */
function saidIn(entry: Entry): string[] {
  switch (entry.type) {
    case "run.started":
      return [...(entry.history ?? []).map(({ text }) => text), textOf(entry.input)].flatMap(withFileNames);
    case "message.sent":
      return withFileNames(textOf(entry.input));
    case "model.replied":
      return [entry.message.text];
    case "request.opened":
      return entry.request.kind === "question" ? [entry.request.question] : [];
    case "request.answered":
      return "text" in entry.answer ? withFileNames(entry.answer.text) : [];
    case "run.finished":
      return entry.output === undefined ? [entry.text] : [entry.text, JSON.stringify(entry.output)];
    default:
      return [];
  }
}

function withFileNames(input: string): string[] {
  const { goal, attached } = splitAttachments(input);
  return [goal, ...attached];
}

function matchIn(whole: string, pattern: RegExp, runId: string): SessionMatch | undefined {
  const found = pattern.exec(whole);
  if (!found) return undefined;
  const before = tail(whole.slice(0, found.index), CHARS_BEFORE);
  return { runId, before, text: found[0], after: head(whole.slice(found.index + found[0].length), CHARS_AFTER) };
}
