import type { AgentHooks } from "../../core/agent-hooks.js";
import { withTimeout } from "../../core/clock.js";
import { hasBeenTold, textOf, type UserMessage } from "../../core/messages.js";
import type { AgentRun, Feature } from "../feature.js";
import { paragraphs } from "../prompt.js";

const BRIEFING_TIMEOUT_MS = 60_000;

/** Stores what the agent tells its model beside the run's input, before the first step. `preface` is another feature's part. */
export function briefing(
  brief: NonNullable<AgentHooks["brief"]>,
  preface?: (context: AgentRun) => Promise<string>,
): Feature {
  async function store(context: AgentRun, input: UserMessage): Promise<void> {
    const { state, info, signal, clock, commit } = context;
    const told = await brief({
      run: info,
      input: textOf(input.content),
      isFollowUp: state.messages.some((message) => message.role === "user" && message.briefedAt !== undefined),
      hasTold: (text) => hasBeenTold(state.messages, text),
      signal: withTimeout(clock, BRIEFING_TIMEOUT_MS, signal),
    });
    const text = paragraphs(await preface?.(context), told.text);
    await commit(() => ({ entries: [{ type: "context.briefed", ...told, text }] }));
  }
  return {
    wrapStep(context, next): Promise<void> {
      const input = context.state.messages[context.run.inputAt] as UserMessage;
      return context.run.steps === 0 && input.briefedAt === undefined ? store(context, input) : next(context);
    },
  };
}
