import type { Llama } from "node-llama-cpp";
import { messageOf, TSManusError } from "../../core/errors.js";
import { importPeer } from "../../packaging/peers.js";

export type LlamaCpp = typeof import("node-llama-cpp");

const ADVICE = 'Run "npm install node-llama-cpp@3.21.1", or set a provider\'s key such as ARK_API_KEY.';

/** The native library is loaded once in a process. It holds no model and does not keep the process alive. */
let loading: Promise<{ cpp: LlamaCpp; llama: Llama }> | undefined;

export function loadLlamaCpp(): Promise<{ cpp: LlamaCpp; llama: Llama }> {
  loading ??= load().catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

async function load(): Promise<{ cpp: LlamaCpp; llama: Llama }> {
  const cpp = await importPeer<LlamaCpp>("node-llama-cpp").catch((cause: unknown) => {
    throw new TSManusError("missing_dependency", `A local model needs the package node-llama-cpp. ${ADVICE}`, {
      cause,
    });
  });
  try {
    const quiet = { logLevel: cpp.LlamaLogLevel.disabled, logger: (): void => {}, progressLogs: false };
    // Each model sets its own number of threads.
    return { cpp, llama: await cpp.getLlama({ build: "never", skipDownload: true, maxThreads: 0, ...quiet }) };
  } catch (cause) {
    const problem = `node-llama-cpp has no binary that works on ${process.platform}-${process.arch} (${messageOf(cause)}).`;
    throw new TSManusError("missing_dependency", `${problem} ${ADVICE}`, { cause });
  }
}
