import { z } from "zod";
import type { RunSummary } from "../../core/result.js";
import type { RuntimeView } from "../../runtime/api.js";
import { openingOf, pageOfHistory, pageOfRuns, pageOfTurns } from "../history.js";
import { type Route, route } from "../route.js";
import { History, Input, Next, Page, Run } from "../schemas.js";
import { Session } from "../sessions.js";

const SCAN = 500;

/** The store indexes runs, not sessions: a session's place in the list is that of its latest run. */
async function* latestRuns(view: RuntimeView, from: string | undefined): AsyncGenerator<RunSummary> {
  const seen = new Set<string>();
  let before = from;
  do {
    const { runs, next } = await pageOfRuns(view, { before, limit: SCAN });
    for (const run of runs) {
      if (seen.has(run.sessionId)) continue;
      seen.add(run.sessionId);
      const [latest] = from === undefined ? [run] : await view.runs({ sessionId: run.sessionId, limit: 1 });
      if (latest?.runId === run.runId) yield run;
    }
    before = next;
  } while (before !== undefined);
}

export const SESSION_ROUTES: readonly Route[] = [
  route({
    method: "get",
    path: "/v1/sessions",
    summary: "List sessions, each as its latest run, newest first",
    query: Page,
    answer: z.object({ sessions: z.array(Run), next: Next }),
    async handle({ caller, query }) {
      const sessions: RunSummary[] = [];
      for await (const run of latestRuns(caller.view, query.before)) {
        if (sessions.length === query.limit) return { sessions, next: sessions.at(-1)?.runId };
        sessions.push(run);
      }
      return { sessions };
    },
  }),
  route({
    method: "get",
    path: "/v1/sessions/{id}",
    summary:
      "A session's conversation: its runs with their inputs, newest first, without those that an edit has replaced",
    query: Page,
    answer: z.object({
      sessionId: z.string(),
      runs: z.array(Run.and(z.object({ input: Input, history: History.optional() }))),
      next: Next,
    }),
    async handle({ caller, params, query }) {
      const { id: sessionId } = await Session.visible(caller, params.id);
      const { items: runs, next } = await pageOfHistory(
        await pageOfTurns(caller.view, sessionId, query),
        async (run) => ({
          ...run,
          ...(await openingOf(caller.view, run)),
        }),
      );
      return { sessionId, runs, next };
    },
  }),
  route({
    method: "delete",
    path: "/v1/sessions/{id}",
    summary: "Erase a session's journal, files, memories and schedules",
    answer: z.object({ sessions: z.number(), memories: z.number(), missingAgents: z.array(z.string()) }),
    async handle({ caller, params }) {
      const session = await Session.visible(caller, params.id);
      const erased = await caller.view.erase({ sessionId: session.id });
      if (!session.latest && erased.sessions === 0) await session.removeFiles();
      return erased;
    },
  }),
];
