import type { Store } from "../../core/store.js";
import { existsAt, locateStore, type StorePlace } from "../../stores/locate.js";
import { memoryStore } from "../../stores/memory.js";
import { DEFAULT_STORE_PATH } from "../../stores/sqlite/store.js";
import type { Config } from "./config.js";

/** It has neither `path` nor `url` for the config file's own store. */
export interface StoreChoice extends Omit<StorePlace, "open"> {
  /** A flag or the environment named it. */
  readonly isNamed: boolean;
  readonly exists: boolean;
  /** Those of the config file's own store. */
  readonly memories?: Store["memories"];
  /** Without `create`, a store that does not exist reads as an empty one. */
  open(options: { readonly create: boolean }): Store;
}

/** With `creates`, a server is not asked whether the store exists, so it may still be starting. */
export async function chooseStore(flag: string | undefined, config: Config, creates = false): Promise<StoreChoice> {
  const setting = flag ?? (process.env.TSMANUS_STORE?.trim() || undefined);
  const { store } = config.options;
  if (setting === undefined && store !== undefined) {
    return {
      name: `the store of ${config.path}`,
      isNamed: false,
      exists: true,
      memories: store.memories,
      open: () => store,
    };
  }
  await store?.close?.();
  const place = await locateStore(setting ?? DEFAULT_STORE_PATH, flag ? "--store" : "TSMANUS_STORE");
  const exists = (creates && place.url !== undefined) || (await existsAt(place));
  const open: StoreChoice["open"] = ({ create }) => (exists || create ? place.open() : memoryStore());
  return { ...place, isNamed: setting !== undefined, exists, open };
}
