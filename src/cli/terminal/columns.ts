import { eastAsianWidth } from "get-east-asian-width";

const EMOJI = /^\p{Emoji_Presentation}|\ufe0f/u;
const UNSPACED = /^[\p{Mark}\p{Default_Ignorable_Code_Point}]+$/u;
const ASCII = /^[ -~]*$/;
/** No line needs more code units than this for each column, so the rest of a huge one is never looked at. */
const UNITS_PER_COLUMN = 16;

let segmenter: Intl.Segmenter | undefined;

function graphemes(text: string): string[] {
  segmenter ??= new Intl.Segmenter();
  return Array.from(segmenter.segment(text), ({ segment }) => segment);
}

function cellsOf(grapheme: string): number {
  if (UNSPACED.test(grapheme)) return 0;
  return EMOJI.test(grapheme) ? 2 : eastAsianWidth(grapheme.codePointAt(0) as number);
}

/** The columns that one line of plain text takes. Chinese, Japanese, Korean and emoji take two each. */
export function widthOf(text: string): number {
  return ASCII.test(text) ? text.length : graphemes(text).reduce((sum, each) => sum + cellsOf(each), 0);
}

export function cutTo(text: string, columns: number): string {
  const start = text.slice(0, columns * UNITS_PER_COLUMN);
  if (start.length === text.length && widthOf(text) <= columns) return text;
  let kept = "";
  let room = columns - 3;
  for (const grapheme of graphemes(start)) {
    room -= cellsOf(grapheme);
    if (room < 0) break;
    kept += grapheme;
  }
  return `${kept}...`;
}

/** Lines with aligned cells. The last cell of each is cut to what is left of `columns`, but keeps at least 20. */
export function table(rows: readonly (readonly string[])[], columns: number): string[] {
  const widths = (rows[0] ?? []).map((_, index) => Math.max(...rows.map((row) => widthOf(row[index] ?? ""))));
  return rows.map((row) => {
    const start = row
      .slice(0, -1)
      .map((cell, index) => cell + " ".repeat((widths[index] ?? 0) - widthOf(cell) + 2))
      .join("");
    return (start + cutTo(row.at(-1) ?? "", Math.max(20, columns - widthOf(start)))).trimEnd();
  });
}
