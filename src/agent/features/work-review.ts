import { checkCitations, forgeryNote } from "../../context/citations.js";
import type { AnswerReview } from "../../core/agent-hooks.js";
import type { EntryBody, RunFinished } from "../../core/entries.js";
import { ownText, type UserMessage } from "../../core/messages.js";
import { readEntries } from "../../core/paging.js";
import { isCallInText } from "../../tools/call-in-text.js";
import type { RunExecution } from "../../runtime/execution/execution.js";
import { failedEntry, RunFailure } from "../../core/run-failure.js";

const MAX_REJECTIONS = 3;

const CALL_AS_TEXT =
  "[runtime] Nothing ran: your reply holds a tool call written as text. Make the call in the way that you were given. " +
  "If you only meant to quote it, answer again with it in backticks.";

/** An answer counts only once it is checked: that it is one, its work, its form and its citations. Otherwise it goes back to the model. */
export async function judgeAnswer(execution: RunExecution, answer: RunFinished): Promise<EntryBody> {
  const { agent, run, store, info } = execution;
  const failing = (failure: RunFailure): EntryBody => ({ ...failedEntry(run, failure), text: answer.text });
  if (isCall(execution, answer.text)) {
    if (run.rejections < MAX_REJECTIONS) return { type: "run.noted", text: CALL_AS_TEXT, rejects: "call" };
    const message = "The model keeps writing its tool calls as text, so none ran. Check that its server parses them.";
    return failing(new RunFailure("invalid_output", message));
  }
  const review = await reviewWork(execution);
  if ("sendBack" in review) return { type: "run.noted", text: review.sendBack, rejects: "work" };
  if ("failure" in review) return failing(new RunFailure("goal_not_met", review.failure));
  const checked = await agent.answerForm?.check(answer.text);
  if (checked?.problem !== undefined) {
    if (run.rejections < MAX_REJECTIONS) return { type: "run.noted", text: checked.problem, rejects: "form" };
    const message = `The answer still did not fit the agent's output schema after ${MAX_REJECTIONS} corrections.`;
    return failing(new RunFailure("invalid_output", message));
  }
  const citations = run.citations ? await checkCitations(store, info, answer.text) : undefined;
  if (citations?.forgedSources && !run.wasCorrected)
    return { type: "run.noted", text: forgeryNote(citations.forgedSources), rejects: "citations" };
  return { ...answer, files: answer.files ?? review.files, ...checked, ...citations };
}

function isPlainReply({ state }: RunExecution): boolean {
  return state.messages.at(-1)?.role === "assistant";
}

function isCall(execution: RunExecution, text: string): boolean {
  const { state, run, calls } = execution;
  if (!isPlainReply(execution) || calls.toolbox.specs.length === 0) return false;
  const request = ownText(state.messages[run.inputAt] as UserMessage);
  return isCallInText(text, request, (name) => calls.toolbox.get(name) !== undefined);
}

/** What a person or a rule answered in the model's place is not sent back. */
function reviewWork(execution: RunExecution): Promise<AnswerReview> | AnswerReview {
  const { agent, run, store, info } = execution;
  const review = agent.definition.hooks?.review;
  if (!review || run.degraded?.by === "person" || run.degraded?.by === "rules") return {};
  return review({
    run: info,
    startedAt: run.startedAt,
    isExplicit: !isPlainReply(execution),
    rejections: run.rejections,
    entries: () => readEntries(store, info, run.firstSeq - 1),
  });
}
