import type { Entry, RequestAnswered } from "../../core/entries.js";
import { TSManusError } from "../../core/errors.js";
import { checkId } from "../../core/ids.js";
import { readEntries } from "../../core/paging.js";
import type { Request } from "../../core/requests.js";
import type { StoredRun } from "../../core/store.js";
import { isExpired } from "../../tools/requests.js";
import { type Caller, mayKnowOfRequests } from "../access.js";
import type { RequestStatus } from "../api.js";
import { type Engine, findRun } from "../engine.js";
import { maySeeDecision, presentDecision } from "./decisions.js";
import { withAsker } from "./inbox.js";

export type StatusHost = Pick<Engine, "store" | "policy" | "events" | "clock">;

/** What has become of a request. Its id begins with that of the run that asks, which may be a child. */
export async function requestStatus(engine: Engine, caller: Caller, requestId: string): Promise<RequestStatus> {
  engine.checkOpen();
  const asker = await engine.store.getRun(checkId("requestId", requestId).split(".", 1).join(""));
  if (asker && mayKnowOfRequests(caller, engine.policy, asker.summary)) {
    const { root } = asker.summary;
    const atRoot = root && (await statusIn(engine, caller, await findRun(engine, root.runId), requestId));
    if (atRoot && atRoot.status !== "withdrawn") return atRoot;
    // What a child has left behind at its end is answered in its own journal.
    const own = await statusIn(engine, caller, asker, requestId);
    if (own) return own;
  }
  throw new TSManusError("not_found", `There is no request with the id ${JSON.stringify(requestId)}.`);
}

/** Nothing if the run has never had the request. */
export async function statusIn(
  engine: StatusHost,
  caller: Caller,
  { summary, firstSeq }: StoredRun,
  requestId: string,
): Promise<RequestStatus | undefined> {
  let request: Request | undefined;
  let answered: (Entry & RequestAnswered) | undefined;
  for await (const entry of readEntries(engine.store, summary, firstSeq - 1)) {
    if (entry.runId !== summary.runId) continue;
    if (entry.type === "request.opened" && entry.request.id === requestId) request = entry.request;
    if (entry.type === "child.advanced") request ??= entry.requests.find(({ id }) => id === requestId);
    if (entry.type !== "request.answered" || entry.requestId !== requestId) continue;
    answered = entry;
    break;
  }
  if (!request) return undefined;
  if (!answered) {
    if (!summary.requests.some(({ id }) => id === requestId)) return { status: "withdrawn" };
    return { status: isExpired(request, engine.clock.now()) ? "expired" : "open" };
  }
  const { answer, by, at } = answered;
  if (by === undefined) return { status: "expired" };
  const decision = { request: withAsker(request, summary), answer, by, at };
  if (!(await maySeeDecision(engine, caller, decision))) return { status: "answered" };
  return { status: "answered", decision: presentDecision(engine, caller, decision, summary.traceId) };
}
