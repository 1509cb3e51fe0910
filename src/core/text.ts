import { hash } from "node:crypto";

function splitsPair(text: string, index: number): boolean {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff;
}

/** At most `chars` characters from the start, never half of a surrogate pair: providers refuse those. */
export function head(text: string, chars: number): string {
  return text.slice(0, splitsPair(text, chars) ? chars - 1 : chars);
}

export function tail(text: string, chars: number): string {
  const from = Math.max(0, text.length - chars);
  return text.slice(splitsPair(text, from) ? from + 1 : from);
}

/** The head and the tail around a notice, in `chars` characters together where the notice leaves room. */
export function clip(text: string, chars: number, hint: string = ""): string {
  if (text.length <= chars) return text;
  const notice = `\n[... clipped: the whole has ${text.length} characters${hint} ...]\n`;
  const room = Math.max(0, chars - notice.length);
  return head(text, Math.ceil(room / 2)) + notice + tail(text, Math.floor(room / 2));
}

export function sha256(text: string): string {
  return hash("sha256", text);
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
