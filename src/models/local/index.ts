import { TSManusError } from "../../core/errors.js";
import type { Model, ModelReply, ModelRequest } from "../../core/model.js";
import { checkCounts, checkNames } from "../../core/settings.js";
import { ModelChoice } from "./choice.js";
import type { Engine } from "./engine.js";
import type { LocalModelOptions } from "./options.js";
import { Queue } from "./queue.js";
import { DEFAULT_WINDOW, outputCap } from "./window.js";

export type { DownloadProgress, LocalModelOptions } from "./options.js";

export interface LocalModel extends Model {
  /** Downloads the model, once, and loads it. `generate` does this if nobody has. */
  prepare(signal?: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

/** Loading from a slow disk, or one batch of a prompt on a busy CPU, can take minutes. */
const IDLE_MS = 600_000;

/** A model that runs in this process, on node-llama-cpp. Nothing is downloaded or loaded until its first use. */
export function localModel(options: LocalModelOptions = {}): LocalModel {
  checkOptions(options);
  const choice = new ModelChoice(options);
  const queue = new Queue();
  let engine: Engine | undefined;
  let window = options.contextWindow ?? DEFAULT_WINDOW;

  async function ready(signal: AbortSignal): Promise<Engine> {
    if (engine) return engine;
    const { loadEngine } = await import("./engine.js");
    engine = await loadEngine(choice, options, signal, queue.pulse);
    window = engine.window;
    return engine;
  }

  return {
    get id(): string {
      return `local:${choice.source.name}`;
    },
    systemPrompt: options.systemPrompt,
    vision: false,
    rateLimit: options.rateLimit,
    idleMs: IDLE_MS,
    get contextWindow(): number {
      return window;
    },
    get maxOutputTokens(): number {
      return outputCap(options.maxOutputTokens, window);
    },
    async prepare(signal?: AbortSignal): Promise<void> {
      await queue.run(ready, signal);
    },
    generate(request: ModelRequest): Promise<ModelReply> {
      const reply = async (signal: AbortSignal): Promise<ModelReply> =>
        (await ready(signal)).generate({ ...request, signal }, queue.pulse);
      return queue.run(reply, request.signal, () => request.onDelta("other", ""));
    },
    close(): Promise<void> {
      return queue.drain(new TSManusError("model_error", "The local model was closed."), async () => {
        const loaded = engine;
        engine = undefined;
        await loaded?.dispose();
      });
    },
  };
}

function checkOptions(options: LocalModelOptions): void {
  const { contextWindow, maxOutputTokens, threads, temperature } = options;
  checkNames("localModel", options, [
    "model",
    "cacheDir",
    "contextWindow",
    "maxOutputTokens",
    "temperature",
    "reasoning",
    "threads",
    "systemPrompt",
    "rateLimit",
    "onProgress",
    "onFallback",
  ]);
  checkCounts("localModel", { contextWindow }, 256);
  checkCounts("localModel", { maxOutputTokens, threads });
  checkCounts("localModel", { temperature }, 0);
}
