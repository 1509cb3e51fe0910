import type {
  ChatModelFunctions,
  ChatWrapper,
  ChatWrapperGenerateContextStateOptions,
  ChatWrapperGeneratedContextState,
  ChatWrapperSettings,
  LlamaText,
} from "node-llama-cpp";
import type { LlamaCpp } from "./llama-cpp.js";

export function isSmolLm3Template(template: string): boolean {
  return ["<|im_start|>", "Reasoning Mode: ", "/no_think"].every((part) => template.includes(part));
}

/**
 * SmolLM3's chat format, which node-llama-cpp does not know. Its calls are written as Qwen's are.
 *
 * It leaves out the template's two dates and its stock instructions. They cost tokens in every request, and a date
 * at the start of the prompt would empty the cache at midnight.
 */
export function smolLm3Wrapper(cpp: LlamaCpp, reasoning: boolean): ChatWrapper {
  const markup = (text: string): LlamaText => cpp.LlamaText(new cpp.SpecialTokensText(text));
  const end = markup("<|im_end|>\n");
  const user = markup("<|im_start|>user\n");
  // Earlier turns keep the empty thought too, so that each prompt starts with the one before it.
  const assistant = markup(`<|im_start|>assistant\n${reasoning ? "" : "<think>\n\n</think>\n"}`);
  const mode = reasoning ? "/think" : "/no_think";
  const header = markup(`<|im_start|>system\n## Metadata\n\nReasoning Mode: ${mode}\n\n## Custom Instructions\n\n`);

  /** The template ends the system turn only after tools, and the model was trained on that. */
  function toolsText(functions: ChatModelFunctions): LlamaText[] {
    const lines = Object.entries(functions).map(
      ([name, { description, params }]) => `${JSON.stringify({ name, description, parameters: params })}\n`,
    );
    if (lines.length === 0) return [];
    return [
      markup(
        "### Tools\n\nYou may call one or more functions to assist with the user query.\n" +
          "You are provided with function signatures within <tools></tools> XML tags:\n\n<tools>\n",
      ),
      cpp.LlamaText(lines),
      markup(
        "</tools>\n\nFor each function call, return a json object with function name and arguments within " +
          '<tool_call></tool_call> XML tags:\n<tool_call>\n{"name": <function-name>, "arguments": <args-json-object>}\n' +
          "</tool_call>\n\n",
      ),
      end,
    ];
  }

  const qwen = new cpp.QwenChatWrapper().settings;
  class SmolLm3ChatWrapper extends cpp.QwenChatWrapper {
    override readonly wrapperName: string = "SmolLM3";
    override readonly settings: ChatWrapperSettings = {
      ...qwen,
      functions: {
        call: qwen.functions.call,
        result: { prefix: user, suffix: end },
        parallelism: {
          call: { sectionPrefix: "", betweenCalls: "\n", sectionSuffix: end },
          result: { sectionPrefix: "", sectionSuffix: assistant },
        },
      },
    };

    override generateContextState(options: ChatWrapperGenerateContextStateOptions): ChatWrapperGeneratedContextState {
      const { chatHistory, availableFunctions = {} } = options;
      const system = chatHistory.flatMap((item) =>
        item.type === "system" ? [cpp.LlamaText.fromJSON(item.text), "\n\n"] : [],
      );
      const turns = chatHistory.flatMap((item, index) => {
        if (item.type === "system") return [];
        if (item.type === "user") return [user, item.text, end];
        return [assistant, this.generateModelResponseText(item.response), index < chatHistory.length - 1 ? end : ""];
      });
      return {
        contextText: cpp.LlamaText([header, system, toolsText(availableFunctions), turns]),
        stopGenerationTriggers: [cpp.LlamaText(new cpp.SpecialToken("EOS")), markup("<|im_end|>")],
      };
    }
  }
  return new SmolLm3ChatWrapper();
}
