import { z } from "zod";
import { hasCode } from "../../core/errors.js";
import type { RunEvent } from "../../core/events.js";
import type { RunHandle } from "../../runtime/api.js";
import { regenerate, resume, send, start } from "../actions.js";
import { HttpError } from "../errors.js";
import { pageOfRuns } from "../history.js";
import { idempotencyKeyOf, validate } from "../input.js";
import { type Route, route } from "../route.js";
import { Id, Input, Next, Page, Run, RunIds, SSE, Status, Text, Uploads } from "../schemas.js";
import type { Format } from "../streams.js";

const Count = z.int().positive();

const EVENTS: Format = {
  isStateless: true,
  frame(event: RunEvent): string {
    if (!("cursor" in event)) return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
    // These name the server's folders and process, and hold whatever the host gave its tools.
    const data = JSON.stringify({ ...event, context: undefined, owner: undefined });
    return `id: ${event.cursor}\nevent: ${event.type}\ndata: ${data}\n\n`;
  },
  end: () => "",
};

function idsOf({ id, sessionId }: RunHandle): object {
  return { runId: id, sessionId };
}

export const RUN_ROUTES: readonly Route[] = [
  route({
    method: "post",
    path: "/v1/runs",
    summary: "Start a run",
    headers: z.object({ "Idempotency-Key": Id.optional(), traceparent: z.string().optional() }),
    body: z.object({
      input: Input,
      agent: Id.nullish(),
      sessionId: Id.nullish(),
      files: Uploads.optional(),
      replaces: Id.nullish().describe("An edit: the conversation goes on from before this run"),
    }),
    answer: RunIds,
    handle: async (exchange) => idsOf(await start(exchange, exchange.body)),
  }),
  route({
    method: "get",
    path: "/v1/runs",
    summary: "List runs, newest first",
    query: Page.extend({ search: Id.optional(), status: Status.optional(), sessionId: Id.optional() }),
    answer: z.object({ runs: z.array(Run), next: Next }),
    handle: ({ caller, query }) => pageOfRuns(caller.view, query),
  }),
  route({
    method: "get",
    path: "/v1/runs/{id}",
    summary: "A run as it stands now",
    answer: Run,
    handle: ({ caller, params }) => caller.view.get(params.id),
  }),
  route({
    method: "get",
    path: "/v1/runs/{id}/events",
    summary: "A run's events, until it is finished or waiting",
    headers: z.object({ "Last-Event-ID": z.string().optional() }),
    query: z.object({ after: z.string().optional().describe("As Last-Event-ID, which overrides it") }),
    answer: SSE,
    async handle({ caller, params, query, streams, http }) {
      const run = await caller.view.open(params.id);
      const lastId = http.req.header("last-event-id");
      streams.checkRoom(caller.tenant);
      try {
        return streams.open(caller.tenant, run, EVENTS, lastId || query.after);
      } catch (error) {
        if (!hasCode(error, "invalid_input")) throw error;
        const field = lastId ? "Last-Event-ID" : "after";
        throw new HttpError("invalid_input", `${field}: must be the id of one of the run's events.`, field);
      }
    },
  }),
  route({
    method: "get",
    path: "/v1/runs/{id}/steps/{step}/prompt",
    summary: "What the model saw at a step",
    answer: z.object({ system: z.string(), messages: z.array(z.looseObject({})), tools: z.array(z.string()) }),
    handle: ({ caller, params }) => caller.view.prompt(params.id, validate(Count, Number(params.step), "step")),
  }),
  route({
    method: "post",
    path: "/v1/runs/{id}/regenerate",
    summary: "Start a run in this one's place, with its exact input and messages. A repeat gives the same new run",
    answer: RunIds,
    handle: async (exchange) => idsOf(await regenerate(exchange, exchange.params.id)),
  }),
  route({
    method: "post",
    path: "/v1/runs/{id}/fork",
    summary: "Begin a new session with the conversation up to the end of this run",
    answer: RunIds,
    handle: ({ caller, params }) => caller.view.fork(params.id),
  }),
  route({
    method: "post",
    path: "/v1/runs/{id}/cancel",
    summary: "End a run at once",
    answer: Run,
    async handle({ caller, params }) {
      await (await caller.view.open(params.id)).cancel();
      return caller.view.get(params.id);
    },
  }),
  route({
    method: "post",
    path: "/v1/runs/{id}/resume",
    summary: "Go on after a failure or a limit",
    body: z.object({
      limits: z.strictObject({ maxSteps: Count.optional(), tokenBudget: Count.optional() }).optional(),
    }),
    answer: RunIds,
    async handle(exchange) {
      const { params, body, settings } = exchange;
      for (const name of ["maxSteps", "tokenBudget"] as const) {
        validate(Count.max(settings.limits[name]).optional(), body.limits?.[name], `limits.${name}`);
      }
      return idsOf(await resume(exchange, params.id, body.limits));
    },
  }),
  route({
    method: "post",
    path: "/v1/runs/{id}/messages",
    summary: "Add a message, which the model reads at its next step",
    headers: z.object({ "Idempotency-Key": Id.optional() }),
    body: z.object({ text: Text.optional(), input: Text.optional().describe("Another name for `text`") }),
    answer: RunIds,
    async handle(exchange) {
      const { params, body, http } = exchange;
      const text = validate(Text, body.text ?? body.input, "text");
      return idsOf(await send(exchange, params.id, text, { idempotencyKey: idempotencyKeyOf(http.req.raw) }));
    },
  }),
];
