import type { Model } from "../../core/model.js";
import { chatModel } from "../openai/model.js";
import { countOf, fieldsOf } from "../parse-json.js";
import { responsesModel } from "../responses/model.js";
import { httpModel, keyHeader, type ModelSettings, onFirstUse } from "../settings.js";

/** What Ollama advises for agents. It takes less where the model was trained on less. */
const CONTEXT_WINDOW = 64_000;
/** Under `/v1` the server's own window applies, and a longer prompt is cut without a word. */
const LEAST_SERVER_WINDOW = 4_096;

export type OllamaSettings = ModelSettings & { readonly contextWindow: number };

/** A model behind Ollama's own API, which takes the window in the request. */
export function ollamaModel(given: ModelSettings): Model {
  if (given.api) {
    const url = new URL(given.url);
    if (url.pathname === "/") url.pathname = "/v1";
    const contextWindow = given.contextWindow ?? LEAST_SERVER_WINDOW;
    return (given.api === "chat" ? chatModel : responsesModel)({ ...given, url, contextWindow });
  }
  const stated = countOf(fieldsOf(given.extraBody?.options).num_ctx);
  const settings = { ...given, contextWindow: stated || (given.contextWindow ?? CONTEXT_WINDOW) };
  const url = new URL(given.url);
  url.pathname = `${url.pathname.replace(/(\/v1(\/chat\/completions)?|\/api(\/chat)?)?\/*$/, "")}/api/chat`;
  url.hash = "";
  return httpModel(settings, url, keyHeader(settings), (endpoint, transport) =>
    onFirstUse(async () => (await import("./generate.js")).connect(settings, endpoint, transport)),
  );
}
