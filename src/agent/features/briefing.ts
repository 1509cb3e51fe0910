import type { AgentHooks } from "../../core/agent-hooks.js";
import { withTimeout } from "../../core/clock.js";
import { textOf, type UserMessage } from "../../core/messages.js";
import type { AgentRun, Feature } from "../feature.js";

const BRIEFING_TIMEOUT_MS = 60_000;

/** Stores what the agent tells its model beside the run's input, before the first step. */
export function briefing(brief: NonNullable<AgentHooks["brief"]>): Feature {
  async function store({ state, info, signal, clock, commit }: AgentRun, input: UserMessage): Promise<void> {
    const told = await brief({
      run: info,
      input: textOf(input.content),
      isFollowUp: state.messages.some((message) => message.role === "user" && message.briefedAt !== undefined),
      signal: withTimeout(clock, BRIEFING_TIMEOUT_MS, signal),
    });
    await commit(() => ({ entries: [{ type: "context.briefed", ...told }] }));
  }
  return {
    wrapStep(context, next): Promise<void> {
      const input = context.state.messages[context.run.inputAt] as UserMessage;
      return context.run.steps === 0 && input.briefedAt === undefined ? store(context, input) : next(context);
    },
  };
}
