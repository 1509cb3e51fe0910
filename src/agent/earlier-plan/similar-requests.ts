import { isRecord, type Json } from "../../core/json.js";

const LEAST_LIKENESS = 0.75;
const MAX_VALUE_WORDS = 6;
/** Stands for a value in both requests, so that only their other words are compared. */
const BLANK = " _blank_ ";
const SEGMENTER = new Intl.Segmenter("zh", { granularity: "word" });

interface Word {
  readonly text: string;
  readonly from: number;
  readonly to: number;
}

function wordsOf(text: string): Word[] {
  const segments = [...SEGMENTER.segment(text)].filter(({ isWordLike }) => isWordLike);
  return segments.map(({ segment, index }) => ({
    text: segment.toLowerCase(),
    from: index,
    to: index + segment.length,
  }));
}

/** The share of words that two texts have in common, from 0 to 1. */
export function likeness(a: string, b: string): number {
  const [left, right] = [a, b].map((text) => new Set(wordsOf(text).map((word) => word.text))) as [
    Set<string>,
    Set<string>,
  ];
  return (2 * [...left].filter((word) => right.has(word)).length) / (left.size + right.size || 1);
}

/** The words of `request` that stand where `value` stood in `earlier`: between the same neighbours. Absent if that is in doubt. */
function counterpart(earlier: string, request: string, value: string): string | undefined {
  const [old, now] = [wordsOf(earlier), wordsOf(request)];
  const at = earlier.toLowerCase().indexOf(value.toLowerCase());
  const first = old.findIndex(({ from }) => from === at);
  const last = old.findIndex(({ to }) => to === at + value.length);
  if (first === -1 || last < first) return undefined;
  const [before, after] = [old[first - 1]?.text, old[last + 1]?.text];
  const found = now.flatMap((word, start) => {
    if (now[start - 1]?.text !== before) return [];
    const end = now.findIndex((_, index) => index >= start && now[index + 1]?.text === after);
    return end !== -1 && end - start < MAX_VALUE_WORDS ? request.slice(word.from, now[end]?.to) : [];
  });
  // An id is one piece with a digit in it, so "1043 please" is no id.
  const isId = (text: string): boolean => /^\S*\d\S*$/.test(text) && !/\p{Script=Han}/u.test(text);
  return found.length === 1 && isId(found[0] as string) === isId(value) ? found[0] : undefined;
}

/**
 * The inputs of an earlier request's calls, with the new request's values in place of its own. Absent unless the
 * requests are alike apart from those values, and each value came from the request or is a constant in `schemas`.
 */
export function carryOver(
  earlier: string,
  request: string,
  inputs: readonly Json[],
  schemas: string,
): Json[] | undefined {
  let [oldRest, newRest] = [earlier.toLowerCase(), request.toLowerCase()];
  let isComplete = true;
  function carry(value: Json): Json {
    if (Array.isArray(value)) return value.map(carry);
    if (isRecord(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, carry(item as Json)]));
    if (typeof value !== "string" && typeof value !== "number") return value;
    const found = counterpart(earlier, request, String(value));
    if (found === undefined) {
      const isInRequest = earlier.toLowerCase().includes(String(value).toLowerCase());
      const constant = JSON.stringify(value);
      isComplete &&=
        !isInRequest &&
        ["[", ",", '"default":', '"const":'].some((lead) =>
          [",", "]", "}"].some((end) => schemas.includes(lead + constant + end)),
        );
      return value;
    }
    oldRest = oldRest.replace(String(value).toLowerCase(), BLANK);
    newRest = newRest.replace(found.toLowerCase(), BLANK);
    isComplete &&= typeof value === "string" || Number.isFinite(Number(found));
    return typeof value === "number" ? Number(found) : found;
  }
  const carried = inputs.map(carry);
  return isComplete && likeness(oldRest, newRest) >= LEAST_LIKENESS ? carried : undefined;
}
