import { hasCode, messageOf } from "../core/errors.js";
import type { RunEvent } from "../core/events.js";
import type { Answer, Request } from "../core/requests.js";
import { isUnfinished } from "../core/state.js";
import type { RunHandle } from "../runtime/api.js";
import type { Host } from "./host.js";
import { promptFor } from "./prompts.js";
import type { Signals } from "./signals.js";
import type { Keyboard } from "./terminal/keyboard.js";
import type { Progress } from "./views/progress.js";

/** Settles one run's requests, one at a time: by `--yes`, or by asking the user. */
export class RequestPrompter {
  /** The requests that were put to the user, who need not be shown them, or their own answers, again. */
  readonly promptedIds = new Set<string>();
  readonly #host: Host;
  readonly #runId: string;
  readonly #signals: Signals;
  readonly #keyboard: Keyboard | undefined;
  readonly #progress: Progress | undefined;
  /** A request comes up once. One that was left for later does not hold up the others. */
  readonly #seenIds = new Set<string>();
  #prompt: { readonly requestId: string; readonly withdrawal: AbortController } | undefined;
  #queue: Promise<void> = Promise.resolve();
  #continued: RunHandle | undefined;

  constructor(host: Host, runId: string, signals: Signals, keyboard?: Keyboard, progress?: Progress) {
    this.#host = host;
    this.#runId = runId;
    this.#signals = signals;
    this.#keyboard = keyboard;
    this.#progress = progress;
  }

  /** A child's request is taken up at once, since other children go on meanwhile. */
  onEvent(event: RunEvent): void {
    const isClosed = event.type === "request.answered" && event.requestId === this.#prompt?.requestId;
    if (isClosed || event.type === "run.finished") this.withdraw();
    if (event.type !== "request.opened" || event.runId === this.#runId) return;
    const { id, kind } = event.request;
    if (!this.#keyboard && !(this.#host.flags.yes && kind === "approval")) return;
    this.#queue = this.#queue.then(async () => {
      const { status, requests } = await this.#host.view.get(this.#runId);
      if (!isUnfinished(status)) return;
      this.#continued = (await this.settleOne(requests.filter((each) => each.id === id))) ?? this.#continued;
    });
    // It is thrown by `drain`.
    this.#queue.catch(() => undefined);
  }

  /** Takes down the prompt, if one is open. */
  withdraw(): void {
    if (!this.#prompt) return;
    this.promptedIds.delete(this.#prompt.requestId);
    this.#prompt.withdrawal.abort();
  }

  /** Waits for the requests that were taken up. Gives a handle if one of them was settled since the last call. */
  async drain(): Promise<RunHandle | undefined> {
    await this.#queue;
    const continued = this.#continued;
    this.#continued = undefined;
    return continued;
  }

  /** Gives nothing where no request can be settled here and now. */
  async settleOne(open: readonly Request[]): Promise<RunHandle | undefined> {
    const { screen, view, flags } = this.#host;
    const requests = open.filter(({ id }) => !this.#seenIds.has(id));
    const granted = flags.yes ? requests.find(({ kind }) => kind === "approval") : undefined;
    const request = granted ?? requests[0];
    if (!request || this.#signals.either.aborted) return undefined;
    this.#seenIds.add(request.id);
    const answer = granted ? { approve: true } : await this.#ask(request);
    if (!answer || this.#signals.either.aborted) return undefined;
    try {
      return await view.respond(this.#runId, request.id, answer);
    } catch (error) {
      if (!hasCode(error, "request_closed") && !hasCode(error, "forbidden")) throw error;
      screen.warn(messageOf(error));
      this.promptedIds.delete(request.id);
      if (!hasCode(error, "request_closed")) return undefined;
      // It was answered elsewhere, or it expired, while the prompt stood open.
      return (await view.get(this.#runId)).status === "failed" ? view.open(this.#runId) : view.resume(this.#runId);
    }
  }

  async #ask(request: Request): Promise<Answer | undefined> {
    if (!this.#keyboard) return undefined;
    const withdrawal = new AbortController();
    const signal = AbortSignal.any([this.#signals.either, withdrawal.signal]);
    this.promptedIds.add(request.id);
    this.#prompt = { requestId: request.id, withdrawal };
    this.#progress?.hold();
    try {
      const task = this.#progress?.descriptionOf(request.origin?.taskId);
      const answer = await promptFor(this.#host.screen, this.#keyboard, request, signal, task);
      return withdrawal.signal.aborted ? undefined : answer;
    } finally {
      this.#prompt = undefined;
      this.#progress?.release();
    }
  }
}
