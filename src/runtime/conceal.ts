import type { Entry, ToolFinished } from "../core/entries.js";
import type { RunEvent } from "../core/events.js";
import { faultAt, isFault, isFaultyResult } from "../core/faults.js";
import type { Input, Message } from "../core/messages.js";
import type { Request } from "../core/requests.js";
import type { Degraded } from "../core/resilience.js";
import type { FailureReason, RunError, RunResult } from "../core/result.js";
import { ownTraceparent, traceIdOf } from "../core/trace.js";
import { type Caller, hasRole, seesWholeTenant } from "./access.js";

export const WITHHELD = "(Only an admin may read this.)";

/**
 * Takes the text of faults out of what a caller reads, and leaves their codes and the trace id.
 * Every way out of a view passes through it.
 */
export class Concealer {
  readonly #traceId: string;
  /** Whoever settles an outcome must know why it is unknown. */
  readonly #settles: boolean;

  /** Nothing for a caller who may read everything. */
  static for(caller: Caller, traceId: string): Concealer | undefined {
    return seesWholeTenant(caller) ? undefined : new Concealer(traceId, hasRole(caller, "approver"));
  }

  private constructor(traceId: string, settles: boolean) {
    this.#traceId = traceId;
    this.#settles = settles;
  }

  result<Result extends RunResult>(result: Result): Result {
    return { ...this.#ending(result), requests: result.requests.map((request) => this.request(request)) };
  }

  request(request: Request): Request {
    return request.kind === "outcome" && !this.#settles
      ? { ...request, reason: this.#told("The call was interrupted, or it failed") }
      : request;
  }

  entry<Item extends Entry | RunEvent>(item: Item): Item {
    return this.#entry(item) as Item;
  }

  /** Failed results are left out, and so are the runtime's notes, which quote results. */
  messages(messages: readonly Message[]): Message[] {
    return messages.map((message) => this.#message(message));
  }

  #entry(item: Entry | RunEvent): Entry | RunEvent {
    switch (item.type) {
      case "run.finished":
      case "child.finished":
        return this.#ending(item);
      case "child.advanced":
        return { ...this.#ending(item), requests: item.requests.map((request) => this.request(request)) };
      case "model.replied":
        // `why` has the errors of the models that were tried first, and a fingerprint can confirm a guess at the instructions.
        return { ...this.#ending(item), why: undefined, fingerprint: undefined, system: undefined };
      case "model.retrying":
        return { ...item, reason: this.#told("The model failed, and is asked again") };
      case "memory.recalled":
        return item.reason === undefined ? item : { ...item, reason: this.#told("Memory could not be consulted") };
      case "context.compacted":
        return { ...item, checkpoint: undefined, reason: item.reason && this.#told("No summary could be made") };
      case "request.opened":
        return { ...item, request: this.request(item.request) };
      case "tool.finished": {
        const output = this.#output(item);
        return output === item.output ? item : { ...item, output, shown: undefined };
      }
      case "step.finished":
        return item.status === "ok" ? item : { ...item, output: this.#told("The step failed") };
      case "tool.late":
        return { ...item, output: this.#cut(item.output), note: item.note && this.#cut(item.note) };
      // A child is told what the calls of earlier attempts came to.
      case "child.started":
        return { ...item, input: this.#cut(item.input) };
      case "run.started":
        if (item.branch)
          return {
            ...item,
            branch: { ...item.branch, messages: this.messages(item.branch.messages), digest: undefined },
          };
        return item.parent ? { ...item, input: this.#input(item.input) } : item;
      default:
        return item;
    }
  }

  #ending<Ending extends { reason?: FailureReason; error?: RunError; degraded?: Degraded }>(ending: Ending): Ending {
    const { reason, error, degraded } = ending;
    return {
      ...ending,
      ...(error && isFault(reason) && { error: { code: error.code, message: this.#told(`Error ${error.code}`) } }),
      ...(degraded && { degraded: { by: degraded.by, reason: this.#told("The model was unavailable") } }),
    };
  }

  #output(result: ToolFinished): string {
    if (!isFaultyResult(result)) return this.#cut(result.output);
    if (result.status === "ok") return WITHHELD;
    return this.#told(result.status === "unknown" ? "Outcome unknown: it may have happened" : "The call failed");
  }

  #message(message: Message): Message {
    if (message.role === "assistant") return message;
    if (message.role === "user")
      return {
        ...message,
        content: message.fromRuntime && !message.recalled ? WITHHELD : this.#input(message.content),
      };
    const { name: tool, content: output, isError } = message;
    return {
      ...message,
      content: isError || isFaultyResult({ tool, status: "ok", output }) ? WITHHELD : this.#cut(output),
    };
  }

  #input(input: Input): Input {
    if (typeof input === "string") return this.#cut(input);
    return input.map((part) => (part.type === "text" ? { ...part, text: this.#cut(part.text) } : part));
  }

  #cut(text: string): string {
    const at = faultAt(text);
    return at < 0 ? text : text.slice(0, at) + this.#told("an error");
  }

  #told(what: string): string {
    return `${what}. An admin can find the cause by the trace id ${this.#traceId}.`;
  }
}

/** An export's lines as the caller may read them. */
export async function* concealLines(caller: Caller, lines: AsyncIterable<string>): AsyncGenerator<string> {
  if (seesWholeTenant(caller)) return yield* lines;
  let concealer: Concealer | undefined;
  for await (const line of lines) {
    const item = JSON.parse(line) as Entry & { readonly kind: string };
    if (item.type === "run.started")
      concealer = Concealer.for(caller, traceIdOf(item.traceparent ?? ownTraceparent(item.runId)));
    yield item.kind === "entry" && concealer ? `${JSON.stringify(concealer.entry(item))}\n` : line;
  }
}
