import { TSManusError } from "../core/errors.js";
import type { UsageQuery } from "../core/spending.js";
import { type Calendar, calendarOf } from "./spending/calendar.js";

type Bound = "from" | "to";

const ISO = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;
const LATEST = Date.UTC(9999, 0, 1);
const TIME_FORMS =
  'milliseconds since 1970, a Date, a date such as "2027-01-31", or a time with an offset, such as "2027-01-31T09:00:00+08:00"';

/** A query's bounds in milliseconds. `timeZone` must have been checked. An error begins with the name of its bound. */
export function readTimeRange(
  method: string,
  query: Pick<UsageQuery, Bound | "timeZone">,
): Partial<Record<Bound, number>> {
  const calendar = calendarOf(query.timeZone);
  const [from, to] = [timeOf(method, "from", query.from, calendar), timeOf(method, "to", query.to, calendar)];
  if (from !== undefined && to !== undefined && from > to)
    throw new TSManusError("invalid_input", `from of ${method} must not be later than to.`);
  return { from, to };
}

function timeOf(method: string, bound: Bound, given: unknown, calendar: Calendar): number | undefined {
  if (given === undefined) return undefined;
  let time = typeof given === "number" || given instanceof Date ? Number(given) : Number.NaN;
  const [text, date, timeOfDay] = (typeof given === "string" && ISO.exec(given)) || [];
  if (text && date && exists(date)) time = timeOfDay ? Date.parse(text) : calendar.day(date)[bound];
  // Ten digits are this century in seconds, and would match nothing.
  const isSeconds = typeof given === "number" && given >= 1e9 && given < 1e10;
  if (!Number.isNaN(time) && !isSeconds) return Math.min(Math.max(time, 0), LATEST);
  const hint = isSeconds ? " It looks like seconds." : "";
  throw new TSManusError("invalid_input", `${bound} of ${method} must be ${TIME_FORMS}.${hint}`);
}

/** `Date` would take February 30 for a day in March. */
function exists(date: string): boolean {
  return new Date(date).toJSON()?.startsWith(date) ?? false;
}
