import { splitAttachments } from "../../core/attachments.js";
import { isFault } from "../../core/faults.js";
import { type Input, textOf } from "../../core/messages.js";
import type { RunSummary } from "../../core/result.js";
import { isUnfinished } from "../../core/state.js";
import { sha256 } from "../../core/text.js";
import type { RunHandle, RuntimeView } from "../../runtime/api.js";
import { type Order, resume, start } from "../actions.js";
import { HttpError } from "../errors.js";
import { openingOf, turnsOf } from "../history.js";
import type { Exchange } from "../route.js";

/** The ids that a reload gives begin with their run's. */
const RELOADED = /^(run_\w+)\.(input|message|history)\b/;

/**
 * Carries out `useChat`'s edit or, with `isAgain`, its regenerate. Resolves to nothing for a message that has never
 * reached the server, which is then a new one.
 */
export async function rewrite(
  exchange: Exchange,
  latest: RunSummary,
  order: Order,
  isAgain: boolean,
): Promise<RunHandle | undefined> {
  const { view } = exchange.caller;
  const [, reloadedFrom, part] = RELOADED.exec(order.messageId ?? "") ?? [];
  const own =
    part === undefined || part === "input" ? await runBegunBy(view, latest, order.messageId, reloadedFrom) : undefined;
  if (own) return isAgain ? regenerate(exchange, latest, own, order) : edit(exchange, own, order);
  const later = isAgain ? await laterMessages(view, latest) : [];
  if (later.includes(textOf(order.input as Input))) {
    // It answered a question of the latest run, or was added to it, so that run is done again with all that was said.
    const { input } = await openingOf(view, latest);
    const said = [splitAttachments(textOf(input)).goal, ...later].join("\n\n");
    return regenerate(exchange, latest, latest, { ...order, input: said });
  }
  if (isAgain && !reloadedFrom) return undefined;
  const problem = "Only a message that began a turn of this conversation can be changed.";
  throw new HttpError("invalid_input", `${problem} Reload the chat, or send a new message.`, "messageId");
}

async function runBegunBy(
  view: RuntimeView,
  { sessionId }: RunSummary,
  messageId?: string,
  runId?: string,
): Promise<RunSummary | undefined> {
  for await (const run of messageId === undefined ? [] : turnsOf(view, sessionId))
    if (run.messageId === messageId || run.runId === runId) return run;
  return undefined;
}

async function laterMessages(view: RuntimeView, { runId, status }: RunSummary): Promise<string[]> {
  const texts: string[] = [];
  for await (const event of status === "running" ? [] : (await view.open(runId)).events()) {
    if (event.type === "request.answered" && "text" in event.answer) texts.push(event.answer.text);
    if (event.type === "message.sent") texts.push(textOf(event.input));
  }
  return texts;
}

/** The same edit, sent again, finds the run that it began. That one names the run that it was first sent for. */
async function edit(exchange: Exchange, own: RunSummary, order: Order): Promise<RunHandle> {
  const { input } = await openingOf(exchange.caller.view, own);
  const isRepeat = own.replaces && splitAttachments(textOf(input)).goal === textOf(order.input as Input);
  return isRepeat ? exchange.caller.view.open(own.runId) : replace(exchange, own, order);
}

/** `regenerate()` is also how a client tries again after an error. That goes on with the run, and repeats nothing. */
function regenerate(exchange: Exchange, latest: RunSummary, own: RunSummary, order: Order): Promise<RunHandle> {
  const canGoOn = isUnfinished(own.status) || (own.status === "failed" && isFault(own.reason));
  return own.runId === latest.runId && canGoOn ? resume(exchange, own.runId) : replace(exchange, own, order);
}

/** The client does not name the turn's files or its agent again. */
async function replace(exchange: Exchange, own: RunSummary, order: Order): Promise<RunHandle> {
  const { input } = await openingOf(exchange.caller.view, own);
  const files = order.files ?? splitAttachments(textOf(input)).attached;
  const key = sha256(JSON.stringify([own.runId, order.input]));
  return start(exchange, { ...order, files, agent: order.agent ?? own.via ?? own.agent, replaces: own.runId }, key);
}
