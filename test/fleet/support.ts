import { createRuntime } from "tsmanus";
import { bullQueue } from "tsmanus/worker";
import { onTestFinished } from "vitest";
import { freshStoreUrl, storeAt } from "../support/databases.js";

export const QUEUES = ["postgres", "redis"] as const;

/** Runtimes that share nothing but one real server, which is their store and their queue. */
export function fleetOn(context, kind, agents) {
  const url = freshStoreUrl(context, kind);
  const errors: string[] = [];
  async function server({ tamper = (queue) => queue, ...options }: any = {}) {
    const queue = tamper(bullQueue(url, { onError: ({ message }) => errors.push(message) }));
    const runtime = createRuntime({ agents, store: await storeAt(url), queue, ...options });
    onTestFinished(() => runtime.close({ timeoutMs: 0 }));
    return runtime;
  }
  async function worker({ concurrency, ...options }: any = {}) {
    const runtime = await server(options);
    await runtime.work({ concurrency });
    return runtime;
  }
  return { url, errors, server, worker };
}

/** Reads events into a list that can be looked at while they come. */
export function watch(run, options = {}) {
  const events: any[] = [];
  const done = (async () => {
    for await (const event of run.events(options)) events.push(event);
    return events;
  })();
  return { events, done, text: (type = "text.delta") => shownText(events, type) };
}

/** What a viewer shows who adds up the deltas, and starts again when told to. */
export function shownText(events, type = "text.delta") {
  const from = events.findLastIndex((event) => event.type === "model.retrying") + 1;
  return events
    .slice(from)
    .flatMap((event) => (event.type === type ? event.text : []))
    .join("");
}
