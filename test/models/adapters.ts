import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { anthropic, deepseek, fromAiSdk, ollama, openai, openaiCompatible } from "tsmanus/models";
import { claudeServer, REDACTED, text, thought, use } from "./claude-server.js";
import { ollamaServer } from "./ollama-server.js";
import { responsesServer } from "./responses-server.js";
import { strictChatServer } from "./strict-chat-server.js";
import { KEY } from "./support.js";

const CLAUDE = "claude-sonnet-4-6";

/** Says a `ServedReply` in Anthropic's blocks. It thinks only where the request lets it. */
function claudeSaying(script) {
  return claudeServer((request, response) => {
    const reply = script(request, response);
    if (reply === undefined || reply === response) return;
    return [
      ...(reply.reasoning && request.body.thinking ? [thought(reply.reasoning), REDACTED] : []),
      ...(reply.text ? [text(reply.text)] : []),
      ...(reply.calls ?? []).map((call) => use(call.name, call.arguments)),
    ];
  });
}

/** The two providers of one version of the AI SDK. */
export function aiSdkAdapters(compatible, claude) {
  return {
    async "@ai-sdk/openai-compatible"(script, options = {}) {
      const server = await strictChatServer(script);
      const provider = compatible({ name: "acme", baseURL: server.baseURL, apiKey: KEY, includeUsage: true });
      return { server, model: fromAiSdk(provider("sample"), options) };
    },
    async "@ai-sdk/anthropic"(script, options = {}) {
      const server = await claudeSaying(script);
      const provider = claude({ baseURL: server.baseURL, apiKey: KEY });
      const providerOptions = { anthropic: { thinking: { type: "enabled", budgetTokens: 2048 } } };
      return { server, model: fromAiSdk(provider(CLAUDE), { providerOptions, ...options }) };
    },
  };
}

/** Each adapter, on a server that keeps its provider's rules and says what `script` returns. */
export const ADAPTERS = {
  async openaiCompatible(script, options = {}) {
    const server = await strictChatServer(script);
    return { server, model: openaiCompatible({ baseURL: server.baseURL, model: "sample", apiKey: KEY, ...options }) };
  },
  async deepseek(script, options = {}) {
    const server = await strictChatServer(script, { needsReasoning: true });
    return { server, model: deepseek("deepseek-flash", { baseURL: server.baseURL, apiKey: KEY, ...options }) };
  },
  async anthropic(script, options = {}) {
    const server = await claudeSaying(script);
    const extraBody = { thinking: { type: "enabled", budget_tokens: 2048 } };
    return { server, model: anthropic(CLAUDE, { baseURL: server.baseURL, apiKey: KEY, extraBody, ...options }) };
  },
  async responses(script, options = {}) {
    const server = await responsesServer(script);
    return { server, model: openai("gpt-6.2-sol", { baseURL: server.baseURL, apiKey: KEY, ...options }) };
  },
  async ollama(script, options = {}) {
    const server = await ollamaServer(script);
    return { server, model: ollama("sample", { baseURL: server.baseURL, ...options }) };
  },
  ...aiSdkAdapters(createOpenAICompatible, createAnthropic),
};

export const ADAPTER_NAMES = Object.keys(ADAPTERS);

/** The wire's name for the first tool that a request offers. */
export const firstTool = ({ body }) => body.tools[0].name ?? body.tools[0].function.name;
