import { readRuns } from "../../core/paging.js";
import type { StoredRun } from "../../core/store.js";
import type { Engine } from "../engine.js";
import { isOrphan } from "../takeover.js";
import type { Fleet } from "./fleet.js";

/** Wakes the runs whose owners are gone. With `refill`, also those that should be in the queue already. */
export async function wakeOrphans(engine: Engine, fleet: Fleet, refill: boolean): Promise<void> {
  const orphans: StoredRun[] = [];
  for await (const record of readRuns(engine.store, { status: "running" }))
    if ((refill || record.owner !== undefined) && isOrphan(engine, record)) orphans.push(record);
  for (const record of orphans.reverse()) fleet.wake(record);
}
