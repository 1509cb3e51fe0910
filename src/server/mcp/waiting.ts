import type { ServerContext } from "@modelcontextprotocol/server";
import type { RunResult } from "../../core/result.js";
import type { RunHandle } from "../../runtime/api.js";
import { HttpError, httpErrorOf } from "../errors.js";
import type { Exchange } from "../route.js";

/**
 * Gives the run of `act` once it is finished or waiting, or as it stands after `seconds`. The call counts as an open
 * stream. A shutdown, a cancelled call and a lost connection end only the watching.
 */
export async function awaitRun(
  { caller, streams }: Exchange,
  { mcpReq }: ServerContext,
  seconds: number,
  act: () => Promise<RunHandle>,
): Promise<RunResult> {
  const progressToken = mcpReq._meta?.progressToken;
  let run: RunHandle | undefined;
  let progress = 0;
  const beat = (): void => {
    if (!run || progressToken === undefined) return;
    const params = { progressToken, progress: ++progress, message: `Run ${run.id} is under way.` };
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
  };
  const stop = new AbortController();
  streams.checkRoom(caller.tenant);
  const release = streams.hold(caller.tenant, stop, beat);
  const timer = setTimeout(() => stop.abort(), seconds * 1_000);
  try {
    run = await act();
    beat();
    return await resultOf(run, AbortSignal.any([stop.signal, mcpReq.signal]), caller.view.get);
  } finally {
    clearTimeout(timer);
    release();
  }
}

/** An error names the run, so that the caller does not start another. */
async function resultOf(
  run: RunHandle,
  signal: AbortSignal,
  get: (runId: string) => Promise<RunResult>,
): Promise<RunResult> {
  try {
    return await run.result({ signal }).catch((error) => (signal.aborted ? get(run.id) : Promise.reject(error)));
  } catch (cause) {
    const { code, message } = httpErrorOf(cause);
    if (code === "not_found") throw cause;
    const advice = `Run ${run.id} is stored: call get_run later, and do not start it again.`;
    throw Object.assign(new HttpError(code, `${message.replace(" Try again.", "")} ${advice}`), { cause });
  }
}
