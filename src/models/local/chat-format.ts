import type { ChatModelFunctions, ChatWrapper, LlamaModel, LlamaTextValue } from "node-llama-cpp";
import type { LlamaCpp } from "./llama-cpp.js";
import { isSmolLm3Template, smolLm3Wrapper } from "./smollm3.js";

/** A noncharacter, which marks where text must be cut before it is tokenised. The model never sees it. */
const CUT = "\uFDD0";
const AT_CUTS = new RegExp(`([<[])${CUT}`);
const USER_DEFINED_TOKEN = 4;

/** How one model's prompts are written. */
export class ChatFormat {
  readonly wrapper: ChatWrapper;
  /** The tools that the next prompts describe, in place of the loose schemas that make the grammar. */
  shown: ChatModelFunctions = {};
  /** Calls are JSON objects in `<tool_call>` tags. */
  readonly taggedCalls: boolean;
  readonly #tags: RegExp | undefined;

  constructor(cpp: LlamaCpp, model: LlamaModel, reasoning: boolean) {
    this.wrapper = chooseWrapper(cpp, model, reasoning);
    this.#tags = tagPattern(model);
    this.taggedCalls = this.wrapper instanceof cpp.QwenChatWrapper && this.wrapper.variation === "3";
    if (this.wrapper instanceof cpp.QwenChatWrapper) {
      // Qwen's own template passes a result as it is. The wrapper would quote it as JSON.
      const { prefix, suffix } = this.wrapper.settings.functions.result;
      this.wrapper.generateFunctionCallResult = (_name, _params, result) => cpp.LlamaText([prefix, result, suffix]);
    }
    const cut = (value: LlamaTextValue): LlamaTextValue[] =>
      typeof value === "string"
        ? value.split(AT_CUTS).map((piece, index) => (index % 2 ? new cpp.SpecialTokensText(piece) : piece))
        : [value];
    const render = this.wrapper.generateContextState.bind(this.wrapper);
    this.wrapper.generateContextState = (options) => {
      const state = render({ ...options, availableFunctions: this.shown });
      return { ...state, contextText: cpp.LlamaText(state.contextText.values.flatMap(cut)) };
    };
  }

  /**
   * Plain text never becomes a control token such as `<|im_end|>`. But llama.cpp finds user-defined tokens, such as
   * Qwen's `</tool_response>`, in any text, so each of those is tokenised in two pieces.
   */
  readonly inert = (text: string): string =>
    this.#tags ? text.replace(this.#tags, (bracket: string) => bracket + CUT) : text;
}

function chooseWrapper(cpp: LlamaCpp, model: LlamaModel, reasoning: boolean): ChatWrapper {
  const template = model.fileInfo.metadata.tokenizer?.chat_template ?? "";
  if (isSmolLm3Template(template)) return smolLm3Wrapper(cpp, reasoning);
  const qwen = !reasoning && template.includes("enable_thinking") ? ({ thoughts: "discourage" } as const) : {};
  const wrapper = cpp.resolveChatWrapper(model, {
    warningLogs: false,
    fallbackToOtherWrappersOnJinjaError: false,
    customWrapperSettings: { qwen, gemma4: { reasoning }, jinjaTemplate: { reasoning } },
  });
  // For a template without tools, node-llama-cpp has a syntax of its own. ChatML models have more likely seen Qwen's.
  const ownSyntax = wrapper.settings.functions.call.prefix === cpp.ChatWrapper.defaultSettings.functions.call.prefix;
  return ownSyntax && template.includes("<|im_start|>") ? new cpp.QwenChatWrapper(qwen) : wrapper;
}

/** Matches the opening bracket of each user-defined token that looks like markup. */
function tagPattern(model: LlamaModel): RegExp | undefined {
  const { tokens = [], token_type: types = [] } = model.fileInfo.metadata.tokenizer?.ggml ?? {};
  const tags = tokens.filter((text, id) => types[id] === USER_DEFINED_TOKEN && /^[<[].+[>\]]$/.test(text));
  const literals = tags.map((tag) => tag.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return tags.length > 0 ? new RegExp(`(?=${literals.join("|")}).`, "g") : undefined;
}
