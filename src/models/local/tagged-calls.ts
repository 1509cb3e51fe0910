import type {
  ChatHistoryItem,
  ChatModelFunctions,
  GbnfJsonSchema,
  LLamaChatGenerateResponseOptions,
  LlamaChat,
  LlamaChatResponse,
} from "node-llama-cpp";
import type { ReplyBuilder } from "./reply.js";

const OPEN = "<tool_call>";
const CLOSE = "</tool_call>";
const HEAD = /^\{\s*"name":\s*("(?:[^"\\]|\\.)*"),\s*"arguments":\s*/;

type Options = LLamaChatGenerateResponseOptions<ChatModelFunctions>;

/** Goes on with the reply that ends `history`. Gives nothing once the output cap is reached. */
export type Continue = (
  history: ChatHistoryItem[],
  options: Options,
) => Promise<LlamaChatResponse<ChatModelFunctions> | undefined>;

/**
 * Writes a reply whose calls are `<tool_call>{"name": …, "arguments": {…}}</tool_call>`. Returns whether it is whole.
 *
 * node-llama-cpp's own function calling puts only the arguments under a grammar. That forbids the token `}}`, with
 * which a model ends such a call, and its next best choice may be one more digit. Here the grammar covers both braces.
 */
export async function writeTaggedReply(
  chat: LlamaChat,
  start: ChatHistoryItem[],
  functions: ChatModelFunctions,
  builder: ReplyBuilder,
  write: Continue,
): Promise<boolean> {
  let history = start;
  for (let index = 0; ; index++) {
    // The line break between two calls is not text.
    let speaking = index === 0;
    const prose = await write(history, {
      customStopTriggers: [OPEN],
      onResponseChunk: (chunk) => {
        speaking ||= chunk.text.trim() !== "";
        if (speaking) builder.addChunk(chunk);
      },
    });
    if (prose?.metadata.stopReason !== "customStopTrigger") return prose !== undefined;

    let json = "";
    const call = await write(withText(prose.lastEvaluation.cleanHistory, `${OPEN}\n`), {
      grammar: await chat.model.llama.createGrammarForJsonSchema(callSchema(functions) as { oneOf: [] }),
      onResponseChunk: ({ text }) => {
        json += text;
        builder.passOn(text);
      },
    });
    const head = HEAD.exec(json);
    if (head?.[1]) {
      const rest = json.slice(head[0].length).trimEnd();
      builder.addCall(index, JSON.parse(head[1]), call ? rest.slice(0, -1) : rest);
    }
    if (!call) return false;
    history = withText(prose.lastEvaluation.cleanHistory, `${OPEN}\n${json.trimEnd()}\n${CLOSE}`);
  }
}

function callSchema(functions: ChatModelFunctions): GbnfJsonSchema {
  return {
    oneOf: Object.entries(functions).map(([name, { params }]) => ({
      type: "object",
      properties: { name: { const: name }, arguments: params as GbnfJsonSchema },
    })),
  };
}

function withText(history: ChatHistoryItem[], text: string): ChatHistoryItem[] {
  const last = history.at(-1);
  return last?.type === "model" ? history.with(-1, { ...last, response: [...last.response, text] }) : history;
}
