import { type Agent, LIMITS, type Limits } from "../core/agent.js";
import { checkId } from "../core/ids.js";
import type { UndeliveredNotice } from "../core/notices.js";
import { checkOptions, is } from "../core/options.js";
import { readRuns } from "../core/paging.js";
import { summaryOf } from "../core/projection.js";
import type { Answer, Request } from "../core/requests.js";
import type { RunResult, RunSummary } from "../core/result.js";
import type { Schedule, ScheduleOptions } from "../core/schedules.js";
import type { UsageQuery, UsageReport } from "../core/spending.js";
import { isUnfinished } from "../core/state.js";
import type { StoredRun } from "../core/store.js";
import { isExpired } from "../tools/requests.js";
import { type Caller, checkMayRaise, mayAnswer, mayKnowOfRequests, maySee, seesWholeTenant } from "./access.js";
import type {
  AgentDescription,
  DataScope,
  Erased,
  RunFilter,
  RunHandle,
  RuntimeView,
  SeenPrompt,
  SignalOptions,
  SignalReceipt,
  StartOptions,
} from "./api.js";
import { refuseChild, whereToAnswer } from "./children/ancestors.js";
import { Concealer, concealLines } from "./conceal.js";
import { type PageQuery, runsAfterCursor } from "./cursors.js";
import { type Engine, findRun, runNotFound } from "./engine.js";
import type { Watched } from "./events/watch.js";
import { createHandle, presentResult } from "./handle.js";
import { storableLimits } from "./inputs.js";
import { promptAt } from "./inspect.js";
import { listNotices } from "./jobs/notice-job.js";
import { addSchedule, listSchedules, removeSchedule } from "./jobs/schedules.js";
import { sendSignal } from "./jobs/signals.js";
import { respond } from "./respond.js";
import { erase, exportLines } from "./retention.js";
import { reportUsage } from "./spending/report.js";
import { startRun } from "./start.js";
import { takeOver } from "./takeover.js";

const DEFAULT_PAGE = 50;
const MAX_PAGE = 1_000;
const SEARCH_PAGE = 500;
const FILTER = is.lazy(() =>
  is.options<RunFilter>({
    sessionId: is.text,
    status: is.oneOf("running", "waiting", "completed", "failed", "cancelled"),
    search: is.text,
    before: is.text,
    limit: is.whole(1, MAX_PAGE),
  }),
);

export interface ResumeOptions {
  readonly limits?: Limits;
  /** The caller chose the limits, and not the host's code on their behalf. */
  readonly fromClient?: boolean;
}

export function handleOf(
  engine: Engine,
  caller: Caller,
  { summary, firstSeq }: StoredRun,
  continues: boolean,
): RunHandle {
  const { runId, user, traceId, root } = summary;
  return createHandle(engine, caller, user, { runId, session: summary, firstSeq, traceId, root, continues });
}

/** The runtime's methods, as one caller may use them. */
export function createView(engine: Engine, caller: Caller): RuntimeView {
  const { tenant, user } = caller.identity;

  async function visibleRun(runId: string): Promise<StoredRun> {
    const record = await findRun(engine, runId);
    if (!maySee(caller, record.summary)) throw runNotFound(runId);
    return record;
  }

  function present(summary: RunSummary): RunSummary {
    return presentResult(engine, caller, summary, summary.traceId);
  }

  async function start<Output>(
    agent: Agent<Output> | string,
    input: unknown,
    options?: StartOptions,
  ): Promise<RunHandle<Output>> {
    return createHandle(
      engine,
      caller,
      user,
      (await startRun(engine, caller, agent, input, options ?? {})) as Watched,
    ) as RunHandle<Output>;
  }

  return {
    start,

    async run<Output>(
      agent: Agent<Output> | string,
      input: unknown,
      options?: StartOptions,
    ): Promise<RunResult<Output>> {
      return (await start(agent, input, options)).result();
    },

    async open(runId: string): Promise<RunHandle> {
      return handleOf(engine, caller, await visibleRun(runId), false);
    },

    async resume(runId: string, options?: ResumeOptions): Promise<RunHandle> {
      checkOptions("resume", options ?? {}, is.options<ResumeOptions>({ limits: LIMITS, fromClient: is.internal }));
      const limits = options?.limits && storableLimits(options.limits);
      const record = await visibleRun(runId);
      refuseChild(record.summary);
      if (limits && options.fromClient)
        checkMayRaise(caller, limits, engine.programs.get(record.summary.agent)?.definition);
      await takeOver(engine, record, { alsoFailed: true, limits });
      return handleOf(engine, caller, record, true);
    },

    async respond(runId: string, requestId: string, answer: Answer): Promise<RunHandle> {
      const named = await findRun(engine, runId);
      if (!mayKnowOfRequests(caller, engine.policy, named.summary)) throw runNotFound(runId);
      const record = await whereToAnswer(engine, named, requestId);
      await respond(engine, caller, record, requestId, answer);
      return handleOf(engine, caller, record, true);
    },

    async get(runId: string): Promise<RunSummary> {
      const { summary } = await visibleRun(runId);
      // The index is not written at each step, so a run on its way is read from its journal.
      const run = summary.status === "running" ? (await engine.openJournal(summary, runId)).state.run : undefined;
      return present(run?.id === runId ? summaryOf(run, summary.sessionId) : summary);
    },

    async runs(filter: RunFilter = {}): Promise<RunSummary[]> {
      engine.checkOpen();
      const { search, ...rest } = checkFilter(filter);
      const query: PageQuery = { ...rest, tenant, user: seesWholeTenant(caller) ? undefined : user };
      const found: RunSummary[] = [];
      for await (const summary of runsAfterCursor(engine.store, search ? { ...query, limit: SEARCH_PAGE } : query)) {
        if (search && !mentions(engine, summary, search.toLowerCase())) continue;
        if (found.push(present(summary)) === query.limit) break;
      }
      return found;
    },

    async prompt(runId: string, step: number): Promise<SeenPrompt> {
      const record = await visibleRun(runId);
      return promptAt(engine, record, step, Concealer.for(caller, record.summary.traceId));
    },

    agents(): AgentDescription[] {
      return [...engine.listed].flatMap((name) => engine.programs.get(name)?.describe() ?? []);
    },

    async requests(): Promise<Request[]> {
      engine.checkOpen();
      const requests: Request[] = [];
      for await (const { summary } of readRuns(engine.store, { tenant, hasRequests: true })) {
        for (const request of inboxRequests(summary)) {
          if (isExpired(request, engine.clock.now()) || !(await mayAnswer(caller, engine.policy, summary, request)))
            continue;
          requests.push(Concealer.for(caller, summary.traceId)?.request(request) ?? request);
        }
      }
      return requests.sort((a, b) => a.openedAt - b.openedAt);
    },

    signal(name: string, payload?: unknown, options?: SignalOptions): Promise<SignalReceipt> {
      return sendSignal(engine, caller, name, payload, options ?? {});
    },

    schedule(options: ScheduleOptions): Promise<Schedule> {
      return addSchedule(engine, caller, options);
    },

    schedules(): Promise<Schedule[]> {
      return listSchedules(engine, caller);
    },

    async unschedule(id: string, options: { user?: string } = {}): Promise<boolean> {
      checkOptions("unschedule", options, is.options({ user: is.text }), "invalid_input");
      return removeSchedule(engine, caller, id, options.user);
    },

    async notices(): Promise<UndeliveredNotice[]> {
      engine.checkOpen();
      return listNotices(engine.store, caller);
    },

    usage(query?: UsageQuery): Promise<UsageReport> {
      return reportUsage(engine, caller, query ?? {});
    },

    erase(scope: DataScope): Promise<Erased> {
      return erase(engine, caller, scope);
    },

    export(scope: DataScope): AsyncIterable<string> {
      return concealLines(caller, exportLines(engine, caller, scope));
    },
  };
}

/** A child's requests are among its root's while it lives. Those that it has left behind are shown in the same way. */
function inboxRequests({ requests, root, status, runId, agent }: RunSummary): readonly Request[] {
  if (!root) return requests;
  if (isUnfinished(status)) return [];
  return requests.map((request) => ({ ...request, runId: root.runId, origin: { runId, agent } }));
}

/** It looks at redacted titles, so that a search cannot confirm a guess at hidden text. */
function mentions(engine: Pick<Engine, "events">, { title, runId, sessionId }: RunSummary, wanted: string): boolean {
  return [engine.events.redactor.text(title), runId, sessionId].some((text) => text.toLowerCase().includes(wanted));
}

function checkFilter(filter: RunFilter): RunFilter & { limit: number } {
  checkOptions("runs", filter, FILTER, "invalid_input");
  const { sessionId, status, search, before, limit = DEFAULT_PAGE } = filter;
  for (const [name, id] of Object.entries({ sessionId, before, search: search || undefined }))
    if (id !== undefined) checkId(name, id);
  return { sessionId, status, search, before, limit };
}
