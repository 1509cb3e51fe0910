import { isRecord } from "../core/json.js";
import { markIntegers } from "../core/large-integers.js";

/** `undefined` where the text is not JSON. An integer beyond 2^53 becomes a marked string, so no digit is lost. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(markIntegers(text));
  } catch {
    return undefined;
  }
}

export type Fields = Record<string, unknown>;

/** Anything but an object has no fields. */
export function fieldsOf(value: unknown): Fields {
  return isRecord(value) ? value : {};
}

/** Anything but a number above 0 counts as 0. */
export function countOf(value: unknown): number {
  return typeof value === "number" && value > 0 ? value : 0;
}
