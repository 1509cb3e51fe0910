import { createParser } from "eventsource-parser";
import type { RunEvent } from "../../../src/core/events.js";
import type { RunStatus } from "../../../src/core/result.js";
import type { RunView } from "../run/view.js";
import { changes } from "../state/requests.js";
import { ApiError, request } from "./http.js";

/** A stream ends when its run waits or fails, and someone else may make the run go on. */
const PAUSE_MS: Readonly<Partial<Record<RunStatus, number>>> = { running: 1_000, waiting: 2_000, failed: 10_000 };
/** Three of the server's heartbeats. */
const SILENCE_MS = 45_000;

export interface Follower {
  onOpen(): void;
  /** Must fold the event into the view, whose cursor and status decide what is asked for next. */
  onEvent(event: RunEvent): void;
  onError(error: ApiError): void;
}

/** Gives each stored event once and in order, over as many connections as it takes. */
export async function follow(view: RunView, signal: AbortSignal, follower: Follower): Promise<void> {
  while (!signal.aborted) {
    while (document.hidden) await pause(SILENCE_MS);
    const changesSeen = changes.value;
    let hasFailed = false;
    try {
      await connect(view, signal, follower);
    } catch (cause) {
      if (signal.aborted) return;
      const error = cause instanceof ApiError ? cause : new ApiError(0, String(cause));
      if (!document.hidden) follower.onError(error);
      if (!error.canPass) return;
      hasFailed = true;
    }
    const pauseMs = PAUSE_MS[hasFailed ? "running" : view.root.status];
    if (pauseMs === undefined) return;
    if (changes.value === changesSeen) await pause(pauseMs);
  }
}

async function connect(
  { root: { runId }, cursor }: RunView,
  signal: AbortSignal,
  { onOpen, onEvent }: Follower,
): Promise<void> {
  const connection = new AbortController();
  const hangUp = (): void => connection.abort();
  // A browser has six connections to a host for all of its tabs, so a hidden tab gives its own back.
  document.addEventListener("visibilitychange", hangUp);
  let silence = setTimeout(hangUp, SILENCE_MS);
  try {
    const response = await request(`runs/${runId}/events`, {
      headers: cursor ? { "last-event-id": cursor } : {},
      signal: AbortSignal.any([signal, connection.signal]),
    });
    onOpen();
    const parser = createParser({ onEvent: ({ data }) => onEvent(JSON.parse(data)) });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MS);
      signal.throwIfAborted();
      parser.feed(chunk.value);
    }
  } finally {
    clearTimeout(silence);
    document.removeEventListener("visibilitychange", hangUp);
  }
}

/** A change ends it early, and coming into view is one. */
function pause(ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(end, ms);
    const stopListening = changes.listen(end);
    function end(): void {
      clearTimeout(timer);
      stopListening();
      resolve();
    }
  });
}
