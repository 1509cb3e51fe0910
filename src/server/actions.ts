import { randomUUID } from "node:crypto";
import type { z } from "zod";
import type { Limits } from "../core/agent.js";
import { attachmentList, splitAttachments } from "../core/attachments.js";
import { systemClock } from "../core/clock.js";
import { hasCode } from "../core/errors.js";
import { hashOf } from "../core/jobs.js";
import type { JsonObject } from "../core/json.js";
import type { Input } from "../core/messages.js";
import type { Answer } from "../core/requests.js";
import { sha256 } from "../core/text.js";
import type { AgentDescription, RunHandle, SendOptions } from "../runtime/api.js";
import { checkContext } from "../runtime/inputs.js";
import type { ResumeOptions } from "../runtime/view.js";
import { ANSWER_FIELDS, strayField } from "../tools/requests.js";
import { HttpError } from "./errors.js";
import { keepAttachments, keepResults, messageOf, startOf } from "./files/versions.js";
import { openingOf } from "./history.js";
import { idempotencyKeyOf } from "./input.js";
import type { Exchange } from "./route.js";
import type { Input as GivenInput } from "./schemas.js";
import { findFile } from "./session-files.js";
import { Session } from "./sessions.js";

/** All that a client may say about a new run. Its identity, `context` and `history` are never among it. */
export interface Order {
  readonly input: z.output<typeof GivenInput>;
  readonly agent?: string | null;
  readonly sessionId?: string | null;
  readonly files?: readonly string[];
  readonly replaces?: string | null;
  readonly messageId?: string;
  readonly repeatsUpTo?: number;
}

export function start(exchange: Exchange, order: Order, defaultKey?: string): Promise<RunHandle> {
  const { caller, workload, http } = exchange;
  const idempotencyKey = idempotencyKeyOf(http.req.raw) ?? defaultKey;
  return workload.admit(caller.tenant, async () => {
    const session = await sessionOf(exchange, order, idempotencyKey);
    session.checkWritable();
    const agent = agentOf(exchange, order, session);
    const context = await contextOf(exchange, session);
    await keepResults(session.latest, exchange.settings.logger);
    const keepFor = await keepAttachments(session, order, exchange.settings.logger);
    const begun = systemClock.now();
    const run = await caller.view
      .start(agent.name, await inputOf(order, agent, session), {
        sessionId: session.id,
        idempotencyKey,
        context,
        replaces: order.replaces ?? undefined,
        messageId: order.messageId,
        repeatsUpTo: order.repeatsUpTo,
        traceparent: http.req.header("traceparent"),
      })
      .catch((error) => {
        throw hasCode(error, "invalid_input") ? new HttpError("invalid_input", error.message, "input") : error;
      });
    await keepFor(startOf(run.id));
    const isRepeat = idempotencyKey !== undefined && (await caller.view.get(run.id)).startedAt < begun;
    if (!isRepeat) workload.follow(caller.tenant, run);
    return run;
  });
}

/** The runtime takes the exact input from the journal: the one given here is redacted. */
export async function regenerate(exchange: Exchange, runId: string): Promise<RunHandle> {
  const { view } = exchange.caller;
  const run = await view.get(runId);
  const { input } = await openingOf(view, run);
  const order = { input, agent: run.via ?? run.agent, replaces: runId, repeatsUpTo: Number.MAX_SAFE_INTEGER };
  return start(exchange, order as Order, `regenerate:${runId}`);
}

/** A failure of the host's function is the server's fault, and its text is not for the client. */
export async function contextOf({ settings, http, caller }: Exchange, { workspace }: Session): Promise<JsonObject> {
  const { tenant, user, roles } = caller;
  try {
    return { ...checkContext((await settings.context?.(http.req.raw, { tenant, user, roles })) ?? {}), workspace };
  } catch (cause) {
    throw new Error("server.context must return a JSON object or nothing", { cause });
  }
}

async function sessionOf({ caller }: Exchange, order: Order, key: string | undefined): Promise<Session> {
  const sessionId = order.sessionId ?? (order.replaces && (await caller.view.get(order.replaces)).sessionId);
  if (sessionId) return Session.find(caller, sessionId);
  if (key === undefined) return Session.fresh(caller);
  // A repeat has to name the same session as the first request did.
  return Session.find(caller, `ses_${sha256(JSON.stringify([caller.tenant, caller.user, key])).slice(0, 32)}`);
}

export function agentOf({ caller }: Exchange, { agent }: Pick<Order, "agent">, { latest }: Session): AgentDescription {
  const agents = caller.view.agents();
  const names = agents.map(({ name }) => name);
  const name = agent ?? latest?.via ?? latest?.agent ?? names[0] ?? "";
  const found = agents.find((each) => each.name === name);
  if (found) return found;
  if (caller.allAgents().some((each) => each.name === name))
    throw new HttpError("forbidden", `${caller.user} has no role that may start ${JSON.stringify(name)}.`, "agent");
  const message = `agent: there is none named ${JSON.stringify(name)}. Name one of: ${names.join(", ")}.`;
  throw new HttpError("unknown_agent", message, "agent");
}

async function inputOf(
  { input, files = [] }: Order,
  agent: AgentDescription,
  session: Session,
): Promise<Input | JsonObject> {
  if (agent.input && files.length > 0)
    throw new HttpError("invalid_input", `files: name them in the input that "${agent.name}" takes instead.`, "files");
  // The runtime says what is wrong with an object.
  if (typeof input !== "string" && !Array.isArray(input)) return input as JsonObject;
  const paths: string[] = [];
  for (const name of files) {
    const { path } = await findFile(session, name).catch((error) => {
      throw error instanceof HttpError ? new HttpError("invalid_input", `files: ${error.message}`, "files") : error;
    });
    paths.push(path);
  }
  if (paths.length === 0) return input as Input;
  const text = attachmentList(paths);
  return typeof input === "string" ? `${input}\n\n${text}` : ([...input, { type: "text", text }] as Input);
}

export async function resume({ caller, workload }: Exchange, runId: string, limits?: Limits): Promise<RunHandle> {
  const { status, usage } = await caller.view.get(runId);
  if (status === "completed" || status === "cancelled" || status === "waiting") return caller.view.open(runId);
  return workload.admit(caller.tenant, async () => {
    const options: ResumeOptions = { limits, fromClient: true };
    const run = await caller.view.resume(runId, options);
    workload.follow(caller.tenant, run, status === "failed" ? usage : undefined);
    return run;
  });
}

/** As `keepAttachments`, for text that joins a run. Someone who cannot see the run has no files in its workspace. */
async function keepListed(
  { caller, settings }: Exchange,
  runId: string,
  input: string,
): Promise<((key: string) => Promise<void>) | undefined> {
  if (splitAttachments(input).attached.length === 0) return undefined;
  const run = await caller.view
    .get(runId)
    .catch((error) => (hasCode(error, "not_found") ? undefined : Promise.reject(error)));
  return run && keepAttachments(await Session.find(caller, (run.root ?? run).sessionId), { input }, settings.logger);
}

/** Adds a message to a live run, and keeps the files that it lists under the `key` that its entry gets. */
export async function send(exchange: Exchange, runId: string, text: string, options: SendOptions): Promise<RunHandle> {
  const run = await exchange.caller.view.open(runId);
  const keepFor = await keepListed(exchange, runId, text);
  const idempotencyKey = options.idempotencyKey ?? (keepFor && randomUUID());
  await run.send(text, { ...options, idempotencyKey });
  if (idempotencyKey) await keepFor?.(messageOf(hashOf("send", runId, idempotencyKey)));
  return run;
}

/** No limit refuses an answer: a busy server must not let an approval expire. */
export async function respond(
  exchange: Exchange,
  runId: string,
  requestId: string,
  given: Answer,
  messageId?: string,
): Promise<RunHandle> {
  const { caller, workload } = exchange;
  const keepFor = await keepListed(exchange, runId, ("text" in given && given.text) || "");
  const run = await caller.view.respond(runId, requestId, given, messageId).catch(async (error) => {
    if (!hasCode(error, "not_found") && !hasCode(error, "invalid_input")) throw error;
    // Throws `not_found` for another tenant's run. Within the tenant, what the caller lacks is a role.
    const { requests } = await caller.overview().get(runId);
    if (error.code === "not_found") throw new HttpError("forbidden", `${caller.user} may not answer in this run.`);
    const request = requests.find(({ id }) => id === requestId);
    const [required = ""] = request ? ANSWER_FIELDS[request.kind] : [];
    const edited = error.message.startsWith("input: ") ? "input" : undefined;
    const field = request && ((required in given && (strayField(request, given) ?? edited)) || required);
    throw new HttpError("invalid_input", error.message, field);
  });
  workload.follow(caller.tenant, run);
  await keepFor?.(messageOf(requestId));
  return run;
}
