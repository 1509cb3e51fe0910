import { defineTool } from "../core/define-tool.js";
import { isRecord, type Json, type JsonObject, toJson } from "../core/json.js";
import type { InputSchema, Tool } from "../core/tool.js";
import { parseArguments } from "./input/arguments.js";
import { handMadeSchema } from "./input/hand-made.js";
import { compileValueSchema } from "./input/schema.js";

const FINAL_ANSWER = "final_answer";
const MAX_PROBLEMS = 10;

export const FINAL_ANSWER_INSTRUCTIONS = `When you are done, give your answer by calling ${FINAL_ANSWER}.`;

export type CheckedAnswer = { readonly output: Json; readonly problem?: undefined } | { readonly problem: string };

/** The form that an agent's answers must have. The model may hand one in by the tool, or write it as its whole reply. */
export interface AnswerForm {
  readonly tool: Tool;
  readonly schema: JsonObject;
  check(text: string): Promise<CheckedAnswer>;
}

export function answerForm(agent: string, output: InputSchema): AnswerForm {
  const schema = compileValueSchema(output, `The output of agent "${agent}"`);
  // A tool's input must be an object, so any other answer goes in one.
  const isWrapped = schema.parameters.type !== "object";
  const { definitions, $defs, ...own } = JSON.parse(
    JSON.stringify(schema.parameters, (key, value) =>
      key === "$ref" && value === "#" ? "#/properties/answer" : value,
    ),
  ) as JsonObject;
  const wrapper = {
    type: "object",
    properties: { answer: own },
    required: ["answer"],
    definitions,
    $defs,
  } as JsonObject;

  async function validate(value: unknown): Promise<CheckedAnswer> {
    const validated = await schema.validate(value);
    if (!validated.problems) return { output: toJson(validated.value) };
    return {
      problem: `The answer does not fit its schema:\n- ${validated.problems.slice(0, MAX_PROBLEMS).join("\n- ")}\n`,
    };
  }

  const tool = defineTool({
    name: FINAL_ANSWER,
    description: "End the task with its answer.",
    input: handMadeSchema(isWrapped ? wrapper : schema.parameters, (value) => ({ value })),
    effect: "read",
    protocol: true,
    retry: { times: 0 },
    async execute(input, ctx): Promise<unknown> {
      const value = isWrapped && isRecord(input) ? input.answer : input;
      const { problem } = await validate(value);
      return problem
        ? ctx.refuse(`${problem}Mend it, and call ${FINAL_ANSWER} again.`)
        : ctx.endRun({ text: JSON.stringify(value ?? null) });
    },
  });

  async function check(text: string): Promise<CheckedAnswer> {
    const fenced = text.split("```");
    const texts = fenced.length === 3 ? [text, fenced[1]?.replace(/^json/i, "")] : [text];
    const readings = texts.map((each) => parseArguments(`{"answer":${each}\n}`));
    const parsed = readings.find((reading) => reading.problem === undefined);
    const checked =
      parsed && parsed.problem === undefined
        ? await validate(parsed.value.answer)
        : { problem: "The answer is not JSON. " };
    return checked.problem
      ? { problem: `[runtime] ${checked.problem}Give the answer by calling ${FINAL_ANSWER}.` }
      : checked;
  }

  return { tool, schema: schema.parameters, check };
}
