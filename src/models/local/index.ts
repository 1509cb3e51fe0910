import { TSManusError } from "../../core/errors.js";
import type { Model } from "../../core/model.js";

export interface DownloadProgress {
  /** In bytes, with what an earlier attempt left. */
  readonly downloaded: number;
  /** In bytes, or 0 where the server does not say. */
  readonly total: number;
}

export interface LocalModelOptions {
  /** The path of a GGUF file, or `hf:owner/repo/file.gguf`. Defaults to {@link DEFAULT_LOCAL_MODEL}. */
  model?: string;
  cacheDir?: string;
  contextWindow?: number;
  maxOutputTokens?: number;
  temperature?: number;
  systemPrompt?: string;
  /** Called only while a file is being downloaded. */
  onProgress?: (progress: DownloadProgress) => void;
}

export interface LocalModel extends Model {
  /** Downloads the model, once, and loads it. `generate` does this if nobody has. */
  prepare(signal?: AbortSignal): Promise<void>;
}

export const DEFAULT_LOCAL_MODEL: { readonly name: string; readonly model: string; readonly bytes: number } = {
  name: "Qwen3-4B",
  model: "hf:Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf",
  bytes: 2_497_280_256,
};

export function localModel(options: LocalModelOptions = {}): LocalModel {
  const refuse = (): Promise<never> => Promise.reject(new TSManusError("model_error", "Local models cannot load yet."));
  return { id: `local:${options.model ?? DEFAULT_LOCAL_MODEL.name}`, prepare: refuse, generate: refuse };
}
