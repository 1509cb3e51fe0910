import { join } from "node:path";
import * as cpp from "node-llama-cpp";
import { expect, onTestFinished, test } from "vitest";
import { ChatFormat } from "../../../src/models/local/chat-format.js";
import { chatHistory } from "../../../src/models/local/history.js";
import { localModel } from "../../../src/models/local/index.js";
import { scratchDir } from "../../support/environment.js";
import { CHATML, writeTinyGguf } from "./tiny-gguf.js";

const TEMPLATE = `{# enable_thinking, Reasoning Mode: /no_think #}${CHATML}`;
const OPENING = "<|im_start|>assistant\n<think>\n\n</think>\n";
const user = (content) => ({ role: "user", content });
const assistant = (text, calls = []) => ({ role: "assistant", text, calls });
const tool = { name: "add", description: "Adds.", parameters: { type: "object", properties: {} } };

function prompt(messages, reasoning = false, tools = {}) {
  const history = chatHistory("Be brief.", messages, { alias: String, inert: String, thoughts: true });
  const model: any = { fileInfo: { metadata: { tokenizer: { chat_template: TEMPLATE } } } };
  const format = Object.assign(new ChatFormat(cpp, model, reasoning), { shown: tools });
  return format.wrapper.generateContextState({ chatHistory: history }).contextText.toString();
}

function open(script, options = {}) {
  const path = writeTinyGguf(join(scratchDir(), "tiny.gguf"), script, TEMPLATE);
  const model = localModel({ model: path, threads: 1, temperature: 0, ...options });
  onTestFinished(() => model.close());
  const { signal } = new AbortController();
  return (messages, tools = []) => model.generate({ system: "Be brief.", messages, tools, signal, onDelta: () => {} });
}

test("a prompt has the instructions, and each turn starts with an empty thought", () => {
  expect(prompt([user("Hi"), assistant("Hello"), user("Bye")])).toBe(
    "<|im_start|>system\n## Metadata\n\nReasoning Mode: /no_think\n\n## Custom Instructions\n\nBe brief.\n\n" +
      `<|im_start|>user\nHi<|im_end|>\n${OPENING}Hello<|im_end|>\n<|im_start|>user\nBye<|im_end|>\n${OPENING}`,
  );
});

test("with reasoning, the model opens its own thought", async () => {
  expect(prompt([user("Hi")], true)).toMatch(/Reasoning Mode: \/think\n.*Hi<\|im_end\|>\n<\|im_start\|>assistant\n$/s);
  const script = { "\n": "<think>", "<think>": "\nHm.\n", "\nHm.\n": "</think>", "</think>": "Yes" };
  const { message } = await open(script, { reasoning: true })([user("Hi")]);
  expect(message).toMatchObject({ reasoning: "Hm.", text: "Yes" });
});

test("tools close the system turn, and a result is a user's turn", () => {
  const call = { id: "1", name: "add", arguments: "{}" };
  const messages = [user("Hi"), assistant("", [call]), { role: "tool", callId: "1", content: "3" }];
  const text = prompt(messages, false, { add: { description: "Adds.", params: { type: "object" } } });
  expect(text).toContain('<tools>\n{"name":"add","description":"Adds.","parameters":{"type":"object"}}\n</tools>');
  expect(text.slice(text.indexOf("<|im_end|>"))).toBe(
    `<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n${OPENING}<tool_call>\n{"name": "add", "arguments": {}}\n</tool_call>` +
      `<|im_end|>\n<|im_start|>user\n3<|im_end|>\n${OPENING}`,
  );
});

test("a later step finds the whole prompt and the reply in the cache", async () => {
  const ask = open({ "\n": "O", O: "K" });
  const first = await ask([user("Hi")]);
  expect(first.message).toEqual(assistant("OK"));
  const second = await ask([user("Hi"), first.message, user("Again")]);
  expect(second.usage.cached).toBeGreaterThanOrEqual(first.usage.input + "O".length);
});

test("a call is parsed", async () => {
  const json = '{"name": "add", "arguments": {}}';
  const ask = open({ "\n": ["Well.", json], "Well.": "<tool_call>", [json]: "\n\n\n\n" });
  expect((await ask([user("Hi")], [tool])).message.calls).toMatchObject([{ name: "add", arguments: "{}" }]);
});
