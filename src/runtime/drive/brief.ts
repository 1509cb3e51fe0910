import type { AgentHooks } from "../../core/agent-hooks.js";
import { textOf, type UserMessage } from "../../core/messages.js";
import type { Drive } from "./drive.js";

const BRIEFING_TIMEOUT_MS = 60_000;

export function needsBriefing({ state, run }: Drive): boolean {
  return run.steps === 0 && (state.messages[run.inputAt] as UserMessage).briefedAt === undefined;
}

/** Stores what the agent tells its model beside the run's input. */
export async function brief(drive: Drive, briefing: NonNullable<AgentHooks["brief"]>): Promise<void> {
  const { state, run, info } = drive;
  const told = await briefing({
    run: info,
    input: textOf((state.messages[run.inputAt] as UserMessage).content),
    isFollowUp: state.messages.some((message) => message.role === "user" && message.briefedAt !== undefined),
    signal: AbortSignal.any([drive.signal, AbortSignal.timeout(BRIEFING_TIMEOUT_MS)]),
  });
  await drive.commit(() => ({ entries: [{ type: "context.briefed", ...told }] }));
}
