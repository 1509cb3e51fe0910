import { RATE_LIMIT } from "../../core/agent.js";
import { TSManusError } from "../../core/errors.js";
import type { Model, ModelReply, ModelRequest } from "../../core/model.js";
import { checkOptions, is } from "../../core/options.js";
import { REASONING_EFFORTS } from "../effort.js";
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

const OPTIONS = is.lazy(() =>
  is.options<LocalModelOptions>({
    model: is.text,
    cacheDir: is.text,
    contextWindow: is.atLeast(256),
    maxOutputTokens: is.atLeast(1),
    temperature: is.atLeast(0),
    reasoning: is.flag,
    reasoningEffort: is.oneOf(...REASONING_EFFORTS),
    threads: is.atLeast(1),
    systemPrompt: is.text,
    rateLimit: RATE_LIMIT,
    onProgress: is.func,
    onFallback: is.func,
  }),
);

/** A model that runs in this process, on node-llama-cpp. Nothing is downloaded or loaded until its first use. */
export function localModel(options: LocalModelOptions = {}): LocalModel {
  checkOptions("localModel", options, OPTIONS);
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
