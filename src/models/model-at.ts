import type { Model } from "../core/model.js";
import { nearestEffort } from "./effort.js";
import { factsOf } from "./facts/facts.js";
import type { Dialect } from "./openai/dialect.js";
import { chatModel } from "./openai/model.js";
import type { ModelOptions } from "./openai/options.js";
import type { Environment, Preset } from "./presets.js";
import { responsesModel } from "./responses/model.js";
import type { ModelSettings } from "./settings.js";

const AZURE_HOSTS = /\.azure\.(com|us|cn)$/;

/** Joins a user's options with the preset's defaults and the model's facts. The options are already checked. */
export function modelAt(
  url: URL,
  preset: Preset | undefined,
  model: string,
  options: ModelOptions,
  keySetting: string,
  env: Environment,
): Model {
  const isAzure = !preset && (AZURE_HOSTS.test(url.hostname) || url.pathname.startsWith("/openai/deployments/"));
  const provider = preset?.name ?? (isAzure ? "azure" : undefined);
  const facts = factsOf(preset?.section?.(url) ?? provider, model);
  const dialect: Dialect | undefined = isAzure ? { capField: "max_completion_tokens" } : preset?.dialect;
  const contextWindow = options.contextWindow ?? preset?.windowIn?.(env) ?? facts.window;
  // A default cap must not crowd the prompt out of a window that the user made small.
  const defaultCap =
    preset?.defaultCap &&
    facts.output &&
    Math.min(preset.defaultCap, facts.output, Math.ceil(Number(contextWindow) / 4));
  const settings: ModelSettings = {
    ...options,
    id: `${provider ?? "openai-compatible"}:${model}`,
    // A user's own prices win over what the provider reports.
    dialect: {
      ...dialect,
      reportsCost: dialect?.reportsCost && !options.prices,
      provider: preset?.name ?? url.host,
      model,
    },
    facts,
    url,
    keySetting,
    contextWindow,
    maxOutputTokens: options.maxOutputTokens ?? defaultCap,
    prices: options.prices ?? facts.prices,
    reasoningEffort: nearestEffort(options.reasoningEffort, facts.efforts ?? dialect?.efforts),
    vision: options.vision ?? (facts.textOnly && false),
  };
  if (preset?.protocol) return preset.protocol.create(settings);
  return apiOf(settings, provider === "openai" || isAzure) === "chat" ? chatModel(settings) : responsesModel(settings);
}

function apiOf({ api, url, facts, reasoningEffort = "none" }: ModelSettings, isOpenAi: boolean): ModelOptions["api"] {
  if (api) return api;
  if (/\/responses\/*$/.test(url.pathname)) return "responses";
  // Since GPT-5.4, OpenAI's Chat Completions takes tools or an effort, and not both.
  const reasons = isOpenAi && facts.efforts !== undefined && reasoningEffort !== "none";
  return facts.needsResponses || reasons ? "responses" : "chat";
}
