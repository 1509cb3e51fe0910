export { localModel } from "./models/local/index.js";
export type { ModelOptions, OpenAICompatibleOptions } from "./models/openai/options.js";
export { ark, deepseek, gemini, ollama, openai, openaiCompatible, openrouter, qwen } from "./models/presets.js";
