import { DAY_MS, QUARTER_MS } from "../../core/ledger.js";
import { is, type Schema } from "../../core/options.js";
import type { Budget } from "../../core/spending.js";

/** Callers choose the zone, and a zone's name has many spellings. */
const MAX_ZONES = 100;

export interface Period {
  /** As "2027-01-31", or "2027-01" for a month. */
  readonly name: string;
  readonly from: number;
  /** When the next one begins. */
  readonly to: number;
}

/** The days and months of one time zone. */
export class Calendar {
  /** Absent for UTC, which saves loading the time zones. */
  readonly #format: Intl.DateTimeFormat | undefined;
  readonly #latest: Partial<Record<Budget["period"], Period>> = {};

  /** Throws if there is no such zone. */
  constructor(timeZone: string) {
    const fields = { year: "numeric", month: "2-digit", day: "2-digit" } as const;
    this.#format = timeZone === "UTC" ? undefined : new Intl.DateTimeFormat("en-US", { timeZone, ...fields });
  }

  periodAt(time: number, length: Budget["period"]): Period {
    const latest = this.#latest[length];
    if (latest && time >= latest.from && time < latest.to) return latest;
    const date = this.#dateAt(time);
    const period = length === "day" ? this.day(date) : this.#month(date.slice(0, 7));
    this.#latest[length] = period;
    return period;
  }

  day(name: string): Period {
    const midnight = Date.parse(name);
    return { name, from: this.#startOf(midnight), to: this.#startOf(midnight + DAY_MS) };
  }

  #month(name: string): Period {
    const first = new Date(`${name}-01`);
    const next = Date.UTC(first.getUTCFullYear(), first.getUTCMonth() + 1);
    return { name, from: this.#startOf(first.getTime()), to: this.#startOf(next) };
  }

  /** When the date that begins at `utcMidnight` in UTC begins here. It is searched for, since clocks may skip midnight. */
  #startOf(utcMidnight: number): number {
    let [before, within] = [utcMidnight - DAY_MS, utcMidnight + DAY_MS];
    while (within - before > QUARTER_MS) {
      const middle = before + Math.floor((within - before) / QUARTER_MS / 2) * QUARTER_MS;
      if (Date.parse(this.#dateAt(middle)) < utcMidnight) before = middle;
      else within = middle;
    }
    return within;
  }

  #dateAt(time: number): string {
    if (!this.#format) return new Date(time).toISOString().slice(0, -"T00:00:00.000Z".length);
    const parts = Object.fromEntries(this.#format.formatToParts(time).map(({ type, value }) => [type, value]));
    return `${parts.year}-${parts.month}-${parts.day}`;
  }
}

const calendars = new Map<string, Calendar>();

export function calendarOf(timeZone: string = "UTC"): Calendar {
  const known = calendars.get(timeZone);
  if (known) return known;
  const calendar = new Calendar(timeZone);
  if (calendars.size >= MAX_ZONES) calendars.clear();
  calendars.set(timeZone, calendar);
  return calendar;
}

export const TIME_ZONE: Schema = is.such('an IANA name, such as "Asia/Shanghai"', (name) => {
  try {
    return typeof name === "string" && calendarOf(name);
  } catch {
    return false;
  }
});
