import { RATE_LIMIT } from "../../core/agent.js";
import { isRecord } from "../../core/json.js";
import type { Model } from "../../core/model.js";
import { is, type Shape } from "../../core/options.js";
import type { Prices } from "../../core/usage.js";
import { REASONING_EFFORTS, type ReasoningEffort } from "../effort.js";

export interface ModelOptions {
  /** A base URL, or the full URL of `/chat/completions` or `/responses`. A query is kept. */
  readonly baseURL?: string;
  /** Chat Completions or the Responses API. Defaults to `responses` where the URL ends so or the model needs it. */
  readonly api?: "chat" | "responses";
  /** Sent as a bearer token. A preset falls back on its provider's usual environment variable. */
  readonly apiKey?: string | undefined;
  /** In tokens. */
  readonly contextWindow?: number;
  readonly temperature?: number;
  readonly maxOutputTokens?: number;
  /** How much the model reasons. The nearest level that it takes is sent. By default its provider decides. */
  readonly reasoningEffort?: ReasoningEffort;
  readonly headers?: Readonly<Record<string, string>>;
  /** More fields for the request's body. They win over ours; `undefined` removes one of ours. */
  readonly extraBody?: Readonly<Record<string, unknown>>;
  /** `false` asks for each reply in one piece. */
  readonly stream?: boolean;
  /** Placed before the instructions of every agent that uses this model. */
  readonly systemPrompt?: string;
  /** Defaults to the list prices in US dollars, where the model is in the table of facts. */
  readonly prices?: Prices;
  /** Whether the model reads images. Unless this or the preset says, it is sent them until its server refuses. */
  readonly vision?: boolean;
  readonly rateLimit?: Model["rateLimit"];
}

export interface OpenAICompatibleOptions extends ModelOptions {
  readonly baseURL: string;
  readonly model: string;
}

const RESERVED_FIELDS = ["model", "messages", "tools", "stream"];

const AMOUNT = is.such<number>("a number of at least 0", (value) => Number.isFinite(value) && value >= 0);
const AMOUNTS = { input: is.required(AMOUNT), output: is.required(AMOUNT), cached: AMOUNT, cacheWritten: AMOUNT };
/** A `Headers` or a `Map` would be read as empty. */
export const PLAIN_OBJECT = is.such("a plain object", (value) => isRecord(value) && !(Symbol.iterator in value));
export const MODEL_NAME = is.required(is.matching("the name of a model", /\S/));

export const MODEL_OPTIONS: Shape<ModelOptions> = {
  baseURL: is.text,
  api: is.oneOf("chat", "responses"),
  apiKey: is.text,
  contextWindow: is.whole(1),
  temperature: AMOUNT,
  maxOutputTokens: is.whole(1),
  reasoningEffort: is.oneOf(...REASONING_EFFORTS),
  headers: PLAIN_OBJECT,
  extraBody: is.all(
    PLAIN_OBJECT,
    ...RESERVED_FIELDS.map((field) =>
      is.such<object>(`without "${field}", which is set for each request`, (body) => !(field in body)),
    ),
    is.such("JSON, with no cycle or BigInt", isJson),
  ),
  stream: is.flag,
  systemPrompt: is.text,
  prices: is.lazy(() =>
    is.options<Prices>({ ...AMOUNTS, tiers: is.listOf(is.options({ ...AMOUNTS, above: is.required(AMOUNT) })) }),
  ),
  vision: is.flag,
  rateLimit: RATE_LIMIT,
};

function isJson(value: unknown): boolean {
  try {
    return JSON.stringify(value) !== undefined;
  } catch {
    return false;
  }
}
