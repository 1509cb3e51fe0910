import type { Model } from "../../core/model.js";
import type { ReasoningEffort } from "../effort.js";

export interface DownloadProgress {
  /** In bytes, with what an earlier attempt left. */
  readonly downloaded: number;
  /** In bytes, or 0 where the server does not say. */
  readonly total: number;
  /** The size of the GGUF file that is made, where the download is a checkpoint. Only that file is kept. */
  readonly convertedSize?: number;
}

export interface LocalModelOptions {
  /**
   * The path of a GGUF file, `hf:owner/repo/file.gguf`, or `hf:owner/repo` for a safetensors checkpoint.
   * Defaults to Qwen3-4B, or to SmolLM3-3B where the hub refuses that.
   */
  model?: string;
  /** Where downloads are kept. Defaults to `tsmanus/models` in the user's cache folder. */
  cacheDir?: string;
  /** In tokens. Defaults to 16,384, or less where the model or the memory allows no more. */
  contextWindow?: number;
  /** Defaults to a quarter of the window. */
  maxOutputTokens?: number;
  /** Defaults to 0.3. */
  temperature?: number;
  /** Lets a model with a switch for it, such as Qwen3, think before it answers. Off by default, for speed. */
  reasoning?: boolean;
  /** As for other models. Any level but `none` switches `reasoning` on. */
  reasoningEffort?: ReasoningEffort;
  /** Defaults to the number of physical cores that this process may use. */
  threads?: number;
  /** Placed before the instructions of every agent that uses this model. */
  systemPrompt?: string;
  rateLimit?: Model["rateLimit"];
  /** Called before the first weights are fetched, and then as they arrive. */
  onProgress?: (progress: DownloadProgress) => void;
  /** Gets a sentence for the user when SmolLM3-3B takes the default model's place. Defaults to a process warning. */
  onFallback?: (notice: string) => void;
}
