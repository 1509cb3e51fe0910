import { z } from "zod";
import { type Answer, isForUser } from "../../core/requests.js";
import type { RunSummary } from "../../core/result.js";
import { sha256 } from "../../core/text.js";
import type { RunHandle } from "../../runtime/api.js";
import { respond, resume, start } from "../actions.js";
import { HttpError } from "../errors.js";
import { validate } from "../input.js";
import type { Exchange } from "../route.js";
import { Id, Text, Uploads } from "../schemas.js";
import { Session } from "../sessions.js";
import { ChunkEncoder } from "./chunks.js";

const Part = z.object({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().nullish() }).optional(),
});

const Message = z.object({ id: z.string().optional(), role: z.enum(["user", "assistant"]), parts: z.array(Part) });

export const ChatBody = z.object({
  id: Id.describe("The session's id"),
  messages: z.array(z.unknown()).optional().describe("Only the last is read: the history is the server's"),
  message: Message.optional().describe("In place of `messages`"),
  trigger: z.string().optional(),
  messageId: z.string().nullish().describe("With a user's message it marks an edit, which is refused"),
  agent: Id.nullish(),
  files: Uploads.optional(),
});

type ChatExchange = Exchange<string, unknown, z.output<typeof ChatBody>>;
type ChatMessage = z.output<typeof Message>;

/** What to stream back. */
export interface Turn {
  readonly run: RunHandle;
  readonly encoder: ChunkEncoder;
  /** Present where the client already has the run up to this cursor. */
  readonly after?: string;
}

/** Takes from the client a user's text, or verdicts on open approvals, and nothing else. */
export async function takeTurn(exchange: ChatExchange): Promise<Turn> {
  const { caller, body } = exchange;
  const message = body.message ?? validate(Message, body.messages?.at(-1), "messages");
  const session = await Session.find(caller, body.id);
  session.checkWritable();
  return message.role === "user" ? say(exchange, session.latest, message) : approve(exchange, session.latest, message);
}

async function say(exchange: ChatExchange, latest: RunSummary | undefined, { id, parts }: ChatMessage): Promise<Turn> {
  const { id: sessionId, agent, files, trigger, messageId } = exchange.body;
  const text = parts.flatMap((part) => (part.type === "text" ? (part.text ?? []) : [])).join("\n");
  const images = parts.flatMap(({ type, url = "" }) => (type === "file" ? imageAt(url) : []));
  const input =
    images.length > 0
      ? [...(text ? [{ type: "text", text } as const] : []), ...images]
      : validate(Text, text, "messages");
  const isAgain = trigger === "regenerate-message";
  // The ids that a reload gives.
  const reloadedFrom = /^(run_\w+)\.input$/.exec(id ?? "")?.[1];
  if (latest && !isAgain && (messageId || reloadedFrom)) throw cannotRewrite("edited");
  if (latest && isAgain && reloadedFrom) return retry(exchange, latest, reloadedFrom);
  if (latest && isAgain && (await wasAnswer(exchange, latest, text))) return retry(exchange, latest, latest.runId);
  const question = isAgain ? undefined : latest?.requests.find((each) => each.kind === "question" && isForUser(each));
  if (question && images.length > 0)
    throw new HttpError("invalid_input", "messages: an answer can only be text.", "messages");
  if (question) return goOn(exchange, question.runId, new Map([[question.id, { text }]]), []);
  const key = id && sha256(JSON.stringify([sessionId, id, input]));
  const run = await start(exchange, { input, sessionId, agent, files }, key || undefined);
  // A message that never reached the server has just begun its run.
  const isKnown = latest && isAgain && (latest.runId === run.id || (await latestRunId(exchange)) !== run.id);
  return isKnown ? retry(exchange, latest, run.id) : { run, encoder: new ChunkEncoder(run.id) };
}

function cannotRewrite(how: "edited" | "regenerated"): HttpError {
  const message = `A turn cannot be ${how}: it stays in the history, with whatever its calls did. Send a new message instead.`;
  return new HttpError("invalid_input", message, "messageId");
}

/** `regenerate()` is also how a client tries again after an error. That goes on with the run, and repeats nothing. */
async function retry(exchange: ChatExchange, { runId, status }: RunSummary, wanted: string): Promise<Turn> {
  if (wanted !== runId || status === "completed" || status === "cancelled") throw cannotRewrite("regenerated");
  return { run: await resume(exchange, runId), encoder: new ChunkEncoder(runId) };
}

async function latestRunId({ caller, body }: ChatExchange): Promise<string | undefined> {
  return (await caller.view.runs({ sessionId: body.id, limit: 1 }))[0]?.runId;
}

/** Whether the text answered a question of the run, and so has no run of its own. */
async function wasAnswer({ caller }: ChatExchange, { runId, status }: RunSummary, text: string): Promise<boolean> {
  if (status === "running") return false;
  for await (const event of (await caller.view.open(runId)).events()) {
    if (event.type === "request.answered" && "text" in event.answer && event.answer.text === text) return true;
  }
  return false;
}

/** No URL is ever fetched. */
function imageAt(url: string): { type: "image"; data: string } {
  if (url.startsWith("data:image/")) return { type: "image", data: url };
  const advice = "Upload others with PUT /v1/sessions/{id}/files/{path}, and name them in `files`.";
  throw new HttpError("invalid_input", `messages: a file part must be an image in a data URL. ${advice}`, "messages");
}

function approve(exchange: ChatExchange, latest: RunSummary | undefined, { parts }: ChatMessage): Promise<Turn> {
  const open = new Set(latest?.requests.flatMap(({ kind, id }) => (kind === "approval" ? id : [])));
  const answers = new Map<string, Answer>();
  for (const { state, approval } of parts) {
    if (state !== "approval-responded" || approval?.approved === undefined || !open.has(approval.id)) continue;
    answers.set(approval.id, { approve: approval.approved, reason: approval.reason ?? undefined });
  }
  if (!latest || answers.size === 0) {
    throw new HttpError("request_closed", "The last message is no user's, and answers no open approval of this chat.");
  }
  const callIds = parts.flatMap((part) => part.toolCallId ?? []);
  return goOn(exchange, latest.runId, answers, callIds);
}

async function goOn(
  exchange: ChatExchange,
  runId: string,
  answers: ReadonlyMap<string, Answer>,
  callIds: readonly string[],
): Promise<Turn> {
  const run = await exchange.caller.view.open(runId);
  const encoder = new ChunkEncoder(runId);
  let after: string | undefined;
  for await (const event of run.events()) {
    encoder.encode(event);
    if ("cursor" in event) after = event.cursor;
  }
  encoder.continueIn(callIds);
  for (const [requestId, answer] of answers) await respond(exchange, runId, requestId, answer);
  return { run, encoder, after };
}
