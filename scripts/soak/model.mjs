import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Judges a request with none of the library's code: each call is followed by its result. */
function isWellFormed(messages) {
  let open = [];
  for (const { role, calls, callId } of messages) {
    if (role === "tool" ? open.shift() !== callId : open.length > 0) return false;
    if (role === "assistant") open = calls.map(({ id }) => id);
  }
  return open.length === 0 && messages.at(-1).role !== "assistant";
}

/**
 * A model that makes the calls of `turnsOf(job)`, and makes one again if it did not happen. The next reply follows from
 * the history alone, so a reply that a kill lost is given again.
 */
export function modelOf(turnsOf) {
  return {
    id: "scripted",
    async generate({ messages, onDelta }) {
      if (!isWellFormed(messages)) appendFileSync("malformed", `${JSON.stringify(messages)}\n`);
      const isDone = (name) => messages.some((each) => each.name === name && !each.content.includes("did not happen"));
      const turns = turnsOf(Number(messages[0].content)).map((turn) => turn.filter(([name]) => !isDone(name)));
      const calls = (turns.find((turn) => turn.length > 0) ?? []).map(([name, input], index) => ({
        id: `call_${index}`,
        name,
        arguments: JSON.stringify(input),
      }));
      onDelta("text", "Working.");
      await sleep(1);
      return { message: { role: "assistant", text: "Working.", calls } };
    },
  };
}
