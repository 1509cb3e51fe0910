import type { EntryBody } from "../../core/entries.js";
import { type AnswerForm, FINAL_ANSWER_INSTRUCTIONS } from "../../tools/final-answer.js";
import { MAX_REJECTIONS, rejectAnswer } from "../answers.js";
import type { Feature } from "../feature.js";

/** Holds the answer to the agent's `output` schema. */
export function output(form: AnswerForm): Feature {
  return {
    tools: [form.tool],
    instructions: FINAL_ANSWER_INSTRUCTIONS,
    async wrapAnswer(ending, next): Promise<EntryBody> {
      const checked = await form.check(ending.entry.text);
      if (checked.problem === undefined) return next({ ...ending, entry: { ...ending.entry, output: checked.output } });
      const message = `The answer still did not fit the agent's output schema after ${MAX_REJECTIONS} corrections.`;
      return rejectAnswer(ending, { text: checked.problem, rejects: "form" }, message);
    },
  };
}
