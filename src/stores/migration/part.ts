import { TSManusError } from "../../core/errors.js";
import type { Store, StoreContents } from "../../core/store.js";
import type { StorePlace } from "../locate.js";

/** What a store holds. Later releases may add members. */
export interface StoreCounts {
  readonly sessions: number;
  readonly entries: number;
  readonly runs: number;
  /** Idempotency keys and business keys. */
  readonly claims: number;
  /** Schedules, kept signals, waits for a signal, and notices still to be delivered. */
  readonly jobs: number;
  /** Rows of the ledger. */
  readonly spending: number;
  /** Long-term memories. */
  readonly memories: number;
}

/** The source or the target. */
export interface Side {
  /** For messages. */
  readonly name: string;
  readonly store: Store;
  readonly contents: StoreContents;
  /** Absent where the host gave a store, not a path or URL. */
  readonly place: StorePlace | undefined;
}

/** Adds to one of the counts of the stage under way. */
export type Count = (what: keyof StoreCounts, more: number) => void;

/** One kind of thing that a store holds. All parts are checked, then all are copied, then all are verified. */
export interface Part {
  /** Throws `otherData` if the target has anything but what an earlier try copied. It writes nothing. */
  check(from: Side, to: Side, count: Count): Promise<void>;
  /** Goes on from whatever an interrupted try left. */
  copy(from: Side, to: Side, count: Count): Promise<void>;
  /** Reads both sides anew, and throws `difference` unless they hold the same. */
  verify(from: Side, to: Side, count: Count): Promise<void>;
}

export function otherData(to: Side, what: string): TSManusError {
  const advice = "Nothing was copied. Name an empty store: another file, schema or prefix";
  return new TSManusError("invalid_config", `${to.name} holds data that the source does not: ${what}. ${advice}.`);
}

export function difference(what: string): TSManusError {
  const advice = "Stop every process that uses either store, and migrate again";
  return new TSManusError("store_error", `The copy differs from the source in ${what}. ${advice}.`);
}

/** For values that a store returned, which keep the order of their keys. */
export function isSame(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

export async function* inGroups<Item>(items: AsyncIterable<Item>, size: number): AsyncGenerator<Item[]> {
  let group: Item[] = [];
  for await (const item of items) {
    if (group.push(item) < size) continue;
    yield group;
    group = [];
  }
  if (group.length > 0) yield group;
}

/** Unlike `Promise.all`, it leaves nothing running when it throws. */
export async function sideBySide<Item>(
  items: readonly Item[],
  work: (item: Item, index: number) => Promise<void>,
): Promise<void> {
  for (const done of await Promise.allSettled(items.map(work))) if (done.status === "rejected") throw done.reason;
}

export async function lengthOf(items: AsyncIterable<unknown>): Promise<number> {
  let length = 0;
  for await (const _ of items) length++;
  return length;
}
