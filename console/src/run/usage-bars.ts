import type { UsageRow } from "../../../src/core/spending.js";
import { addUsage, NO_USAGE, type Usage } from "../../../src/core/usage.js";

const DAY_MS = 86_400_000;
const MAX_DAYS = 92;

/** The usage of each day from `from` to `to`, with the idle ones. A long range is by month, as "2027-01". */
export function barsOf(rows: readonly UsageRow[], from: string, to: string): Map<string, Usage> {
  const [first, last] = [Date.parse(from), Date.parse(to)];
  const length = (last - first < MAX_DAYS * DAY_MS ? "2027-01-31" : "2027-01").length;
  const bars = new Map<string, Usage>();
  for (let at = first; at <= last; at += DAY_MS) bars.set(new Date(at).toISOString().slice(0, length), NO_USAGE);
  for (const row of rows) {
    const name = (row.day ?? "").slice(0, length);
    bars.set(name, addUsage(bars.get(name) ?? NO_USAGE, row));
  }
  return bars;
}

/** A round number to end an axis with, whose half is round too. */
export function axisEnd(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(most || 1));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((times) => times * unit >= most) ?? 10);
}
