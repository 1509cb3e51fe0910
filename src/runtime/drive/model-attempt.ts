import { TSManusError } from "../../core/errors.js";
import type { ModelCall } from "../../core/extension.js";
import type { DeltaKind, ModelReply } from "../../core/model.js";
import { timerMs } from "../../core/settings.js";

const FIRST_CHUNK_MS = 120_000;
const NEXT_CHUNK_MS = 60_000;

/** One request to a model. It ends when the stream stalls or the signal aborts, even if the adapter does not. */
export function attemptModel(call: ModelCall, idleMs: number | undefined = call.model.idleMs): Promise<ModelReply> {
  const { model, system, messages, tools, signal } = call;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const controller = new AbortController();
    let isOver = false;
    let hasBegun = false;

    function end(): void {
      isOver = true;
      clearTimeout(timer);
      signal.removeEventListener("abort", onAbort);
    }
    function fail(error: unknown): void {
      end();
      reject(error);
      controller.abort(error);
    }
    function onAbort(): void {
      fail(signal.reason);
    }
    function onStall(ms: number): void {
      const message = `${model.id} sent nothing for ${ms / 1000} s. If it is only slow, raise modelIdleMs.`;
      fail(new TSManusError("model_error", message, { retryable: true }));
    }
    function wait(ms: number): NodeJS.Timeout {
      return setTimeout(onStall, timerMs(ms), ms);
    }
    function onDelta(kind: DeltaKind, text: string): void {
      if (isOver) return;
      if (hasBegun) {
        timer.refresh();
      } else {
        hasBegun = true;
        clearTimeout(timer);
        timer = wait(idleMs ?? NEXT_CHUNK_MS);
      }
      call.onDelta(kind, text);
    }

    let timer = wait(idleMs ?? FIRST_CHUNK_MS);
    signal.addEventListener("abort", onAbort);
    new Promise<ModelReply>((replied) =>
      replied(model.generate({ system, messages, tools, signal: controller.signal, onDelta })),
    ).then((reply) => {
      end();
      resolve(reply);
    }, fail);
  });
}
