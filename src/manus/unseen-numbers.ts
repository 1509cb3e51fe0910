const NUMBER = /\d{1,3}(?:,\d{3}){1,6}(?:\.\d{1,20})?|\d{1,20}(?:\.\d{1,20})?(?:e[-+]?\d{1,3})?/gi;
/** A smaller whole number is often a count or a place in a list, which needs no code. */
const SMALLEST_WHOLE = 100;
const MAX_CHECKED = 50;

function sizeOf(spelling: string): number {
  return Number(spelling.replaceAll(",", ""));
}

/** The numbers in `answer` that no text in `seen` has. Signs do not count, and one may be rounded or a percentage. */
export function unseenNumbers(answer: string, seen: readonly string[]): string[] {
  const claimed = [...new Set(answer.match(NUMBER))]
    .filter((spelling) => spelling.includes(".") || sizeOf(spelling) >= SMALLEST_WHOLE)
    .slice(0, MAX_CHECKED);
  if (claimed.length === 0) return [];
  // A comma between digits may also separate two values, as in a row of a CSV file.
  const spellings = seen
    .flatMap((text) => [text, text.replaceAll(",", " ")])
    .flatMap((text) => text.match(NUMBER) ?? []);
  const known = [...new Set(spellings)].map(sizeOf);
  return claimed.filter((spelling) => {
    const size = sizeOf(spelling);
    const [, decimals = "", exponent = "0"] = /(?:\.(\d+))?(?:e(.+))?$/i.exec(spelling) ?? [];
    const lastDigit = 10 ** (Number(exponent) - decimals.length);
    return !known.some((each) => [each, each * 100].some((form) => Math.abs(form - size) <= lastDigit * 0.51));
  });
}
