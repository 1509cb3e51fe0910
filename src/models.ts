export { type AiSdkOptions, fromAiSdk } from "./models/ai-sdk/model.js";
export type { AnthropicOptions } from "./models/anthropic/model.js";
export { localModel } from "./models/local/index.js";
export type { ModelOptions, OpenAICompatibleOptions } from "./models/openai/options.js";
export {
  anthropic,
  ark,
  deepseek,
  gemini,
  ollama,
  openai,
  openaiCompatible,
  openrouter,
  qwen,
} from "./models/presets.js";
