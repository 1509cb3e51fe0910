import type { EntryBody } from "../../core/entries.js";
import { ownText, type UserMessage } from "../../core/messages.js";
import { isCallInText } from "../../tools/call-in-text.js";
import { isPlainReply, rejectAnswer } from "../answers.js";
import type { Feature } from "../feature.js";

const CALL_AS_TEXT =
  "[runtime] Nothing ran: your reply holds a tool call written as text. Make the call in the way that you were given. " +
  "If you only meant to quote it, answer again with it in backticks.";

/** A tool call that the model wrote as text is no answer. */
export const callsInText: Feature = {
  async wrapAnswer(ending, next): Promise<EntryBody> {
    const { state, run, calls } = ending.context;
    // A team reads a plan or a verdict from the text, and itself asks again where there is none.
    if (run.parent?.duty === "plan" || run.parent?.duty === "review") return next(ending);
    if (!isPlainReply(ending.context) || calls.toolbox.specs.length === 0) return next(ending);
    const request = ownText(state.messages[run.inputAt] as UserMessage);
    if (!isCallInText(ending.entry.text, request, (name) => calls.toolbox.get(name) !== undefined)) return next(ending);
    const message = "The model keeps writing its tool calls as text, so none ran. Check that its server parses them.";
    return rejectAnswer(ending, { text: CALL_AS_TEXT, rejects: "call" }, message);
  },
};
