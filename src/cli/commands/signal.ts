import { messageOf } from "../../core/errors.js";
import { parseKeepingDigits } from "../../core/large-integers.js";
import { resultIn } from "../../core/projection.js";
import type { RunResult } from "../../core/result.js";
import { signalKey } from "../../core/signals.js";
import type { StoredRun } from "../../core/store.js";
import type { WaiterJob } from "../../runtime/jobs/waiters.js";
import { EXIT, wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { agentNamed, type Host, warnOfMissingAgent, withHost } from "../host.js";
import { requireServers } from "../mcp/servers.js";
import { RunPresenter } from "../run-presenter.js";
import type { Screen } from "../terminal/screen.js";
import { contextOfRun } from "../workspace.js";

export async function signal(screen: Screen, flags: Flags, [name = "", json]: readonly string[]): Promise<number> {
  const payload = json === undefined ? undefined : readPayload(json);
  return withHost(screen, flags, "continue", async (host) => {
    const { view, store, storeChoice, servers } = host;
    if (!storeChoice.exists) throw wrongCall(`There is no store at ${storeChoice.name}, so nothing was sent.`);
    const waiter = await firstWaiter(host, name);
    if (waiter) requireServers(servers, waiter.summary.runId, await contextOfRun(store, waiter.summary));
    const results: RunResult[] = [];
    const presenter = new RunPresenter(host, (result) => results.push(result));
    await presenter.prepareModel();
    const receipt = await view.signal(name, payload, { idempotencyKey: flags.idempotencyKey });
    let code: number = EXIT.completed;
    for (const runId of receipt.runIds) {
      const run = await view.get(runId);
      const knownUpTo = runId === waiter?.summary.runId ? waiter.lastSeq : 0;
      const hasAgent = agentNamed(host.agentSet, run.agent) !== undefined;
      if (!hasAgent) {
        warnOfMissingAgent(host, "signal", run);
        results.push(resultIn(run));
      }
      const ended = hasAgent ? await presenter.continue(run, () => view.open(runId), knownUpTo) : EXIT.waiting;
      code ||= ended;
    }
    if (flags.json) screen.json({ ...receipt, results });
    else if (receipt.isRepeat) screen.print("This key has been used, so nothing was sent.");
    else if (receipt.runIds.length === 0) screen.print("No run has taken this signal. It is kept for 7 days.");
    return code;
  });
}

function readPayload(json: string): unknown {
  try {
    return parseKeepingDigits(json);
  } catch (cause) {
    throw wrongCall(`The payload must be JSON, such as '{"paid":true}' or '"some text"'. ${messageOf(cause)}`, cause);
  }
}

/** The root of the run that has waited longest, which is the one that the signal will wake. */
async function firstWaiter({ store, tenant }: Host, name: string): Promise<StoredRun | undefined> {
  const [job] = (await store.jobs?.list({ kind: "wait", key: signalKey(tenant, name), limit: 1 })) ?? [];
  const run = job && (await store.getRun((job as WaiterJob).data.runId));
  return run?.summary.root ? store.getRun(run.summary.root.runId) : run;
}
