import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import type { RuntimeOptions } from "../../runtime/api.js";
import { loadExtensions } from "../../toolkit/loading/extensions.js";
import { importModule } from "../../toolkit/loading/importer.js";
import { wrongCall } from "../exit.js";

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
  const loaded = await importModule(path, path);
  // Where a module has no default export, jiti gives the module itself in its place.
  const exported = Object.hasOwn(loaded, "default") ? loaded.default : undefined;
  const options = await Promise.resolve(exported).catch((cause: unknown) => {
    throw wrongCall(`Cannot load ${path}: ${messageOf(cause)}`, cause);
  });
  if (!isRecord(options)) {
    throw wrongCall(`${path} must export what createRuntime takes: export default { agents: [...] }.`);
  }
  const { agents } = options;
  if (agents !== undefined && (!Array.isArray(agents) || agents.length === 0 || !agents.every(isRecord))) {
    throw wrongCall(`agents in ${path} must be a list of one or more agents. Leave it out for the general agent.`);
  }
  if (!Array.isArray(options.extensions)) return { path, options };
  return { path, options: { ...options, extensions: await loadExtensions(options.extensions, path) } };
}

/** For a command that calls no model. A preset refuses to be made without a key, so each missing one gets a stand-in. */
export async function loadConfigWithoutKeys(path: string | undefined): Promise<Config> {
  if (path !== undefined) {
    const { PRESETS } = await import("../../models/presets.js");
    for (const name of PRESETS.flatMap((preset) => preset.keyVariables)) process.env[name] ||= "unused";
  }
  return loadConfig(path);
}
