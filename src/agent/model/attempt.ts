import { TSManusError } from "../../core/errors.js";
import type { DeltaKind, ModelReply } from "../../core/model.js";
import type { InnerCall } from "../feature.js";

const FIRST_CHUNK_MS = 120_000;
const NEXT_CHUNK_MS = 60_000;

/** One request to a model. It ends when the stream stalls or the signal aborts, even if the adapter does not. */
export function attemptModel(call: InnerCall): Promise<ModelReply> {
  const { clock, limits } = call.origin.context;
  const idleMs = limits.modelIdleMs ?? call.model.idleMs;
  const { model, system, messages, tools, traceparent, signal, isComplete } = call;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const controller = new AbortController();
    let isOver = false;
    let hasBegun = false;

    function end(): void {
      isOver = true;
      cancelTimer();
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
      const leftMs = heardAt + allowedMs - clock.monotonic();
      if (leftMs > 0) {
        cancelTimer = clock.setTimer(Math.min(leftMs, NEXT_CHUNK_MS), checkForStall);
      } else {
        const message = `${model.id} sent nothing for ${allowedMs / 1000} s. If it is only slow, raise modelIdleMs.`;
        fail(new TSManusError("model_error", message, { retryable: true }));
      }
    }
    function onDelta(kind: DeltaKind, text: string): void {
      if (isOver) return;
      hasBegun = true;
      heardAt = clock.monotonic();
      call.onDelta(kind, text);
    }

    function onRestart(): void {
      if (!isOver) call.onRestart?.();
    }

    let heardAt = clock.monotonic();
    let cancelTimer = clock.setTimer(Math.min(idleMs ?? NEXT_CHUNK_MS, NEXT_CHUNK_MS), checkForStall);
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
