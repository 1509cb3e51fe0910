import { TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import type { Model } from "../../core/model.js";
import { checkNames } from "../../core/settings.js";
import type { Prices } from "../../core/usage.js";

export interface ModelOptions {
  /** A base URL or the full `/chat/completions` URL. A query is kept. */
  readonly baseURL?: string;
  /** Sent as a bearer token. A preset falls back on its provider's usual environment variable. */
  readonly apiKey?: string | undefined;
  /** In tokens. */
  readonly contextWindow?: number;
  readonly temperature?: number;
  readonly maxOutputTokens?: number;
  readonly headers?: Readonly<Record<string, string>>;
  /** More fields for the request's body. They win over ours; `undefined` removes one of ours. */
  readonly extraBody?: Readonly<Record<string, unknown>>;
  /** `false` asks for each reply in one piece. */
  readonly stream?: boolean;
  /** Placed before the instructions of every agent that uses this model. */
  readonly systemPrompt?: string;
  readonly prices?: Prices;
  /** Whether the model reads images. Unless this or the preset says, it is sent them until its server refuses. */
  readonly vision?: boolean;
  readonly rateLimit?: Model["rateLimit"];
}

export interface OpenAICompatibleOptions extends ModelOptions {
  readonly baseURL: string;
  readonly model: string;
}

type Check = readonly [valid: (value: unknown) => boolean, expected: string];

const TEXT: Check = [(value) => typeof value === "string", "a string"];
const TOKENS: Check = [(value) => Number.isInteger(value) && (value as number) > 0, "a whole number above 0"];
const SWITCH: Check = [(value) => typeof value === "boolean", "true or false"];
const OBJECT: Check = [(value) => isRecord(value) && !(Symbol.iterator in value), "a plain object"];

const CHECKS: Readonly<Record<keyof ModelOptions, Check>> = {
  baseURL: TEXT,
  apiKey: TEXT,
  contextWindow: TOKENS,
  temperature: [isAmount, "a number of at least 0"],
  maxOutputTokens: TOKENS,
  headers: OBJECT,
  extraBody: OBJECT,
  stream: SWITCH,
  systemPrompt: TEXT,
  prices: [
    (value) =>
      isRecord(value) && [value.input, value.output, value.cached ?? 0, value.cacheWritten ?? 0].every(isAmount),
    "{ input, output, cached?, cacheWritten? }, each a number of at least 0",
  ],
  vision: SWITCH,
  rateLimit: OBJECT,
};

const RESERVED_FIELDS = ["model", "messages", "tools", "stream"];

/** Messages never repeat a value, since it may be a key. The caller checks the values of `ownOptions`. */
export function checkOptions(
  owner: string,
  model: unknown,
  options: ModelOptions,
  ownOptions: readonly string[] = [],
): void {
  function refuse(setting: string, expected: string): never {
    throw new TSManusError("invalid_config", `${setting} of ${owner} must be ${expected}.`);
  }
  if (typeof model !== "string" || !model.trim()) refuse("model", "the name of a model");
  if (typeof options !== "object" || options === null) refuse("The options", "an object");
  checkNames(owner, options, [...Object.keys(CHECKS), ...ownOptions]);
  for (const [name, [valid, expected]] of Object.entries(CHECKS)) {
    const value = options[name as keyof ModelOptions];
    if (value !== undefined && !valid(value)) refuse(name, expected);
  }
  if (options.prices)
    checkNames(`the prices of ${owner}`, options.prices, ["input", "output", "cached", "cacheWritten"]);
  const reserved = RESERVED_FIELDS.find((field) => field in (options.extraBody ?? {}));
  if (reserved) refuse("extraBody", `without "${reserved}", which is set for each request`);
  try {
    JSON.stringify(options.extraBody);
  } catch {
    refuse("extraBody", "JSON, with no cycle or BigInt");
  }
}

function isAmount(value: unknown): boolean {
  return Number.isFinite(value) && (value as number) >= 0;
}
