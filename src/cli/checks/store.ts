import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Store } from "../../core/store.js";
import { memoriesAt } from "../../stores/locate-memories.js";
import { sqliteStore } from "../../stores/sqlite/store.js";
import type { Diagnosis } from "../../toolkit/diagnose.js";
import type { Flags } from "../flags.js";
import { openRuntime } from "../host.js";
import type { Config } from "../settings/config.js";
import { chooseStore } from "../settings/store.js";

const NOT_YET = "will be made by the first run";

/** Creates nothing. */
export async function diagnoseStore(flags: Flags, config: Config): Promise<Diagnosis> {
  const { path, url, name, exists, memories, open } = await chooseStore(flags.store, config, true);
  if (path === undefined) {
    const found = await diagnoseOpened(name, open({ create: true }), config);
    if (config.options.agents || memories || (await memoriesAt({ url }))) return found;
    return {
      ...found,
      detail: `${found.detail.replace(/\.$/, "")}. With it, the general agent has no long-term memory.`,
    };
  }
  let nearest = path;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  if (!isWritable(nearest) || (!exists && !statSync(nearest).isDirectory())) {
    const remedy = "Pass --store with a file in a folder that you can write to.";
    return { ok: false, detail: `${path} cannot be written, because of ${nearest}.`, remedy };
  }
  // SQLite's native module is loaded by opening a database, so one in memory stands in for a file yet to be made.
  if (exists) return diagnoseOpened(name, open({ create: false }), config);
  return diagnoseOpened(`${name} ${NOT_YET}`, sqliteStore(":memory:"), config);
}

async function diagnoseOpened(name: string, store: Store, config: Config): Promise<Diagnosis> {
  const { runtime } = openRuntime({ path: config.path, options: { recover: false } }, { agents: [] }, store);
  try {
    const { exists = true, risks = [] } = (await store.health?.()) ?? {};
    if (exists) await runtime.runs({ limit: 1 });
    if (risks.length > 0) return { ok: false, detail: `${name} can lose or refuse writes.`, remedy: risks.join(" ") };
    return { ok: true, detail: exists ? name : `${name} ${NOT_YET}` };
  } finally {
    await runtime.close();
  }
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
