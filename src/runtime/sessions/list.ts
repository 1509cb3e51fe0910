import { checkId } from "../../core/ids.js";
import { checkOptions, is } from "../../core/options.js";
import { readRuns } from "../../core/paging.js";
import type { RunSummary } from "../../core/result.js";
import type { Store } from "../../core/store.js";
import { type Caller, scopeOf } from "../access.js";
import type { ListedSession, SessionFilter } from "../api.js";
import { type PageQuery, runsAfterCursor } from "../cursors.js";
import type { Engine } from "../engine.js";
import { givenName } from "./names.js";
import { findInSession, patternOf } from "./search.js";

const DEFAULT_PAGE = 50;
const READ_AT_ONCE = 200;

const FILTER = is.lazy(() =>
  is.options<SessionFilter>({
    sessionId: is.text,
    status: is.oneOf("running", "waiting", "completed", "failed", "cancelled"),
    search: is.text,
    before: is.text,
    limit: is.whole(1, 1_000),
    signal: is.such("an AbortSignal", (value) => typeof Object(value).throwIfAborted === "function"),
  }),
);

/** Newest first. The names and matches are redacted, and the runs are not yet. */
export async function* listSessions(
  engine: Pick<Engine, "store" | "events" | "checkOpen">,
  caller: Caller,
  filter: SessionFilter,
): AsyncGenerator<{ readonly latest: RunSummary } & Pick<ListedSession, "name" | "match">> {
  engine.checkOpen();
  checkOptions("sessions", filter, FILTER, "invalid_input");
  const { sessionId, status, before, limit = DEFAULT_PAGE, signal } = filter;
  const search = filter.search?.replace(/\s+/g, " ").trim() || undefined;
  for (const [name, id] of Object.entries({ sessionId, before, search })) if (id !== undefined) checkId(name, id);
  const { store, events } = engine;
  const { tenant, user } = scopeOf(caller);
  const pattern = search && patternOf(search);
  let count = 0;
  for await (const latest of latestRuns(store, { tenant, user, sessionId, status, before })) {
    signal?.throwIfAborted();
    const given = await givenName(store, latest);
    const match = pattern ? await findInSession(engine, latest, user, pattern) : undefined;
    if (pattern && !match) {
      const isNamed = given !== undefined && pattern.test(events.redactor.text(given));
      if (!isNamed && !(await hasId(store, latest, search as string))) continue;
    }
    const name = events.redactor.text(given ?? (await firstTurn(store, latest, user)).title);
    yield { latest, name, ...(match && { match }) };
    if (++count === limit || sessionId !== undefined) return;
  }
}

/** The store indexes runs, not sessions: a session's place in the list is that of its latest run. */
async function* latestRuns(store: Store, query: Omit<PageQuery, "limit">): AsyncGenerator<RunSummary> {
  const { tenant, user, status, before } = query;
  const seen = new Set<string>();
  for await (const run of runsAfterCursor(store, { ...query, limit: query.sessionId ? 1 : READ_AT_ONCE })) {
    const { sessionId, runId } = run;
    if (seen.has(sessionId)) continue;
    seen.add(sessionId);
    const [latest] =
      status || before ? await store.listRuns({ tenant, user, sessionId, limit: 1 }) : [{ summary: run }];
    if (latest?.summary.runId === runId) yield run;
  }
}

/** The run that the conversation begins with, which an edit may have changed. */
async function firstTurn(store: Store, latest: RunSummary, user: string | undefined): Promise<RunSummary> {
  let first = latest;
  // Runs are passed over until this one has been.
  let until: string | undefined;
  for await (const { summary } of readRuns(store, { tenant: latest.tenant, user, sessionId: latest.sessionId })) {
    if (until === undefined) first = summary;
    if (until === undefined || until === summary.runId) until = summary.replaces;
  }
  return first;
}

/** Only a whole id counts, or every short word and number would find some. */
async function hasId(store: Store, { tenant, sessionId }: RunSummary, id: string): Promise<boolean> {
  const run = id.startsWith("run_") ? (await store.getRun(id))?.summary : undefined;
  return id === sessionId || (run?.tenant === tenant && run.sessionId === sessionId);
}
