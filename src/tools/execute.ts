import type { ToolStarted } from "../core/entries.js";
import type { ToolOutcome } from "../core/extension.js";
import { Halt } from "../core/halt.js";
import { type Json, stringifyAnything } from "../core/json.js";
import { type HistoryMessage, historyOf, type Message } from "../core/messages.js";
import { MAX_MESSAGE_CHARS } from "../core/requests.js";
import { HAND_OVER } from "../core/resilience.js";
import { clip } from "../core/text.js";
import { delegate } from "./agent-tool.js";
import { type Attempt, attempt, timeoutOf } from "./attempt.js";
import { adoptsAnothers, businessKeyOf, claimKey, resultForAnother } from "./business-keys.js";
import { waitWrite } from "./changes.js";
import { AskDirective, EndDirective, PauseDirective, WaitDirective } from "./directives.js";
import { type AuthorisedCall, mustSettle, WAITING } from "./execution.js";
import { startedWith } from "./interrupted.js";
import { openRequest } from "./requests.js";
import { outputFor, splitImages } from "./results.js";

const MAX_HANDED_OVER = 50;

/** The only place where a tool's `execute` is called: once the intent is stored, and never a second time unless that is safe. */
export async function execute(authorised: AuthorisedCall): Promise<ToolOutcome> {
  const { host, call, tool, input, signal, record } = authorised;
  const earlier = call.started;
  const mayGoOn = call.paused || (earlier?.idempotent && tool.idempotent);
  if (earlier && earlier.effect !== "read" && !(mayGoOn && startedWith(earlier, input))) {
    return { status: "skipped", output: "The call had already started, and is not safe to repeat." };
  }
  const timeoutMs = timeoutOf(tool, input);
  const instead = earlier && tool.agent ? undefined : await commitIntent(authorised);
  if (instead) return instead;
  if (tool.agent) {
    record.ran = await delegate(authorised);
    return record.ran;
  }
  const started = call.started as ToolStarted;
  if (started.adopts && !earlier) {
    record.unresolved = true;
    if (!started.idempotent)
      return { status: "unknown", output: "an earlier call for the same operation was interrupted" };
  }
  const isAnothers = started.adopts !== undefined && (await adoptsAnothers(host, started));
  if (
    signal.aborted ||
    (!earlier && host.calls.middleware.length > 0 && stringifyAnything(input) !== authorised.inputText)
  ) {
    record.ran = record.unresolved
      ? undefined
      : { status: "refused", output: "Not run: it was stopped, or its input changed, just before its start." };
    return record.ran ?? { status: "skipped", output: "the call was stopped" };
  }
  const onLate = (late: Attempt): void => {
    if (started.effect === "read") return;
    // A call that would go on to wait has no result yet, so its outcome stays unknown.
    if (late.kind === "returned" && !isParking(late.value))
      host.reportLate(started, {
        status: "ok",
        output: outputFor(call, late.value),
        schedules: late.changes?.schedules,
      });
    if (late.kind === "refused") host.reportLate(started, { status: "refused", output: late.reason });
  };
  const options = { host, call, timeoutMs, traceparent: authorised.traceparent, signal, onLate };
  const result = await attempt((ctx) => {
    const value = tool.execute(input as never, ctx);
    if (!isAnothers) return value;
    return Promise.resolve(value).then((given) => (isParking(given) ? given : resultForAnother(call)));
  }, options);
  if (result.kind === "interrupted" && host.signal.aborted) throw new Halt();
  record.ran = await interpret(authorised, started, result);
  return record.ran;
}

function handOverOf(messages: readonly Message[]): { handOver: true; conversation: HistoryMessage[] } {
  const latest = historyOf(messages).slice(-MAX_HANDED_OVER);
  return {
    handOver: true,
    conversation: latest.map(({ role, text }) => ({ role, text: clip(text, MAX_MESSAGE_CHARS) })),
  };
}

function isParking(value: unknown): boolean {
  return value instanceof WaitDirective || value instanceof AskDirective;
}

async function commitIntent(authorised: AuthorisedCall): Promise<ToolOutcome | undefined> {
  const { host, call, tool, effect } = authorised;
  const key = businessKeyOf(authorised);
  const started: ToolStarted = {
    type: "tool.started",
    callId: call.id,
    tool: tool.name,
    input: JSON.parse(authorised.inputText) as Json,
    effect,
    ...(tool.idempotent && { idempotent: true }),
    ...(key && { key }),
    ...(call.started?.adopts && { adopts: call.started.adopts }),
  };
  host.checkMayStart();
  if (key) return claimKey(authorised, started, key);
  await host.commit(() => ({ entries: [started], flush: effect === "external" || effect === "exec" }));
  return undefined;
}

async function interpret(authorised: AuthorisedCall, started: ToolStarted, result: Attempt): Promise<ToolOutcome> {
  const { host, call, tool, record } = authorised;
  // A refusal speaks for its own attempt, so it does not resolve an earlier one.
  if (result.kind === "refused") return { status: "refused", output: result.reason };
  if (result.kind !== "returned") {
    const what = `${tool.name} ${result.kind === "threw" ? "failed: " : ""}${result.reason}`;
    // A throw says nothing about the outside world: a connection can reset after the charge went through.
    record.unresolved ||= result.kind === "threw" ? mustSettle(started) : started.effect !== "read";
    if (record.unresolved) return { status: "unknown", output: what };
    return {
      status: "error",
      output: `${what}\nChange the arguments or try another way; the same call is likely to fail again.`,
    };
  }
  const wasUnresolved = record.unresolved;
  record.unresolved = false;
  const { value, changes } = result;
  if (value instanceof WaitDirective) {
    await host.commit(() => waitWrite(host, call, value, changes));
    return WAITING;
  }
  if (value instanceof PauseDirective) {
    const { question, details, state: continuation, isMidway } = value;
    const mayHaveActed = wasUnresolved || (isMidway && started.effect !== "read");
    const pause = { continuation, ...(mayHaveActed && { mayHaveActed }) };
    await openRequest(host, call, started.input, { kind: "question", question, ...details }, pause);
    return WAITING;
  }
  if (value instanceof AskDirective) {
    // An answer does not say whether the operation was done, so the key could be neither kept nor freed.
    record.unresolved = started.key !== undefined;
    if (record.unresolved)
      return {
        status: "unknown",
        output: `${tool.name} has a business key, and so cannot use ctx.ask. Ask in a tool of its own`,
      };
    const handOver = tool.protocol && tool.name === HAND_OVER ? handOverOf(host.state.messages) : undefined;
    await openRequest(host, call, started.input, { kind: "question", question: value.question, ...handOver });
    return WAITING;
  }
  record.changes = changes;
  record.ending = value instanceof EndDirective ? value.ending : undefined;
  if (record.ending) return { status: "ok", output: outputFor(call, record.ending.text || "Done.") };
  const { output = outputFor(call, value), images } = (!call.isStep && splitImages(value)) || {};
  record.images = images;
  return { status: "ok", output };
}
