import { TSManusError } from "../../core/errors.js";
import { readRuns } from "../../core/paging.js";
import { checkNames } from "../../core/settings.js";
import type { Store } from "../../core/store.js";
import { existsAt, locateStore } from "../locate.js";
import { CLAIMS } from "./claims.js";
import { JOURNALS } from "./journals.js";
import type { Part, Side, StoreCounts } from "./part.js";
import { RUNS } from "./runs.js";

/** The index of runs goes last, so that no run can be found before all that it needs is there. */
const PARTS: readonly Part[] = [JOURNALS, CLAIMS, RUNS];

const NOTHING: StoreCounts = { sessions: 0, entries: 0, runs: 0, claims: 0 };

/** The counts begin at 0 in each stage. */
export interface MigrationProgress extends StoreCounts {
  readonly stage: "check" | "copy" | "verify";
}

export interface MigrationOptions {
  /** A path or URL as `--store` takes it, or a store, which is left open. */
  readonly from: string | Store;
  readonly to: string | Store;
  readonly onProgress?: (progress: MigrationProgress) => void;
}

/**
 * Copies a store whole, verifies the copy, and resolves to what both now hold. The source stays as it is.
 * After a failure or an interruption, the same call goes on from what was copied.
 */
export async function migrateStore(options: MigrationOptions): Promise<StoreCounts> {
  checkNames("migrateStore", options, ["from", "to", "onProgress"]);
  return withSide(options.from, "source", async (from) => {
    await checkIdle(from);
    return withSide(options.to, "target", async (to) => {
      if (from.store === to.store || from.name === to.name) {
        throw new TSManusError("invalid_config", "The source and the target are the same store.");
      }
      let counts = NOTHING;
      for (const stage of ["check", "copy", "verify"] as const) {
        counts = NOTHING;
        options.onProgress?.({ stage, ...counts });
        for (const part of PARTS) {
          await part[stage](from, to, (what, more) => {
            counts = { ...counts, [what]: counts[what] + more };
            options.onProgress?.({ stage, ...counts });
          });
        }
      }
      await checkIdle(from);
      return counts;
    });
  });
}

async function withSide<Result>(
  given: string | Store,
  role: "source" | "target",
  work: (side: Side) => Promise<Result>,
): Promise<Result> {
  const place = typeof given === "string" ? await locateStore(given, `The ${role}`) : undefined;
  if (place && role === "source" && !(await existsAt(place))) {
    throw new TSManusError("invalid_config", `There is no store at ${place.name}.`);
  }
  const store = place?.open() ?? (given as Store);
  try {
    if (store?.contents)
      return await work({ name: place?.name ?? `The ${role}`, store, contents: store.contents, place });
    throw new TSManusError("invalid_config", `The ${role} must be a path, a URL, or a store that has \`contents\`.`);
  } finally {
    if (place) await store.close();
  }
}

async function checkIdle({ name, store }: Side): Promise<void> {
  for await (const { summary, leased } of readRuns(store, { status: "running" })) {
    if (!leased) continue;
    const advice = "Stop every process that uses it, wait for its leases to end (10 s by default), and migrate again";
    throw new TSManusError("session_busy", `${name} is in use: a process drives the run ${summary.runId}. ${advice}.`);
  }
}
