import { createParser } from "eventsource-parser";
import type { RunEvent } from "../core/events.js";
import type { Connection } from "./connection.js";
import { badResponse, parseJson } from "./errors.js";

/** The events of one connection. One that is cut short is left out. */
export async function* eventsIn(response: Response, connection: Connection): AsyncGenerator<RunEvent> {
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream"))
    throw badResponse(response);
  // Safari's streams are not async iterable.
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  const frames: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => frames.push(data) });
  try {
    for (;;) {
      const { done, value } = await connection.wait(reader.read());
      if (done) return;
      parser.feed(decoder.decode(value, { stream: true }));
      for (const frame of frames.splice(0)) {
        const event = parseJson(frame);
        if (typeof event !== "object" || event === null) throw badResponse(response);
        yield event as RunEvent;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
