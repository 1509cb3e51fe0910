export interface Question {
  readonly pattern: RegExp;
  /** Names, or one text whose lines are searched. */
  readonly subject: readonly string[] | string;
  readonly limit: number;
}

export interface Match {
  /** The place of the name or line, from 0. */
  readonly index: number;
  /** A long line is cut to the part around the match. */
  readonly excerpt: string;
}

/** Runs in a thread of its own, since a pattern can take any time. */
export function findMatches({ pattern, subject, limit }: Question): Match[] {
  const EXCERPT_CHARS = 240;
  // A Mac spells é as two characters, and a model as one.
  const lines =
    typeof subject === "string" ? subject.normalize().split(/\r\n?|\n/) : subject.map((name) => name.normalize());
  if (lines.at(-1) === "") lines.pop();
  const matches: Match[] = [];
  for (const [index, line] of lines.entries()) {
    const at = line.search(pattern);
    if (at < 0) continue;
    const from = Math.max(0, Math.min(at - EXCERPT_CHARS / 4, line.length - EXCERPT_CHARS));
    const to = from + EXCERPT_CHARS;
    const part = line.slice(from, to).replace(/\p{Cs}/gu, "");
    const excerpt = `${from > 0 ? "…" : ""}${part}${to < line.length ? "…" : ""}`;
    if (matches.push({ index, excerpt }) === limit) break;
  }
  return matches;
}
