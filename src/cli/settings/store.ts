import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../core/errors.js";
import type { Store } from "../../core/store.js";
import { memoryStore } from "../../stores/memory.js";
import { DEFAULT_STORE_PATH, sqliteStore } from "../../stores/sqlite/store.js";
import { wrongCall } from "../exit.js";
import type { Config } from "./config.js";

export interface StoreChoice {
  /** Absolute. Absent for the config file's own store. */
  readonly path?: string;
  /** For messages. */
  readonly name: string;
  readonly exists: boolean;
  /** Without `create`, a store that does not exist reads as an empty one. */
  open(options: { readonly create: boolean }): Store;
}

/** The absolute path that `--store` names. */
export function storePath(setting: string): string {
  const [, scheme, rest = setting] = /^([a-z][a-z\d+.-]+(?=:\/\/)|sqlite|file):(?:\/\/)?(.*)$/is.exec(setting) ?? [];
  // The rest of a URL may hold a password, so it is not repeated.
  if (scheme && !/^(sqlite|file)$/i.test(scheme)) {
    throw wrongCall(`--store cannot use ${scheme}:// URLs. Give the path of a SQLite file, or sqlite:PATH.`);
  }
  if (rest === "" || rest === ":memory:") throw wrongCall("--store must name a file, such as sqlite:runs.db.");
  if (!/^file:\//i.test(setting)) return resolve(/^~[/\\]/.test(rest) ? join(homedir(), rest.slice(2)) : rest);
  try {
    return fileURLToPath(setting);
  } catch (cause) {
    throw wrongCall(`--store is not the URL of a file on this machine: ${messageOf(cause)}.`, cause);
  }
}

export async function chooseStore(setting: string | undefined, config: Config): Promise<StoreChoice> {
  const { store } = config.options;
  if (setting === undefined && store !== undefined) {
    return { name: `the store of ${config.path}`, exists: true, open: () => store };
  }
  await store?.close?.();
  const path = storePath(setting ?? DEFAULT_STORE_PATH);
  const exists = existsSync(path);
  return { path, name: path, exists, open: ({ create }) => (exists || create ? sqliteStore(path) : memoryStore()) };
}
