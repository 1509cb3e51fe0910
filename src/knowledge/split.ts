/** In UTF-8, which makes it about 300 tokens in any language: 1,200 Latin characters, or 400 Chinese ones. */
export const MAX_PASSAGE_BYTES = 1_200;

/** Where a passage may end, the best first: after a paragraph, a sentence, a line, a clause, a word. */
const BREAKS: readonly RegExp[] = [
  /\n[ \t]*\n/g,
  /[.!?]["')”]?\s|[。！？]["”」）]?/g,
  /\n/g,
  /[,;]\s|[，；、]/g,
  /\s/g,
];

const encoder = new TextEncoder();
const room = new Uint8Array(MAX_PASSAGE_BYTES);

/** Cuts a text into passages. They hold all of it, in order, but for the white space between them. */
export function split(text: string): string[] {
  const passages: string[] = [];
  for (let rest = text.trim(); rest; ) {
    // It stops before a character that does not fit whole.
    const { read: fitting } = encoder.encodeInto(rest.slice(0, MAX_PASSAGE_BYTES + 1), room);
    const end = fitting === rest.length ? fitting : lastBreak(rest.slice(0, fitting));
    passages.push(rest.slice(0, end).trimEnd());
    rest = rest.slice(end).trimStart();
  }
  return passages;
}

/** A break in the first third would leave too short a passage. */
function lastBreak(text: string): number {
  for (const pattern of BREAKS) {
    const last = [...text.matchAll(pattern)].at(-1);
    if (last && last.index >= text.length / 3) return last.index + last[0].length;
  }
  return text.length;
}
