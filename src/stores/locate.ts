import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, TSManusError } from "../core/errors.js";
import type { Store } from "../core/store.js";
import { withoutPassword } from "./remote/address.js";

type Factory = (url: string) => Store;

const postgres = async (): Promise<Factory> => (await import("./postgres/store.js")).postgresStore;
const mysql = async (): Promise<Factory> => (await import("./mysql/store.js")).mysqlStore;
const redis = async (): Promise<Factory> => (await import("./redis/store.js")).redisStore;

/** By a URL's scheme. The code of each is loaded only where it is used. */
const SERVERS: ReadonlyMap<string, () => Promise<Factory>> = new Map([
  ["postgres", postgres],
  ["postgresql", postgres],
  ["mysql", mysql],
  ["mariadb", mysql],
  ["redis", redis],
  ["rediss", redis],
]);

export interface StorePlace {
  /** Absolute. Present for a SQLite file. */
  readonly path?: string;
  /** Present for a server. It may hold a password, so show `name` instead. */
  readonly url?: string;
  /** The path, or the URL with `***` for its password. */
  readonly name: string;
  /** Creates a SQLite file at once, and a store on a server at its first use. */
  open(): Store;
}

/** Where a path or URL leads. `label` is the setting that gave it, for messages. */
export async function locateStore(setting: string, label: string): Promise<StorePlace> {
  const [, scheme, rest = setting] = /^\s*([a-z][a-z\d+.-]+(?=:\/\/)|sqlite|file):(?:\/\/)?(.*)$/is.exec(setting) ?? [];
  if (!scheme || /^(sqlite|file)$/i.test(scheme)) {
    const path = pathOf(setting, rest, label);
    const { sqliteStore } = await import("./sqlite/store.js");
    return { path, name: path, open: () => sqliteStore(path) };
  }
  const factory = await SERVERS.get(scheme.toLowerCase())?.();
  if (factory) return { url: setting, name: withoutPassword(setting), open: () => factory(setting) };
  // The rest of a URL may hold a password, so it is not repeated.
  const choices = "the path of a SQLite file, or a postgres://, mysql:// or redis:// URL";
  throw new TSManusError("invalid_config", `${label} cannot use ${scheme}:// URLs. Give ${choices}.`);
}

/** Creates nothing. */
export async function existsAt({ path, open }: StorePlace): Promise<boolean> {
  if (path !== undefined) return existsSync(path);
  const store = open();
  try {
    return (await store.health?.())?.exists ?? true;
  } finally {
    await store.close();
  }
}

function pathOf(setting: string, rest: string, label: string): string {
  if (rest === "" || rest === ":memory:") {
    throw new TSManusError("invalid_config", `${label} must name a file, such as sqlite:runs.db.`);
  }
  if (!/^file:\//i.test(setting)) return resolve(/^~[/\\]/.test(rest) ? join(homedir(), rest.slice(2)) : rest);
  try {
    return fileURLToPath(setting);
  } catch (cause) {
    const message = `${label} is not the URL of a file on this machine: ${messageOf(cause)}.`;
    throw new TSManusError("invalid_config", message, { cause });
  }
}
