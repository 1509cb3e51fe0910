import { TSManusError } from "../../core/errors.js";
import type { DeltaKind, ModelReply } from "../../core/model.js";
import type { InnerCall } from "../feature.js";

const FIRST_CHUNK_MS = 120_000;
const NEXT_CHUNK_MS = 60_000;
/** Keep-alives hold a reply that does not grow for this many waits: by default 10 minutes, as long as DeepSeek queues one. */
const MAX_KEPT_ALIVE_WAITS = 10;

/** One request to a model. It ends when the stream stalls or the signal aborts, even if the adapter does not. */
export function attemptModel(call: InnerCall): Promise<ModelReply> {
  const { clock, limits, meter } = call.origin.context;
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
      if (!isOver) meter.failures = { attempts: (meter.failures?.attempts ?? 0) + 1, until: clock.monotonic() };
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
      const keptAliveMs = MAX_KEPT_ALIVE_WAITS * (idleMs ?? NEXT_CHUNK_MS);
      const isKeptAlive = heardAt + allowedMs > grewAt + keptAliveMs;
      const leftMs = (isKeptAlive ? grewAt + keptAliveMs : heardAt + allowedMs) - clock.monotonic();
      if (leftMs > 0) {
        cancelTimer = clock.setTimer(Math.min(leftMs, NEXT_CHUNK_MS), checkForStall);
      } else {
        const sent = isKeptAlive ? `only keep-alives for ${keptAliveMs / 1000}` : `nothing for ${allowedMs / 1000}`;
        const message = `${model.id} sent ${sent} s. If it is only slow, raise modelIdleMs.`;
        fail(new TSManusError("model_error", message, { retryable: true }));
      }
    }
    function onDelta(kind: DeltaKind, text: string): void {
      if (isOver) return;
      hasBegun = true;
      grewAt = heardAt = clock.monotonic();
      call.onDelta(kind, text);
    }
    function onKeepAlive(): void {
      heardAt = clock.monotonic();
    }
    function onRestart(): void {
      if (!isOver) call.onRestart?.();
    }

    let heardAt = clock.monotonic();
    let grewAt = heardAt;
    if (meter.failures) meter.failures.until = heardAt;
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
          onKeepAlive,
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
