import { TSManusError } from "../../core/errors.js";
import { countLines, lineAt, startOfLine, toLf } from "./lines.js";

const MAX_LISTED_MATCHES = 10;
const BOM = "\ufeff";

export interface Edit {
  /** The whole file. What the edit did not touch is unchanged, the BOM and each line end included. */
  readonly content: string;
  /** The lines that hold the new text. */
  readonly firstLine: number;
  readonly lastLine: number;
}

/** A file's text as the model sees it. */
export function plainText(content: string): string {
  return toLf(content.startsWith(BOM) ? content.slice(1) : content);
}

export function replaceUnique(content: string, oldText: string, newText: string): Edit {
  const [text, wanted, replacement] = [plainText(content), toLf(oldText), toLf(newText)];
  const at = findUnique(text, wanted);
  if (wanted === replacement) {
    throw new TSManusError("invalid_input", "old_str and new_str are the same, so there is nothing to change.");
  }
  // Lines quoted only for context keep their own ends, which may differ from their neighbours'.
  const shorter = Math.min(wanted.length, replacement.length);
  let head = 0;
  while (head < shorter && wanted[head] === replacement[head]) head++;
  let tail = 0;
  while (head + tail < shorter && wanted.at(-1 - tail) === replacement.at(-1 - tail)) tail++;
  const inserted = replacement.slice(head, replacement.length - tail);
  const firstLine = lineAt(text, at);
  return {
    content: splice(content, at + head, at + wanted.length - tail, inserted),
    firstLine,
    lastLine: firstLine + Math.max(countLines(replacement) - 1, 0),
  };
}

/** Inserts whole lines. A file that had no final line end gets one only if the new text has it. */
export function insertAfter(content: string, line: number, newText: string): Edit {
  const text = plainText(content);
  const total = countLines(text);
  if (line > total) {
    const advice = `Use 0 for the top and ${total} for the end.`;
    throw new TSManusError("invalid_input", `insert_line ${line} is past the end of the file. ${advice}`);
  }
  const lines = toLf(newText);
  const ended = lines.endsWith("\n") ? lines : `${lines}\n`;
  const at = startOfLine(text, line + 1);
  const afterOpenLine = line > 0 && text[at - 1] !== "\n";
  return {
    content: splice(content, at, at, afterOpenLine ? `\n${lines || "\n"}` : ended),
    firstLine: line + 1,
    lastLine: line + countLines(ended),
  };
}

/** New text for a whole file, with the BOM and the line ends of its old content. */
export function rewrite(content: string, newText: string): string {
  const bom = content.startsWith(BOM) && !newText.startsWith(BOM) ? BOM : "";
  return bom + (/[\r\n]/.test(content) ? toLf(newText).replaceAll("\n", lineEndNear(content, 0)) : newText);
}

function findUnique(text: string, wanted: string): number {
  const matches: number[] = [];
  // One step at a time, since "aa" is in "aaa" twice.
  for (let at = text.indexOf(wanted); at !== -1; at = text.indexOf(wanted, at + 1)) {
    if (matches.push(at) > MAX_LISTED_MATCHES) break;
  }
  const [first, second] = matches;
  if (first === undefined) throw new TSManusError("invalid_input", `old_str is not in the file. ${hint(text, wanted)}`);
  if (second === undefined) return first;
  const lines = [...new Set(matches.slice(0, MAX_LISTED_MATCHES).map((at) => lineAt(text, at)))].join(", ");
  const count = matches.length > MAX_LISTED_MATCHES ? `more than ${MAX_LISTED_MATCHES}` : matches.length;
  const advice = "Add the text around the one that you mean, so that it matches once.";
  throw new TSManusError("invalid_input", `old_str occurs ${count} times (line ${lines}). ${advice}`);
}

function hint(text: string, wanted: string): string {
  if (!text) return "It is empty. To fill it, use create with the whole text in file_text.";
  if (/^ *\d+\t/.test(wanted)) return "Leave out the line numbers that view shows: they are not part of the file.";
  const squeeze = (spaced: string): string => spaced.replace(/[^\S\n]+/g, "");
  const [loose, looseWanted] = [squeeze(text), squeeze(wanted).trim()];
  const at = looseWanted ? loose.indexOf(looseWanted) : -1;
  if (at === -1) return "View the file, and copy the text exactly.";
  return `Line ${lineAt(loose, at)} has it with other spaces or tabs. View it, and copy the text exactly.`;
}

/** `from` and `to` are offsets in the plain text. */
function splice(content: string, from: number, to: number, inserted: string): string {
  const start = advance(content, content.startsWith(BOM) ? 1 : 0, from);
  const end = advance(content, start, to - from);
  return content.slice(0, start) + inserted.replaceAll("\n", lineEndNear(content, start)) + content.slice(end);
}

function advance(content: string, start: number, characters: number): number {
  let at = start;
  for (let left = characters; left > 0; left--) at += content[at] === "\r" && content[at + 1] === "\n" ? 2 : 1;
  return at;
}

/** A lone CR sets the style only in a file that has no LF, since elsewhere it is mostly stray. */
function lineEndNear(content: string, offset: number): string {
  const next = content.indexOf("\n", offset);
  const at = next === -1 ? content.lastIndexOf("\n") : next;
  if (at === -1) return content.includes("\r") ? "\r" : "\n";
  return content[at - 1] === "\r" ? "\r\n" : "\n";
}
