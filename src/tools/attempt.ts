import { messageOf } from "../core/errors.js";
import type { CallState } from "../core/state.js";
import type { Directive, RunEnding, Tool, ToolContext } from "../core/tool.js";
import { idempotencyKeyOf } from "./execution.js";
import type { CallHost } from "./host.js";
import { withLazyMembers } from "./lazy-members.js";
import { MemoryDraft } from "./working-memory.js";

const DEFAULT_TIMEOUT_MS = 30_000;

class Refusal extends Error {}

export function isRefusal(error: unknown): boolean {
  return error instanceof Refusal;
}

export class EndDirective implements Directive {
  readonly directive = "end";
  readonly ending: RunEnding;

  constructor({ text, gaveUp, files }: RunEnding) {
    this.ending = { text: String(text ?? ""), ...(gaveUp && { gaveUp }), ...(files?.length && { files: [...files] }) };
  }
}

export class AskDirective implements Directive {
  readonly directive = "ask";
  readonly question: string;

  constructor(question: string) {
    this.question = String(question);
  }
}

export type Attempt =
  | { readonly kind: "returned"; readonly value: unknown; readonly memory?: MemoryDraft }
  | { readonly kind: "refused" | "threw" | "interrupted"; readonly reason: string };

export interface AttemptOptions {
  readonly host: CallHost;
  readonly call: CallState;
  readonly timeoutMs: number;
  /** Defaults to the run's. */
  readonly traceparent?: string;
  readonly signal: AbortSignal;
  /** Gets what the work comes to after it was given up. */
  readonly onLate?: (attempt: Attempt) => void;
}

export function timeoutOf(tool: Tool, input: unknown): number {
  const ms = typeof tool.timeoutMs === "function" ? tool.timeoutMs(input as never) : tool.timeoutMs;
  return ms !== undefined && ms > 0 ? ms : DEFAULT_TIMEOUT_MS;
}

function refuse(reason: string): never {
  throw new Refusal(reason);
}

function endRun(ending: RunEnding): Directive {
  return new EndDirective(ending);
}

function ask(question: string): Directive {
  return new AskDirective(question);
}

/** Runs a tool's code once. It resolves at the timeout or the abort even if the code ignores its signal. */
export function attempt(work: (ctx: ToolContext) => unknown, options: AttemptOptions): Promise<Attempt> {
  const { host, call, timeoutMs, signal, onLate } = options;
  const controller = new AbortController();
  let memory: MemoryDraft | undefined;
  const ctx = withLazyMembers(
    {
      callId: call.id,
      idempotencyKey: idempotencyKeyOf(host.info.runId, call),
      services: host.calls.services,
      store: host.store,
      hiddenTools: host.run.turn?.hiddenTools,
      refuse,
      endRun,
      ask,
      ...host.info,
      traceparent: options.traceparent ?? host.info.traceparent,
    },
    {
      signal: () => controller.signal,
      state: () => (memory ??= new MemoryDraft(host.state.memory)),
      scope: () => host.scope(),
    },
  );
  return new Promise((resolve) => {
    let isOver = false;
    const end = (result: Attempt): void => {
      if (isOver) {
        onLate?.(result);
        return;
      }
      isOver = true;
      cancelTimer();
      signal.removeEventListener("abort", onAbort);
      resolve(result);
    };
    const interrupt = (reason: string, name: string): void => {
      end({ kind: "interrupted", reason });
      controller.abort(new DOMException(`The call ${reason}.`, name));
    };
    const onAbort = (): void => interrupt("was interrupted", "AbortError");
    const onTimeout = (): void => interrupt(`timed out after ${timeoutMs} ms`, "TimeoutError");
    const cancelTimer = host.clock.setTimer(timeoutMs, onTimeout);
    signal.addEventListener("abort", onAbort);
    new Promise((returned) => returned(work(ctx))).then(
      (value) => end({ kind: "returned", value, memory }),
      (error) => end({ kind: isRefusal(error) ? "refused" : "threw", reason: messageOf(error) }),
    );
  });
}
