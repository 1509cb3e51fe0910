import { markIntegers } from "../core/large-integers.js";

/** `undefined` where the text is not JSON. An integer beyond 2^53 becomes a marked string, so no digit is lost. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(markIntegers(text));
  } catch {
    return undefined;
  }
}
