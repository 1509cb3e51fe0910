import { defineTool } from "../core/define-tool.js";
import { isRecord } from "../core/json.js";
import { HAND_OVER } from "../core/resilience.js";
import type { Tool } from "../core/tool.js";
import { handMadeSchema } from "./input/hand-made.js";

export function askHumanTool(): Tool {
  const shown = { type: "object", properties: { question: { type: "string", minLength: 1 } }, required: ["question"] };
  return defineTool({
    name: "ask_human",
    description: "Ask the user a question and wait for the answer. Only for what you cannot find out yourself.",
    input: handMadeSchema<{ question: string }>(shown, (input) => {
      // Prompts written for JavaManus and OpenManus name the argument `inquire`.
      const question = isRecord(input) ? input.question || input.inquire : undefined;
      if (typeof question === "string" && question.trim()) return { value: { question: question.trim() } };
      return { issues: [{ path: ["question"], message: "must be text that is not empty" }] };
    }),
    effect: "read",
    execute: ({ question }, ctx) => ctx.ask(question),
  });
}

/** Never offered to a model: the runtime calls it when there is none. */
export function handOverTool(): Tool {
  return defineTool({
    name: HAND_OVER,
    description: "Hand the request over to a person.",
    input: handMadeSchema({ type: "object" }, (value) => ({ value })),
    effect: "read",
    protocol: true,
    execute: (input, ctx) =>
      ctx.ask(`No model is available. Answer this request in its place:\n${isRecord(input) ? input.request : ""}`),
  });
}
