import { z } from "zod";
import { hasCode } from "../core/errors.js";
import { HttpError } from "./errors.js";
import { Id } from "./schemas.js";

const TIME = "Milliseconds since 1970, a date such as 2027-01-31, or a time with an offset";

/** An offset's plus sign that was not percent-encoded arrives as a space. The runtime checks the rest. */
const Time = z
  .string()
  .transform((text) => (/^\d+(\.\d+)?$/.test(text) ? Number(text) : text.replace(/ (?=\d\d:\d\d$)/, "+")))
  .optional();

/** The query fields of every route that takes a range of time. */
export const TIME_RANGE = {
  from: Time.describe(TIME),
  to: Time.describe(`${TIME}. A date is included whole`),
  timeZone: Id.optional().describe("The IANA zone of days and dates. Defaults to UTC"),
};

/** Gives the runtime's refusal of a time the `field` that its message begins with. */
export function namingTimes<Result>(work: Promise<Result>): Promise<Result> {
  return work.catch((error) => {
    const [field] = (hasCode(error, "invalid_input") && /^(from|to|at|cron|timeZone)(?= )/.exec(error.message)) || [];
    throw field ? new HttpError("invalid_input", error.message, field) : error;
  });
}
