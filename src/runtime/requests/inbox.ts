import { checkOptions, is } from "../../core/options.js";
import { readRuns } from "../../core/paging.js";
import type { Request } from "../../core/requests.js";
import type { RunSummary } from "../../core/result.js";
import { isUnfinished } from "../../core/state.js";
import { isExpired } from "../../tools/requests.js";
import { type Caller, mayAnswer, maySee } from "../access.js";
import type { ListedRequest, RequestFilter } from "../api.js";
import { Concealer } from "../conceal.js";
import type { Engine } from "../engine.js";

export const MAX_LISTED = 1_000;

const FILTER = is.lazy(() =>
  is.options<RequestFilter>({
    kind: is.oneOf("approval", "question", "outcome"),
    tool: is.text,
    requester: is.text,
    sessionId: is.text,
    all: is.flag,
    after: is.matching("the cursor of a request", /^\d{15}\./),
    limit: is.whole(1, MAX_LISTED),
  }),
);

/** Open requests, oldest first. It reads the index of runs, and no journal. */
export async function listRequests(engine: Engine, caller: Caller, filter: RequestFilter): Promise<ListedRequest[]> {
  engine.checkOpen();
  checkOptions("requests", filter, FILTER, "invalid_input");
  const { requester: user, all, after = "", limit = MAX_LISTED } = filter;
  const open: { run: RunSummary; request: Request; cursor: string }[] = [];
  for await (const { summary } of readRuns(engine.store, { tenant: caller.identity.tenant, user, hasRequests: true })) {
    for (const request of requestsOf(summary)) {
      const cursor = `${String(Math.floor(request.openedAt)).padStart(15, "0")}.${sortable(request.id)}`;
      const isWanted = (["kind", "tool", "sessionId"] as const).every(
        (name) => (filter[name] ?? request[name]) === request[name],
      );
      if (isWanted && cursor > after && !isExpired(request, engine.clock.now()))
        open.push({ run: summary, request, cursor });
    }
  }
  const page: ListedRequest[] = [];
  for (const { run, request, cursor } of open.sort((a, b) => (a.cursor < b.cursor ? -1 : 1))) {
    const may = await mayAnswer(caller, engine.policy, run, request);
    if (!may && !(all && maySee(caller, run))) continue;
    if (page.push({ ...presentRequest(engine, caller, request, run.traceId), mayAnswer: may, cursor }) === limit) break;
  }
  return page;
}

export function presentRequest(
  engine: Pick<Engine, "events">,
  caller: Caller,
  request: Request,
  traceId: string,
): Request {
  const redacted = engine.events.redactor.request(request);
  return Concealer.for(caller, traceId)?.request(redacted) ?? redacted;
}

/** A request that format 1 has stored knows nothing of who asks. */
export function withAsker(request: Request, { user, sessionId, title, root }: RunSummary): Request {
  if (request.requester !== undefined) return request;
  return {
    ...(request as Request),
    sessionId: root?.sessionId ?? sessionId,
    requester: user,
    messages: root ? [] : [title],
  };
}

/** A child's requests are among its root's while it lives. Those that it has left behind are shown in the same way. */
function requestsOf(run: RunSummary): readonly Request[] {
  const { root, status, runId, agent } = run;
  const requests = run.requests.map((request) => withAsker(request, run));
  if (!root) return requests;
  if (isUnfinished(status)) return [];
  return requests.map((request) => ({ ...request, runId: root.runId, origin: { runId, agent } }));
}

/** So that a reply's tenth call comes after its second. */
function sortable(requestId: string): string {
  return requestId.replace(/(?<=\.)\d+/g, (digits) => digits.padStart(6, "0"));
}
