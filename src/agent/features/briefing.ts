import type { AgentHooks } from "../../core/agent-hooks.js";
import { textOf, type UserMessage } from "../../core/messages.js";
import type { RunExecution } from "../../runtime/execution/execution.js";

const BRIEFING_TIMEOUT_MS = 60_000;

export function needsBriefing({ state, run }: RunExecution): boolean {
  return run.steps === 0 && (state.messages[run.inputAt] as UserMessage).briefedAt === undefined;
}

/** Stores what the agent tells its model beside the run's input. */
export async function brief(execution: RunExecution, briefing: NonNullable<AgentHooks["brief"]>): Promise<void> {
  const { state, run, info } = execution;
  const told = await briefing({
    run: info,
    input: textOf((state.messages[run.inputAt] as UserMessage).content),
    isFollowUp: state.messages.some((message) => message.role === "user" && message.briefedAt !== undefined),
    signal: AbortSignal.any([execution.signal, AbortSignal.timeout(BRIEFING_TIMEOUT_MS)]),
  });
  await execution.commit(() => ({ entries: [{ type: "context.briefed", ...told }] }));
}
