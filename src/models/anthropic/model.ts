import { TSManusError } from "../../core/errors.js";
import type { Model, ModelReply, ModelRequest } from "../../core/model.js";
import { is, type Shape } from "../../core/options.js";
import { createEndpoint } from "../http/endpoint.js";
import { Transport } from "../http/transport.js";
import { type ChatSettings, checkedKey, traitsOf } from "../openai/model.js";
import { MODEL_OPTIONS, type ModelOptions } from "../openai/options.js";
import { fittingSchemas } from "../schemas/fitting.js";
import { learningVision } from "../vision.js";

const VERSION = "2026-10-21";
/** The API has no default. */
const OUTPUT_TOKENS = 16_384;
const CONTEXT_WINDOW = 200_000;

export interface AnthropicOptions extends Omit<ModelOptions, "temperature"> {
  /** How long the provider keeps the prompt for the next step. Defaults to `"5m"`; `false` sets no cache marks. */
  readonly cache?: "5m" | "1h" | false;
}

export const ANTHROPIC_OPTIONS: Shape<ModelOptions & AnthropicOptions> = {
  ...MODEL_OPTIONS,
  // `messagesModel` refuses it, with the reason.
  temperature: is.internal,
  cache: is.oneOf("5m", "1h", false),
};

export type MessagesSettings = ChatSettings & AnthropicOptions & { readonly maxOutputTokens: number };

/** A model behind Anthropic's Messages API. The protocol's code is loaded at the first request. */
export function messagesModel(given: ChatSettings & AnthropicOptions): Model {
  if (given.temperature !== undefined) {
    throw new TSManusError(
      "invalid_config",
      `Version ${VERSION} of Anthropic's API takes no temperature. Leave it out.`,
    );
  }
  const contextWindow = given.contextWindow ?? CONTEXT_WINDOW;
  // A cache that lasts an hour costs twice as much to write as plain input.
  const prices =
    given.prices && given.cache === "1h" ? { cacheWritten: given.prices.input * 2, ...given.prices } : given.prices;
  const settings: MessagesSettings = {
    ...given,
    contextWindow,
    prices,
    maxOutputTokens: outputCap(given, contextWindow),
  };
  const key = checkedKey(settings);
  const headers = { "anthropic-version": VERSION, ...(key && { "x-api-key": key }), ...settings.headers };
  const endpoint = createEndpoint(messagesUrl(settings.url), headers, settings.keySetting);
  const transport = new Transport(endpoint);
  const bare: Model = {
    ...traitsOf(settings),
    async generate(request: ModelRequest): Promise<ModelReply> {
      return (await import("./generate.js")).generate(settings, endpoint, transport, request);
    },
    close: () => transport.closeIdle(),
  };
  return learningVision(fittingSchemas(bare));
}

/** The cap includes thinking, and must be above its budget. */
function outputCap({ maxOutputTokens, extraBody = {} }: ModelOptions, contextWindow: number): number {
  const { max_tokens: stated, thinking } = extraBody as { max_tokens?: number; thinking?: { budget_tokens?: number } };
  return (
    stated ?? maxOutputTokens ?? Math.min(OUTPUT_TOKENS, Math.ceil(contextWindow / 4)) + (thinking?.budget_tokens ?? 0)
  );
}

/** Anthropic's own SDKs take a base without `/v1`, and others take one with it. */
function messagesUrl(base: URL): URL {
  const url = new URL(base);
  url.pathname = `${url.pathname.replace(/(\/v1(\/messages|\/chat\/completions)?)?\/*$/, "")}/v1/messages`;
  url.hash = "";
  return url;
}
