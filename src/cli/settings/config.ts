import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import type { RuntimeOptions } from "../../runtime/api.js";
import { wrongCall } from "../exit.js";
import { MANIFEST, PACKAGE_ROOT } from "../manifest.js";

const USUAL_NAMES: readonly string[] = ["tsmanus.config.ts", "tsmanus.config.mjs"];

export interface Config {
  /** Absolute. Absent where there is no config file. */
  readonly path?: string;
  /** The runtime checks them. */
  readonly options: Partial<RuntimeOptions> & { readonly mcpServers?: unknown; readonly browser?: unknown };
}

export function findConfig(named: string | undefined): string | undefined {
  if (named !== undefined) {
    if (statSync(named, { throwIfNoEntry: false })?.isFile()) return resolve(named);
    throw wrongCall(`Cannot use --config ${named}: there is no such file.`);
  }
  const found = USUAL_NAMES.filter((name) => existsSync(name));
  if (found.length > 1) throw wrongCall(`Both ${found.join(" and ")} exist. Remove one, or name one with --config.`);
  return found[0] && resolve(found[0]);
}

export async function loadConfig(path: string | undefined): Promise<Config> {
  if (path === undefined) return { options: {} };
  const { createJiti } = await import("jiti");
  // No cache on disk, since a config file may hold keys.
  const jiti = createJiti(import.meta.url, { alias: ownEntryPoints(), fsCache: false });
  let options: unknown;
  try {
    const loaded = await jiti.import<{ default?: unknown }>(path);
    // Where a module has no default export, jiti gives the module itself in its place.
    options = Object.hasOwn(loaded, "default") ? await loaded.default : undefined;
  } catch (cause) {
    throw wrongCall(`Cannot load ${path}: ${messageOf(cause).split("\nRequire stack:")[0]}`, cause);
  }
  if (!isRecord(options)) {
    throw wrongCall(`${path} must export what createRuntime takes: export default { agents: [...] }.`);
  }
  const { agents } = options;
  if (agents !== undefined && (!Array.isArray(agents) || agents.length === 0 || !agents.every(isRecord))) {
    throw wrongCall(`agents in ${path} must be a list of one or more agents. Leave it out for the general agent.`);
  }
  return { path, options };
}

/** For a command that calls no model. A preset refuses to be made without a key, so each missing one gets a stand-in. */
export async function loadConfigWithoutKeys(path: string | undefined): Promise<Config> {
  if (path !== undefined) {
    const { PRESETS } = await import("../../models/presets.js");
    for (const name of PRESETS.flatMap((preset) => preset.keyVariables)) process.env[name] ||= "unused";
  }
  return loadConfig(path);
}

/** Lets a config file import this package from a folder where it is not installed. */
function ownEntryPoints(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(MANIFEST.exports).map(([subpath, target]) => [
      MANIFEST.name + subpath.slice(1),
      fileURLToPath(new URL(typeof target === "string" ? target : target.default, PACKAGE_ROOT)),
    ]),
  );
}
