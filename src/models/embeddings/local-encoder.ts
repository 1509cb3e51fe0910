import { availableParallelism } from "node:os";
import type { LlamaModel, Token } from "node-llama-cpp";
import type { Vector } from "../../core/embedder.js";
import { hasCode, messageOf, TSManusError } from "../../core/errors.js";
import { loadLlamaCpp } from "../local/llama-cpp.js";
import { modelFile } from "../local/model-file.js";
import type { Source } from "../local/source.js";
import type { LocalEmbedderOptions } from "./local.js";

/** A longer text is cut. */
const MOST_TOKENS = 512;
/** For the tokens that open and close a text, and one that the library keeps free. */
const RESERVED_TOKENS = 4;
const POOLING_BY_LAST_TOKEN = 3;

/** A model in memory. It takes one text at a time. */
export interface Encoder {
  encode(text: string): Promise<Vector>;
  dispose(): Promise<void>;
}

export async function loadEncoder(
  source: Source,
  options: LocalEmbedderOptions,
  signal: AbortSignal,
): Promise<Encoder> {
  const { llama } = await loadLlamaCpp();
  const modelPath = await fetchModel(source, options, signal);
  let loaded: LlamaModel | undefined;
  try {
    const model = await llama.loadModel({ modelPath, loadSignal: signal });
    loaded = model;
    const size = Math.min(MOST_TOKENS, model.trainContextSize);
    const context = await model.createEmbeddingContext({
      contextSize: size,
      // A model that reads in both directions must get a text in one batch.
      batchSize: size,
      threads: options.threads ?? Math.max(1, Math.min(llama.cpuMathCores, availableParallelism())),
      createSignal: signal,
    });
    return {
      encode: async (text) => (await context.getEmbeddingFor(tokensOf(model, text, size - RESERVED_TOKENS))).vector,
      dispose: () => model.dispose(),
    };
  } catch (cause) {
    await loaded?.dispose();
    signal.throwIfAborted();
    const advice = "The file may be incomplete, too large for this machine's memory, or not an embedding model.";
    const message = `Cannot load ${modelPath} (${messageOf(cause).split("\n")[0]}). ${advice}`;
    throw new TSManusError("model_error", message, { cause });
  }
}

async function fetchModel(source: Source, options: LocalEmbedderOptions, signal: AbortSignal): Promise<string> {
  try {
    return await modelFile(source, options.cacheDir, { signal, onProgress: options.onProgress ?? ((): void => {}) });
  } catch (error) {
    if (signal.aborted || !hasCode(error, "model_error")) throw error;
    const advice = "Set HF_ENDPOINT to a mirror, or give localEmbedder the path of a GGUF file";
    const message = `Cannot download the embedding model ${source.name}: ${messageOf(error.cause)}. ${advice}.`;
    throw new TSManusError("model_error", message, { cause: error.cause, retryable: true });
  }
}

/**
 * The library leaves out the opening token of SentencePiece models, and some files of models that pool by the last
 * token do not ask for the closing one. It adds neither twice.
 */
function tokensOf(model: LlamaModel, text: string, most: number): Token[] {
  const { bos, eos, shouldPrependBosToken } = model.tokens;
  const poolsByLast = Number(model.fileInfo.architectureMetadata.pooling_type) === POOLING_BY_LAST_TOKEN;
  return [
    ...(shouldPrependBosToken && bos !== null ? [bos] : []),
    ...model.tokenize(text).slice(0, most),
    ...(poolsByLast && eos !== null ? [eos] : []),
  ];
}
