import { TSManusError } from "../../core/errors.js";
import { QUARTER_MS, quarterOf } from "../../core/ledger.js";
import { checkOptions, is, type Schema } from "../../core/options.js";
import type { UsageGroup, UsageQuery } from "../../core/spending.js";
import { type Calendar, calendarOf, TIME_ZONE } from "./calendar.js";

const ISO = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;
const LATEST = Date.UTC(9999, 0, 1);
const TIME_FORMS =
  'milliseconds since 1970, a Date, a date such as "2027-01-31", or a time with an offset, such as "2027-01-31T09:00:00+08:00"';

const QUERY: Schema = is.lazy(() => {
  const group = is.oneOf("user", "agent", "model", "day");
  return is.options<UsageQuery>({
    from: is.unchecked,
    to: is.unchecked,
    by: is.either(group, is.listOf(group, "a list of those")),
    timeZone: TIME_ZONE,
    user: is.text,
  });
});

export interface CheckedQuery {
  /** Each is the beginning of a quarter of an hour. */
  readonly bounds: { readonly from?: number; readonly to?: number };
  readonly by: readonly UsageGroup[];
  readonly calendar: Calendar;
}

export function checkQuery(query: UsageQuery): CheckedQuery {
  checkOptions("usage", query, QUERY, "invalid_input");
  const calendar = calendarOf(query.timeZone);
  const [from, to] = [timeOf("from", query.from, calendar), timeOf("to", query.to, calendar)];
  if (from !== undefined && to !== undefined && from > to) {
    throw new TSManusError("invalid_input", "from of usage must not be later than to.");
  }
  const bounds = {
    ...(from !== undefined && { from: quarterOf(from) }),
    ...(to !== undefined && { to: Math.ceil(to / QUARTER_MS) * QUARTER_MS }),
  };
  return { bounds, by: [...new Set([query.by ?? []].flat())], calendar };
}

function timeOf(bound: "from" | "to", given: unknown, calendar: Calendar): number | undefined {
  if (given === undefined) return undefined;
  let time = typeof given === "number" || given instanceof Date ? Number(given) : Number.NaN;
  const [text, date, timeOfDay] = (typeof given === "string" && ISO.exec(given)) || [];
  if (text && date && exists(date)) time = timeOfDay ? Date.parse(text) : calendar.day(date)[bound];
  // Ten digits are this century in seconds, and would give an empty report.
  const isSeconds = typeof given === "number" && given >= 1e9 && given < 1e10;
  if (!Number.isNaN(time) && !isSeconds) return Math.min(Math.max(time, 0), LATEST);
  const hint = isSeconds ? " It looks like seconds." : "";
  throw new TSManusError("invalid_input", `${bound} of usage must be ${TIME_FORMS}.${hint}`);
}

/** `Date` would take February 30 for a day in March. */
function exists(date: string): boolean {
  return new Date(date).toJSON()?.startsWith(date) ?? false;
}
