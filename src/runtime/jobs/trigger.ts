import { Cron } from "croner";
import { messageOf, TSManusError } from "../../core/errors.js";
import { checkId } from "../../core/ids.js";
import type { Schedule, Trigger } from "../../core/schedules.js";

type StoredTrigger = Pick<Schedule, "at" | "cron" | "timeZone" | "signal" | "nextAt">;

const MAX_CRON_CHARS = 256;
/** Any earlier time is far more likely to be seconds, or a duration, than meant. */
const EARLIEST_AT = Date.UTC(2001, 8, 9);
const LATEST_AT = Date.UTC(9999, 0, 1);

function invalid(message: string, cause?: unknown): TSManusError {
  return new TSManusError("invalid_input", message, { cause });
}

/** The trigger as it is stored, with its first time. */
export function checkTrigger({ at, cron, timeZone, signal }: Trigger, now: number): StoredTrigger {
  if ([at, cron, signal].filter((each) => each !== undefined).length !== 1)
    throw invalid("A schedule needs exactly one of at, cron and signal.");
  if (timeZone !== undefined && cron === undefined) throw invalid("timeZone is only for a schedule with cron.");
  if (signal !== undefined) return { signal: checkId("signal", signal) };
  if (cron === undefined) {
    const time = Math.ceil(Number(at));
    if (time >= EARLIEST_AT && time <= LATEST_AT) return { at: time, nextAt: time };
    throw invalid(`at must be a Date, or milliseconds since 1970, such as Date.now() + 60_000. It is ${String(at)}.`);
  }
  const zone = checkTimeZone(timeZone ?? "UTC");
  // The library would take text with a colon for a date.
  if (cron.length > MAX_CRON_CHARS || cron.includes(":")) throw invalid('cron must be a pattern such as "0 2 * * *".');
  let nextAt: number | undefined;
  try {
    nextAt = nextOccurrence(cron, zone, now);
  } catch (cause) {
    throw invalid(`cron ${JSON.stringify(cron)} cannot be read. ${messageOf(cause)}`, cause);
  }
  if (nextAt === undefined) throw invalid(`cron ${JSON.stringify(cron)} names no time that will come.`);
  return { cron, timeZone: zone, nextAt };
}

/** A daily time that a change of the clocks skips comes at the change, and one that it repeats comes once. */
export function nextOccurrence(cron: string, timezone: string | undefined, after: number): number | undefined {
  return new Cron(cron, { timezone, mode: "5-or-6-parts" }).nextRun(new Date(after))?.getTime();
}

function checkTimeZone(timeZone: string): string {
  try {
    new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions();
    return timeZone;
  } catch (cause) {
    throw invalid(`timeZone must be an IANA name, such as "Asia/Shanghai".`, cause);
  }
}
