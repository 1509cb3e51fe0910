import { TSManusError } from "../core/errors.js";
import type { Model } from "../core/model.js";
import { parseUrl } from "./http/endpoint.js";
import { modelAt } from "./model-at.js";
import type { ModelOptions } from "./openai/options.js";
import { type Environment, keyVariableIn, PRESETS, type Preset, presetAt, usualUrl } from "./presets.js";

export type Tuning = Pick<ModelOptions, "reasoningEffort" | "maxOutputTokens">;

const PROVIDERS = PRESETS.map((preset) => preset.name).join(", ");

/**
 * The model that a command's settings name: `spec` (`provider:name`), else the `LLM_*` variables, else the first
 * provider whose usual key is set. `undefined` when none of these is set. A blank variable counts as unset.
 */
export function resolveModel(spec: string | undefined, env: Environment, tuning: Tuning = {}): Model | undefined {
  const build = (url: URL, preset: Preset | undefined, model: string, genericKey: boolean): Model => {
    const variable = keyVariableFor(url, preset, env, genericKey);
    const options = { ...tuning, apiKey: variable && env[variable] };
    return modelAt(url, preset, model, options, variable ?? "LLM_API_KEY", env);
  };
  const flag = spec?.trim();
  if (flag === "") throw invalid(`--model is empty. Write provider:name, with one of ${PROVIDERS}.`);
  const name = flag ?? env.LLM_MODEL?.trim();
  const address = env.LLM_API_URL?.trim();
  const url = address ? parseUrl(address, "LLM_API_URL") : undefined;

  // Beside a URL, LLM_MODEL is the server's own name for the model, such as Ollama's "qwen:7b".
  const named = name && (flag || !url) ? splitProvider(name) : undefined;
  if (named) {
    const { preset, model } = named;
    // A key goes only where it was meant for: LLM_API_KEY belongs to LLM_API_URL, if that is set.
    if (url && presetAt(url) === preset) return build(url, preset, model, true);
    return build(usualUrl(env, preset), preset, model, !url);
  }
  if (url) {
    const preset = presetAt(url);
    const model = name || preset?.defaultModel;
    if (!model)
      throw invalid("LLM_API_URL is set, but LLM_MODEL is not. Set it to the name of a model on that server.");
    return build(url, preset, model, true);
  }

  const setting = `${flag ? "--model" : "LLM_MODEL"} ${JSON.stringify(name)}`;
  const unknown = `${setting} names no known provider. Write provider:name, with one of ${PROVIDERS}, or set LLM_API_URL.`;
  if (flag) throw invalid(unknown);
  if (env.LLM_API_KEY?.trim()) {
    throw invalid("LLM_API_KEY is set, but LLM_API_URL is not. Set it, or set LLM_MODEL to provider:name.");
  }
  const preset = PRESETS.find((candidate) => keyVariableIn(env, candidate));
  if (name && (!preset || /^[^/]*:/.test(name))) throw invalid(unknown);
  return preset && build(usualUrl(env, preset), preset, name || preset.defaultModel, false);
}

/** A provider alone stands for its default model. */
function splitProvider(spec: string): { preset: Preset; model: string } | undefined {
  const [provider = "", ...rest] = spec.split(":");
  const preset = PRESETS.find(({ name }) => name === provider.trim().toLowerCase());
  if (!preset) return undefined;
  const model = rest.length > 0 ? rest.join(":").trim() : preset.defaultModel;
  if (!model) throw invalid(`"${preset.name}:" lacks the model's name, as in ${preset.name}:${preset.defaultModel}.`);
  return { preset, model };
}

function keyVariableFor(
  url: URL,
  preset: Preset | undefined,
  env: Environment,
  genericKey: boolean,
): string | undefined {
  const generic = genericKey && env.LLM_API_KEY?.trim() ? "LLM_API_KEY" : undefined;
  // Beside a gateway's URL, the usual key is the gateway's, and must not go to the provider itself.
  const isItsKey = preset && (presetAt(usualUrl(env, preset)) === preset || usualUrl(env, preset).host === url.host);
  const usual = isItsKey ? keyVariableIn(env, preset) : undefined;
  const variable = env.LLM_API_URL?.trim() ? (generic ?? usual) : (usual ?? generic);
  const wanted = preset?.keyVariables[0];
  if (wanted && !variable) {
    if (!isItsKey) throw invalid(`No API key for LLM_API_URL. Set LLM_API_KEY: ${wanted} is for another server.`);
    throw invalid(`No API key for ${preset.name}. Set ${wanted}${genericKey ? " or LLM_API_KEY" : ""}.`);
  }
  return variable;
}

function invalid(message: string): TSManusError {
  return new TSManusError("invalid_config", message);
}
