import { createRuntime, defineAgent, defineTool } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { isCallInText } from "../../src/tools/call-in-text.js";

const JSON_CALL = '{"name": "refund", "arguments": {"cents": 5}}';
const TAGGED = `<tool_call>\n${JSON_CALL}\n</tool_call>`;
const isCall = (reply, request = "Refund it.") => isCallInText(reply, request, (name) => name === "refund");

test.each([
  TAGGED,
  `I will pay.<tool_call>${JSON_CALL}</tool_call>`,
  `${TAGGED}\nThe refund is paid.`,
  '<tool_call>\n{"name": "refund", "arguments": {"cents"',
  "<tool_call>\n<function=refnud>\n<parameter=cents>5</parameter>\n</function>\n</tool_call>",
  '<function_calls>\n<invoke name="refund">\n<parameter name="cents">5</parameter>\n</invoke>\n</function_calls>',
  '好的。<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>refund\n```json\n{"cents": 5}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
  '<｜DSML｜function_calls>\n<｜DSML｜invoke name="refund">\n</｜DSML｜invoke>\n</｜DSML｜function_calls>',
  '<|tool_calls_section_begin|><|tool_call_begin|>functions.refund:0<|tool_call_argument_begin|>{"cents": 5}<|tool_call_end|>',
  '<|FunctionCallBegin|>[{"name": "refund", "parameters": {"cents": 5}}]<|FunctionCallEnd|>',
  "<seed:tool_call><function=refund></function></seed:tool_call>",
  `[TOOL_CALLS][${JSON_CALL}]`,
  JSON_CALL,
  `${JSON_CALL}\n${JSON_CALL}`,
  `[\n  ${JSON_CALL}\n]`,
  `I'll pay now.\n${JSON_CALL}`,
  `Done thinking.\n\n${JSON_CALL}`,
  `\`\`\`json\n${JSON_CALL}\n\`\`\``,
  `我来退款：\n\`\`\`xml\n${TAGGED}\n\`\`\``,
  '{"tool_calls": [{"type": "function", "function": {"name": "refund", "arguments": "{}"}}]}',
  `{"function_call": ${JSON_CALL}}`,
  '{"function": "refund", "arguments": {"cents": 5}}',
  '{"tool": "refund", "tool_input": {"cents": 5}}',
  `<tools>\n${JSON_CALL}\n</tools>`,
  `<TOOLCALL>[${JSON_CALL}]</TOOLCALL>`,
  '<tool_call name="refund">{"cents": 5}</tool_call>',
  `functools[${JSON_CALL}]`,
  `[TOOL_REQUEST]${JSON_CALL}[END_TOOL_REQUEST]`,
  `<|action_start|><|plugin|>\n${JSON_CALL}<|action_end|>`,
  '✿FUNCTION✿: refund\n✿ARGS✿: {"cents": 5}',
  'Thought: I must pay.\nAction: refund\nAction Input: {"cents": 5}',
  "[refund(cents=5)]",
  "<refund>\n<cents>5</cents>\n</refund>",
  "I'll pay:\n```tool_code\nprint(default_api.refund(cents=5))\n```",
])("a call: %j", (reply) => expect(isCall(reply)).toBe(true));

test.each([
  ["The refund is paid."],
  [`Qwen writes a call like this:\n\`\`\`\n${TAGGED}\n\`\`\``],
  [`The tag \`<tool_call>\` opens a call of refund.`],
  [`The log shows <tool_call>${JSON_CALL}</tool_call>, which the server did not parse.`],
  [`It is a call, such as:\n${TAGGED}`, "What does <tool_call> mean?"],
  [`A call of it looks like this: ${JSON_CALL}`],
  ['{"name": "Lin", "arguments": ["for", "against"]}'],
  ['{"name": "refund", "description": "Pays back.", "parameters": {}}'],
  ['{"action": "refund", "cents": 5}'],
  ["Action: refund\nReason: the parcel was lost."],
  ["ReAct writes a call like this:\nAction: refund\nAction Input: 5"],
  ["It is written so.\n```\nAction: refund\nAction Input: 5\n```"],
  ["<order>\n<cents>5</cents>\n</order>"],
  ["<refund><cents>5</cents></refund>", "Give an example of a refund in XML."],
  ["[sum(cents)]"],
])("an answer: %j", (reply, request?) => expect(isCall(reply, request)).toBe(false));

function runtimeWith(script) {
  const paid = [];
  const input = z.object({ cents: z.number() });
  const refund = defineTool({
    name: "refund",
    description: "Pay.",
    input,
    effect: "external",
    execute: (i) => paid.push(i),
  });
  const runtime = createRuntime({
    agents: [defineAgent({ name: "a", model: scriptedModel(script), tools: [refund] })],
    store: memoryStore(),
  });
  onTestFinished(() => runtime.close());
  return { runtime, paid };
}

test("the model is asked again, and only its real call runs", async () => {
  const { runtime, paid } = runtimeWith([TAGGED, { calls: [{ name: "refund", input: { cents: 5 } }] }, "Paid."]);
  expect((await runtime.run("a", "Refund it.")).text).toBe("Paid.");
  expect(paid).toEqual([{ cents: 5 }]);
});

test("a model that only ever writes calls as text fails the run", async () => {
  const { runtime, paid } = runtimeWith(() => TAGGED);
  expect(await runtime.run("a", "Refund it.")).toMatchObject({ status: "failed", reason: "invalid_output" });
  expect(paid).toEqual([]);
});
