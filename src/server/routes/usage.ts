import { z } from "zod";
import type { UsageGroup } from "../../core/spending.js";
import { needingJobs } from "../errors.js";
import { type Route, route } from "../route.js";
import { Id } from "../schemas.js";

const GROUPS = /^(user|agent|model|day)(,(user|agent|model|day))*$/;
const TIME = "Milliseconds since 1970, a date such as 2027-01-31, or a time with an offset";

const Spent = z.object({
  input: z.number(),
  output: z.number(),
  cached: z.number().optional(),
  cacheWritten: z.number().optional(),
  reasoning: z.number().optional(),
  cost: z.number().optional(),
  estimated: z.boolean().optional(),
});

const Row = Spent.extend({
  user: z.string().nullable().optional().describe("null stands for all the users who have been erased"),
  agent: z.string().optional(),
  model: z.string().optional(),
  day: z.string().optional(),
});

/** An offset's plus sign that was not percent-encoded arrives as a space. */
function timeIn(text: string | undefined): number | string | undefined {
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : text?.replace(/ (?=\d\d:\d\d$)/, "+");
}

export const USAGE_ROUTE: Route = route({
  method: "get",
  path: "/v1/usage",
  summary: "What the caller or, for an admin, the tenant has spent",
  query: z.object({
    from: z.string().optional().describe(TIME),
    to: z.string().optional().describe(`${TIME}. A date is included whole`),
    by: z.string().regex(GROUPS, "must be user, agent, model or day, or several with commas between").optional(),
    timeZone: Id.optional().describe("The IANA zone of days and dates. Defaults to UTC"),
    user: Id.optional().describe("Only this user's. Another user's takes an admin"),
  }),
  answer: z.object({ from: z.number().optional(), to: z.number().optional(), total: Spent, rows: z.array(Row) }),
  handle({ caller, query: { from, to, by, ...rest } }) {
    const groups = by?.split(",") as UsageGroup[] | undefined;
    return needingJobs(caller.view.usage({ ...rest, from: timeIn(from), to: timeIn(to), by: groups }));
  },
});
