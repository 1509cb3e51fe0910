import { existsSync } from "node:fs";
import type { TransferOptions } from "./download.js";
import type { LocalModelOptions } from "./options.js";
import { parseSource, pathOf, type Source } from "./source.js";

interface KnownModel {
  readonly name: string;
  readonly model: string;
}

export const DEFAULT_LOCAL_MODEL: KnownModel = {
  name: "Qwen3-4B",
  model: "hf:Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf",
};
export const FALLBACK_LOCAL_MODEL: KnownModel = { name: "SmolLM3-3B", model: "hf:HuggingFaceTB/SmolLM3-3B" };

/** The hub itself answers 401 for a repository that it does not show. */
const REFUSALS = [401, 403, 404];

/** The model that the options name. Without one: the default, or the fallback where only that can be had. */
export class ModelChoice {
  readonly #options: LocalModelOptions;
  #source: Source;

  constructor(options: LocalModelOptions) {
    this.#options = options;
    this.#source = parseSource(options.model ?? cachedDefault(options.cacheDir) ?? DEFAULT_LOCAL_MODEL.model);
  }

  /** Changes at most once, when `file` gives the fallback. */
  get source(): Source {
    return this.#source;
  }

  async file(transfer: TransferOptions): Promise<string> {
    const [{ modelFile }, { StatusError }] = await Promise.all([import("./model-file.js"), import("./hub.js")]);
    const { model, cacheDir, onFallback = (notice: string): void => process.emitWarning(notice) } = this.#options;
    try {
      return await modelFile(this.#source, cacheDir, transfer);
    } catch (error) {
      const { cause } = Object(error);
      const fallback = parseSource(FALLBACK_LOCAL_MODEL.model);
      const refused = cause instanceof StatusError && REFUSALS.includes(cause.status);
      if (!refused || model !== undefined || this.#source.name === fallback.name) throw error;
      const refusal = `The model hub refuses ${DEFAULT_LOCAL_MODEL.name} (${cause.message})`;
      onFallback(`${refusal}, so ${FALLBACK_LOCAL_MODEL.name} takes its place.`);
      const path = await modelFile(fallback, cacheDir, transfer);
      this.#source = fallback;
      return path;
    }
  }
}

/** The `hf:` name of the default model if it is in the cache, else that of the fallback if that is. */
export function cachedDefault(cacheDir: string | undefined): string | undefined {
  const names = [DEFAULT_LOCAL_MODEL.model, FALLBACK_LOCAL_MODEL.model];
  return names.find((name) => existsSync(pathOf(parseSource(name), cacheDir)));
}
