import type { StateWrite } from "../core/entries.js";
import type { JobChange } from "../core/jobs.js";
import type { ScheduleDraft } from "../core/schedules.js";
import type { CallState } from "../core/state.js";
import type { Write } from "../core/write.js";
import type { WaitDirective } from "./directives.js";
import type { CallHost } from "./host.js";
import type { CallResult } from "./plan.js";
import type { MemoryDraft } from "./working-memory.js";

export const CHANGES_NOT_STORED = "The call ran, but nothing was saved or scheduled";

/** What an attempt has asked to have stored with its result. */
export interface Changes {
  readonly memory?: MemoryDraft;
  readonly schedules?: readonly ScheduleDraft[];
}

export interface StoredChanges {
  readonly state?: readonly StateWrite[];
  readonly jobs?: readonly JobChange[];
  /** Why none of them is stored, as a clause. */
  readonly refusal?: string;
}

/** All of the changes are stored, or none. Call it within the write's decision. */
export async function changesToStore(host: CallHost, { memory, schedules }: Changes): Promise<StoredChanges> {
  const jobs = schedules && (await host.schedules.jobsFor(host.info, schedules));
  if (typeof jobs === "string") return { refusal: jobs };
  const refusal = memory?.staleness();
  const state = memory?.writes();
  return refusal ? { refusal } : { jobs, ...(state?.length && { state }) };
}

/** The write that begins a wait. The call has been made, so it waits even if its changes are refused. */
export async function waitWrite(
  host: CallHost,
  call: CallState,
  { signal, ms }: WaitDirective,
  changes: Changes = {},
): Promise<Write> {
  const { refusal: reason, jobs, state } = await changesToStore(host, changes);
  const until = ms === undefined ? undefined : Math.ceil(host.clock.now() + ms);
  return {
    entries: [{ type: "tool.waiting", callId: call.id, tool: call.tool ?? "", signal, until, state, reason }],
    jobs,
  };
}

/** What a call that has happened comes to if its changes were refused. A workflow's step fails, since it reads no notes. */
export function withoutChanges({ isStep }: CallState, output: string, refusal: string): CallResult {
  return {
    status: isStep ? "error" : "ok",
    output: `${output}\n${CHANGES_NOT_STORED}: ${refusal}.`,
  };
}
