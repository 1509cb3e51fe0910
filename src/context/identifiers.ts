import { pace } from "../core/pace.js";
import type { Identifier } from "../core/state.js";
import { estimateText } from "./tokens.js";

const MAX_VALUE_CHARS = 200;
const LABEL_REACH = 40;

/** A run of the characters that ids, addresses and paths are made of. */
const CANDIDATE = /(?:[\w/]|#(?=[\w/]))(?:[\w@.:/#?=&%+~-]*[\w/])?/g;
// These three look behind from the end of a text, and so are tried at one place only.
const LABEL = /(?<=([\p{L}_][\p{L}\d_-]*)["'\s]*(?:(?:\bis|是|为)["'\s]*)?(?:[:=：[]["'\s[]*)?)/uy;
const ASSIGNS = /(?<=[:=：]["'\s[]*)/y;
const STATES = /(?<=(?:\bis|是|为)["'\s]*)/y;
const NAMES_AN_ID =
  /(?:^|[_-])(?:id|no|key|code|ref|token|number|sku|pin)s?$|[a-z](?:Id|ID|No|Key|Code)s?$|^ID$|[号码]$/;
/** Things that prose names by a bare number, as in "order 1042". */
const NUMBERED =
  /^(?:order|ticket|invoice|booking|reservation|case|issue|account|receipt|shipment|flight|room|seat)$|(?:订单|工单|发票|房间)$/i;
/** "The code is wrong" names no code. Only after "id" can a lower-case word be one. */
const ORDINARY_WORD = /^(?:an?|the|not|now|still|null|valid|wrong|empty|unknown|(?:in|un)\w+|\w+(?:ed|ing))$/;
const DATE_OR_MEASURE = /^(?:\d{4}-\d\d-\d\d(?:T[\d:.+Z-]*)?|\d\d?:\d\d[\d:.+]*|\d+\.\d+|\d+(?:[a-z]{1,3}|%))$/;

/** One turn's results can have a million candidates, and other runs must go on meanwhile. */
async function eachPaced<Item>(items: Iterable<Item>, visit: (item: Item) => unknown): Promise<void> {
  let count = 0;
  for (const item of items) {
    if (count++ % 1_000 === 0) await pace();
    visit(item);
  }
}

function atEnd(pattern: RegExp, text: string): RegExpExecArray | null {
  pattern.lastIndex = text.length;
  return pattern.exec(text);
}

function isIdentifier(value: string, label: string, before: string): boolean {
  if (value.length > MAX_VALUE_CHARS || value.startsWith("src_")) return false;
  if (NUMBERED.test(label) && /^#?\d+$/.test(value)) return true;
  if (NAMES_AN_ID.test(label)) {
    if (atEnd(ASSIGNS, before)) return true;
    const isWord = /^[A-Z]?[a-z]+$/.test(value) && (!/id$/i.test(label) || ORDINARY_WORD.test(value));
    if (atEnd(STATES, before) && !isWord) return true;
  }
  if (value.length < 4 || DATE_OR_MEASURE.test(value)) return false;
  if (/^\d+$/.test(value)) return value.length >= 5 || NAMES_AN_ID.test(label);
  return /\d|@.+\.|:\/\/|\w\.[a-z]{2,4}$|^[A-Z]+[-_][A-Z_-]+$|^[A-Z]{6}$/.test(value);
}

/** Whatever in a tool's output looks like a name for something: an id, a code, an address, a file. */
export async function findIdentifiers(text: string): Promise<Identifier[]> {
  const found: Identifier[] = [];
  await eachPaced(text.matchAll(CANDIDATE), ({ 0: candidate, index }) => {
    // `id=7` and `id:7` are a label and a value, where `https://…` is one value.
    const value = candidate.replace(/^[A-Za-z_][\w-]*[=:](?!\/)/, "");
    const at = index + candidate.length - value.length;
    const before = text.slice(Math.max(0, at - LABEL_REACH), at);
    if (!/[\d@.A-Z]/.test(value) && !atEnd(ASSIGNS, before) && !atEnd(STATES, before)) return;
    const label = atEnd(LABEL, before)?.[1] ?? "";
    if (isIdentifier(value, label, before)) found.push({ value, label });
  });
  return found;
}

export function describeIdentifier({ label, value }: Identifier): string {
  return label ? `${label}: ${value}` : value;
}

/** Ids of one kind have one label, prefix and rough length. */
function kindOf({ label, value }: Identifier): string {
  const prefix = /^[#A-Za-z]+(?=[-_:/])/.exec(value)?.[0] ?? "";
  return `${label} ${prefix} ${Math.round(Math.log2(value.length))}`;
}

/**
 * The identifiers that fit into `tokens`, in the order seen. A long listing cannot crowd out a lone order number:
 * the kinds take turns, and within a kind the first and last seen come first. Those that the model used are a kind of their own.
 */
export async function selectIdentifiers(
  seen: readonly Identifier[],
  modelText: string,
  tokens: number,
): Promise<Identifier[]> {
  const mentioned = new Set<string>();
  await eachPaced(modelText.matchAll(CANDIDATE), ([value]) => mentioned.add(value));
  const unique = new Map<string, Identifier>();
  const kinds = new Map<string, Identifier[]>();
  await eachPaced(seen, (found) => {
    if (unique.has(found.value)) return;
    const identifier: Identifier = mentioned.has(found.value) ? { ...found, used: true } : found;
    unique.set(identifier.value, identifier);
    const kind = `${identifier.used ?? ""} ${kindOf(identifier)}`;
    const members = kinds.get(kind) ?? [];
    members.push(identifier);
    kinds.set(kind, members);
  });
  // The earliest have been kept longest and cannot come back, so they go three to one before the latest.
  const ranks: Identifier[][] = [];
  await eachPaced(kinds.values(), (members) => {
    for (const [index, identifier] of members.entries()) {
      const rank = Math.min(index, 3 * (members.length - 1 - index));
      // Each costs a token or more, so no later one can fit.
      if (rank > 3 * tokens) continue;
      ranks[rank] ??= [];
      ranks[rank].push(identifier);
    }
  });
  const kept = new Set<Identifier>();
  let left = tokens;
  for (const identifier of ranks.flat()) {
    left -= estimateText(describeIdentifier(identifier)) + 1;
    if (left < 0) break;
    kept.add(identifier);
  }
  return [...unique.values()].filter((identifier) => kept.has(identifier));
}
