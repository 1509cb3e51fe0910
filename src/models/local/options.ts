import type { Model } from "../../core/model.js";

export interface DownloadProgress {
  /** In bytes, with what an earlier attempt left. */
  readonly downloaded: number;
  /** In bytes, or 0 where the server does not say. */
  readonly total: number;
}

export interface LocalModelOptions {
  /** The path of a GGUF file, or `hf:owner/repo/file.gguf`. Defaults to Qwen3-4B. */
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
  /** Defaults to the number of physical cores that this process may use. */
  threads?: number;
  /** Placed before the instructions of every agent that uses this model. */
  systemPrompt?: string;
  rateLimit?: Model["rateLimit"];
  /** Called only while a file is being downloaded. */
  onProgress?: (progress: DownloadProgress) => void;
}
