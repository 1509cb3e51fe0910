import { systemClock } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import type { ModelCall } from "../../core/extension.js";
import type { DeltaKind, ModelReply } from "../../core/model.js";

const FIRST_CHUNK_MS = 120_000;
const NEXT_CHUNK_MS = 60_000;

/** One request to a model. It ends when the stream stalls or the signal aborts, even if the adapter does not. */
export function attemptModel(call: ModelCall, idleMs: number | undefined = call.model.idleMs): Promise<ModelReply> {
  const { model, system, messages, tools, traceparent, signal, isComplete } = call;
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
    // One timer that looks at the clock when it fires costs far less than moving it for each delta.
    function checkForStall(): void {
      const allowedMs = idleMs ?? (hasBegun ? NEXT_CHUNK_MS : FIRST_CHUNK_MS);
      const leftMs = heardAt + allowedMs - systemClock.monotonic();
      if (leftMs > 0) {
        timer = setTimeout(checkForStall, Math.min(leftMs, NEXT_CHUNK_MS));
      } else {
        const message = `${model.id} sent nothing for ${allowedMs / 1000} s. If it is only slow, raise modelIdleMs.`;
        fail(new TSManusError("model_error", message, { retryable: true }));
      }
    }
    function onDelta(kind: DeltaKind, text: string): void {
      if (isOver) return;
      hasBegun = true;
      heardAt = systemClock.monotonic();
      call.onDelta(kind, text);
    }

    function onRestart(): void {
      if (!isOver) call.onRestart?.();
    }

    let heardAt = systemClock.monotonic();
    // The lease's timer holds the process, and an unreferenced timer is cheaper to set and clear.
    let timer = setTimeout(checkForStall, Math.min(idleMs ?? NEXT_CHUNK_MS, NEXT_CHUNK_MS)).unref();
    signal.addEventListener("abort", onAbort);
    new Promise<ModelReply>((replied) =>
      replied(
        model.generate({
          system,
          messages,
          tools,
          traceparent,
          signal: controller.signal,
          onDelta,
          onRestart,
          isComplete,
        }),
      ),
    ).then((reply) => {
      end();
      resolve(reply);
    }, fail);
  });
}
