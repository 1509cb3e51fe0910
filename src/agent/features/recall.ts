import { untilAborted } from "../../core/abort.js";
import { withTimeout } from "../../core/clock.js";
import type { MemoryRecalled } from "../../core/entries.js";
import { messageOf } from "../../core/errors.js";
import type { AgentMemory } from "../../core/memory.js";
import { textOf, type UserMessage } from "../../core/messages.js";
import { RunFailure } from "../../core/run-failure.js";
import type { AgentRun, Feature } from "../feature.js";

const RECALL_TIMEOUT_MS = 30_000;

/** Consults long-term memory before the first step. The answer is stored, so that later prompts begin the same way. */
export function recall(memory: AgentMemory | undefined): Feature {
  return {
    tools: memory?.tools,
    // A run that began with memory must go on if the agent has lost it since.
    wrapStep: (context, next) => (context.run.memories ? consult(context, memory) : next(context)),
  };
}

async function consult(context: AgentRun, memory: AgentMemory | undefined): Promise<void> {
  const { state, run, info } = context;
  const initial = run.memories ?? [];
  const input = textOf((state.messages[run.inputAt] as UserMessage).content);
  const signal = withTimeout(context.clock, RECALL_TIMEOUT_MS, context.signal);
  let recalled: MemoryRecalled;
  try {
    const text = await untilAborted(memory?.brief(info, input, initial, signal), signal);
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
  await context.commit(() => ({ entries: [recalled] }));
}
