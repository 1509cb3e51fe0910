import { openaiCompatible } from "tsmanus/models";
import { localModel } from "../../src/models/local/index.js";

const env = process.env;
export const WINDOW = Number(env.TSMANUS_REAL_WINDOW ?? 4096);
export const SLOW = { timeout: 1_800_000 };

const settings = { temperature: 0, contextWindow: WINDOW, maxOutputTokens: 256 };
const threads = env.TSMANUS_REAL_THREADS ? Number(env.TSMANUS_REAL_THREADS) : undefined;

/** The two ways to a real model. Each is tried only where its variable is set. */
export const TARGETS = [
  {
    name: "in process",
    missing: env.TSMANUS_REAL_GGUF ? undefined : "needs the path of a GGUF file in TSMANUS_REAL_GGUF",
    open: (options = {}) => localModel({ model: env.TSMANUS_REAL_GGUF, threads, ...settings, ...options }),
  },
  {
    name: "over HTTP",
    missing: env.TSMANUS_REAL_URL ? undefined : "needs a server's base URL in TSMANUS_REAL_URL",
    open: (options = {}) =>
      openaiCompatible({
        baseURL: env.TSMANUS_REAL_URL,
        model: env.TSMANUS_REAL_MODEL ?? "smollm2",
        apiKey: env.TSMANUS_REAL_KEY,
        ...settings,
        ...options,
      }),
  },
];
