import { type JobStore, jobsOf } from "../../core/jobs.js";
import { checkOptions, is } from "../../core/options.js";
import { pace } from "../../core/pace.js";
import type { Decision } from "../../core/requests.js";
import { type Caller, hasRole, mayAnswer, seesWholeTenant } from "../access.js";
import type { DecisionFilter, ListedDecision } from "../api.js";
import type { Engine } from "../engine.js";
import { archiveOf } from "../erasure/decisions.js";
import { TIME_ZONE } from "../spending/calendar.js";
import { readTimeRange } from "../time-range.js";
import { type DecisionJob, placeOf } from "./decision-job.js";
import { MAX_LISTED, presentRequest } from "./inbox.js";

const DEFAULT_PAGE = 100;
const READ_AT_ONCE = 200;

const FILTER = is.lazy(() =>
  is.options<DecisionFilter>({
    by: is.text,
    requester: is.text,
    tool: is.text,
    search: is.text,
    from: is.unchecked,
    to: is.unchecked,
    timeZone: TIME_ZONE,
    before: is.matching("the cursor of a decision", /^decision_[0-9a-z]{46}$/),
    limit: is.whole(1, MAX_LISTED),
  }),
);

/** Whether the caller may learn of it: it was their run or their answer, or they could have answered. */
export async function maySeeDecision(
  engine: Pick<Engine, "policy">,
  caller: Caller,
  { request, by, erased }: Decision,
): Promise<boolean> {
  const { tenant, user } = caller.identity;
  if (seesWholeTenant(caller) || user === request.requester || user === by) return true;
  // The host's rule may need the input, which an erased decision lacks.
  if (erased && engine.policy.mayAnswer) return false;
  return mayAnswer(caller, engine.policy, { tenant, user: request.requester }, request);
}

export function presentDecision(
  engine: Pick<Engine, "events">,
  caller: Caller,
  decision: Decision,
  traceId: string,
): Decision {
  const request = presentRequest(engine, caller, decision.request, traceId);
  return { ...decision, request, answer: engine.events.redactor.answer(decision.answer) };
}

/** Newest first. */
export async function listDecisions(engine: Engine, caller: Caller, filter: DecisionFilter): Promise<ListedDecision[]> {
  engine.checkOpen();
  checkOptions("decisions", filter, FILTER, "invalid_input");
  const { from = 0, to } = readTimeRange("decisions", filter);
  const { before = "", limit = DEFAULT_PAGE } = filter;
  const { tenant } = caller.identity;
  const seesOthers = seesWholeTenant(caller) || hasRole(caller, "approver") || engine.policy.mayAnswer;
  const user = filter.requester ?? (seesOthers ? undefined : caller.identity.user);
  const after = [before, to === undefined ? "" : placeOf(to - 1)].sort().at(-1) || undefined;
  const page: ListedDecision[] = [];
  for await (const { id, data } of merged(
    jobsOf(engine.store, "decisions"),
    [tenant, archiveOf(tenant)],
    user,
    after,
  )) {
    if (data.decision.at < from) break;
    const decision = presentDecision(engine, caller, data.decision, data.traceId);
    if (!matches(decision, filter) || !(await maySeeDecision(engine, caller, data.decision))) continue;
    if (page.push({ ...decision, cursor: id }) === limit) break;
  }
  return page;
}

function matches({ request, answer, by }: Decision, filter: DecisionFilter): boolean {
  if ((filter.by ?? by) !== by || (filter.tool ?? request.tool) !== request.tool) return false;
  const wanted = filter.search?.toLowerCase();
  const { requester, tool, summary, input, messages } = request;
  return (
    !wanted ||
    textsIn([by, requester, tool, summary, input, messages, answer]).some((text) => text.toLowerCase().includes(wanted))
  );
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value)];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/** The decisions of several tenants as one list, in order of id. */
async function* merged(
  jobs: JobStore,
  tenants: readonly string[],
  user: string | undefined,
  from: string | undefined,
): AsyncGenerator<DecisionJob> {
  for (let id = from; ; await pace()) {
    const query = {
      kind: "decision",
      user,
      after: id === undefined ? undefined : { id },
      limit: READ_AT_ONCE,
    } as const;
    const pages = await Promise.all(tenants.map((tenant) => jobs.list({ ...query, tenant })));
    const page = pages
      .flat()
      .sort((a, b) => (a.id < b.id ? -1 : 1))
      .slice(0, READ_AT_ONCE);
    yield* page as DecisionJob[];
    if (page.length < READ_AT_ONCE) return;
    id = page.at(-1)?.id;
  }
}
