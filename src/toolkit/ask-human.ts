import { z } from "zod";
import { defineTool } from "../core/define-tool.js";
import { isRecord } from "../core/json.js";
import type { Tool } from "../core/tool.js";

/** Prompts written for JavaManus and OpenManus name the argument `inquire`. */
function withQuestion(input: unknown): unknown {
  return isRecord(input) ? { question: input.question || input.inquire || input.question } : input;
}

export function askHumanTool(): Tool {
  return defineTool({
    name: "ask_human",
    description: "Ask the user a question and wait for the answer. Only for what you cannot find out yourself.",
    input: z.preprocess(withQuestion, z.object({ question: z.string().trim().min(1) })),
    effect: "read",
    execute: ({ question }, ctx) => ctx.ask(question),
  });
}
