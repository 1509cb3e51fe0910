import type { MemoryRecalled } from "../../core/entries.js";
import { messageOf } from "../../core/errors.js";
import { textOf, type UserMessage } from "../../core/messages.js";
import type { RunExecution } from "../../runtime/execution/execution.js";
import { RunFailure } from "../../core/run-failure.js";

const RECALL_TIMEOUT_MS = 30_000;

/** Consults long-term memory before the first step. The answer is stored, so that later prompts begin the same way. */
export async function recall(execution: RunExecution): Promise<void> {
  const { agent, state, run, info } = execution;
  const initial = run.memories ?? [];
  const input = textOf((state.messages[run.inputAt] as UserMessage).content);
  const signal = AbortSignal.any([execution.signal, AbortSignal.timeout(RECALL_TIMEOUT_MS)]);
  const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  aborted.catch(() => {});
  let recalled: MemoryRecalled;
  try {
    const text = await Promise.race([agent.memory?.brief(info, input, initial, signal), aborted]);
    // A session's later runs often recall the same facts, which the model still has.
    const isKnown = state.messages.some((message) => message.role === "user" && message.content === text);
    recalled = { type: "memory.recalled", text: isKnown ? undefined : text };
  } catch (error) {
    if (initial.length > 0) {
      throw new RunFailure(
        "store_error",
        `The request's memories could not be kept: ${messageOf(error)}. Resume the run to try again.`,
      );
    }
    recalled = { type: "memory.recalled", reason: messageOf(error) };
  }
  await execution.commit(() => ({ entries: [recalled] }));
}
