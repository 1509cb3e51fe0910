import { checkCitations, forgeryNote } from "../../context/citations.js";
import type { EntryBody, RunFinished } from "../../core/entries.js";
import type { Drive } from "./drive.js";
import { failedEntry, RunFailure } from "./failure.js";

const MAX_REJECTIONS = 3;

/** An answer counts only once its form and its citations are checked. Otherwise it goes back to the model. */
export async function judgeAnswer({ agent, run, store, info }: Drive, answer: RunFinished): Promise<EntryBody> {
  const checked = await agent.answerForm?.check(answer.text);
  if (checked?.problem !== undefined) {
    if (run.rejections < MAX_REJECTIONS) return { type: "run.noted", text: checked.problem, rejects: "form" };
    const message = `The answer still did not fit the agent's output schema after ${MAX_REJECTIONS} corrections.`;
    return { ...failedEntry(run, new RunFailure("invalid_output", message)), text: answer.text };
  }
  const citations = run.citations ? await checkCitations(store, info, answer.text) : undefined;
  if (!citations?.forgedSources || run.wasCorrected) return { ...answer, ...checked, ...citations };
  return { type: "run.noted", text: forgeryNote(citations.forgedSources), rejects: "citations" };
}
