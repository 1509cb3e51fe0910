import { randomUUID } from "node:crypto";

// `JSON.parse` rounds an integer beyond 2^53, such as a 64-bit id, and Node 20 gives no access to its source text.
// So such an integer passes through JSON code, other libraries' too, as a string with a mark that no input can guess.
const MARK = `integer-${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const MAY_HAVE_ONE = /(?<![.\d])\d{16}/;
const LARGE = /^-?[1-9]\d{15,99}$/;

/** Turns each large integer of JSON text into a marked string. The text may also be a whole number of its lines. */
export function markIntegers(json: string): string {
  if (!MAY_HAVE_ONE.test(json)) return json;
  let isInString = false;
  return json.replace(/\\.|"|-?\d[\d.eE+-]*(?:\s*:)?/g, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || !LARGE.test(token) || Number.isSafeInteger(Number(token)) ? token : `"${MARK}${token}"`;
  });
}

/** Turns each marked string of JSON text back into a number. */
export function unmarkIntegers(json: string): string {
  return json.replace(MARKED, "$1");
}

/** Leaves only the digits of each marked string, in any text. */
export function withoutMarks(text: string): string {
  return text.replaceAll(MARK, "");
}

/** `JSON.parse`, except that each large integer becomes a string of its digits. */
export function parseKeepingDigits(json: string): unknown {
  return JSON.parse(withoutMarks(markIntegers(json)));
}

/** For `JSON.stringify`: a BigInt becomes a marked string. */
export function bigIntToMark(_key: string, value: unknown): unknown {
  return typeof value === "bigint" ? MARK + value : value;
}

/** For `JSON.parse`: a marked string becomes a BigInt. */
export function markToBigInt(_key: string, value: unknown): unknown {
  return typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value;
}
