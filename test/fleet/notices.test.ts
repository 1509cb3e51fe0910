import fc from "fast-check";
import { expect, it } from "vitest";
import { MAX_MESSAGE_BYTES } from "../../src/core/queue.js";
import { EventDispatcher } from "../../src/runtime/events/dispatcher.js";
import { Feed } from "../../src/runtime/events/feed.js";
import { Redactor } from "../../src/runtime/events/redactor.js";
import { Broadcast } from "../../src/runtime/fleet/broadcast.js";
import { PartialReply } from "../../src/runtime/fleet/partial-reply.js";
import { shownText } from "./support.js";

const piece = fc.tuple(fc.string({ unit: "binary", minLength: 1, maxLength: 4 }), fc.constantFrom(1, 1, 1, 700));
const step = fc.oneof(
  { weight: 4, arbitrary: piece.map(([text, times]) => ({ text: text.repeat(times) })) },
  fc.constantFrom("flush", "flush", "lose", "repeat", "retry"),
);

it("whatever is lost or repeated, a viewer sees a start of some attempt, and at last the whole reply", () => {
  const property = fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
    const redactor = new Redactor([]);
    const feed = new Feed(new EventDispatcher(redactor, []), { runId: "r", traceId: "t" } as any, 2);
    const reply = new PartialReply("r", "t", redactor, 2);
    const [events, attempts] = [[] as any[], [""]];
    let isLost = false;
    const publish = (_, message) => {
      expect(Buffer.byteLength(message)).toBeLessThanOrEqual(MAX_MESSAGE_BYTES);
      for (const update of isLost ? [] : JSON.parse(message).updates) events.push(...reply.take(update));
      expect(attempts.some((attempt) => attempt.startsWith(shownText(events)))).toBe(true);
    };
    const broadcast = new Broadcast({ publish } as any, "owner");
    feed.tap = (update) => broadcast.add("r", update);
    for (const each of [...steps, "flush"]) {
      if (typeof each === "object") {
        attempts[attempts.length - 1] += each.text;
        feed.delta("text", each.text);
      } else if (each === "retry") {
        attempts.push("");
        feed.retrying(0, "again");
      } else if (each === "repeat") feed.repeat();
      else {
        isLost = each === "lose";
        broadcast.flush();
      }
    }
    const text = attempts.at(-1);
    if (!steps.includes("lose")) expect(shownText(events)).toBe(text);
    events.push(...reply.before({ type: "model.replied", runId: "r", seq: 3, message: { text } } as any));
    expect(shownText(events)).toBe(text);
  });
  fc.assert(property, { seed: 8, numRuns: 1_000 });
});
