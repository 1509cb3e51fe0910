import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { sqliteStore } from "../../stores/sqlite/store.js";
import type { Diagnosis } from "../../toolkit/diagnose.js";
import type { Flags } from "../flags.js";
import { openRuntime } from "../host.js";
import type { Config } from "../settings/config.js";
import { chooseStore } from "../settings/store.js";

/** Creates nothing. */
export async function diagnoseStore(flags: Flags, config: Config): Promise<Diagnosis> {
  const { path, name, exists, open } = await chooseStore(flags.store, config);
  if (path !== undefined) {
    let nearest = path;
    while (!existsSync(nearest)) nearest = dirname(nearest);
    if (!isWritable(nearest) || (!exists && !statSync(nearest).isDirectory())) {
      const remedy = "Pass --store with a file in a folder that you can write to.";
      return { ok: false, detail: `${path} cannot be written, because of ${nearest}.`, remedy };
    }
  }
  // SQLite's native module is loaded by opening a database, so one in memory stands in for a file yet to be made.
  const store = exists ? open({ create: false }) : sqliteStore(":memory:");
  const { runtime } = openRuntime({ path: config.path, options: {} }, { agents: [] }, store);
  await runtime.runs({ limit: 1 }).finally(() => runtime.close());
  return { ok: true, detail: exists ? name : `${name} will be made by the first run` };
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
