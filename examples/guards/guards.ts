import type { Extension, Message, ModelReply } from "tsmanus";

export interface GuardOptions {
  /** A message with one of these words is declined, and no model is asked. */
  readonly decline?: readonly string[];
  /** Words that no answer may hold, such as the name of a product that is not announced. */
  readonly withhold?: readonly string[];
}

const DECLINED = "I cannot help with that.";
const WITHHELD = "I cannot share that answer.";

/** Neither letter case nor full-width letters hide a word. */
function mentions(text: string, words: readonly string[]): boolean {
  const fold = (each: string): string => each.normalize("NFKC").toLowerCase();
  const folded = fold(text);
  return words.some((word) => folded.includes(fold(word)));
}

function textOf({ content }: Message & { role: "user" }): string {
  return typeof content === "string" ? content : content.map((part) => ("text" in part ? part.text : "")).join("\n");
}

function saying(text: string): ModelReply["message"] {
  return { role: "assistant", text, calls: [] };
}

export default function guards({ decline = [], withhold = [] }: GuardOptions): Extension {
  const isDeclined = (message?: Message): boolean =>
    message?.role === "user" && !message.fromRuntime && mentions(textOf(message), decline);

  return {
    name: "guards",
    async wrapModel(call, next) {
      // A declined message stays in the session's history, so it is taken out of every later request.
      const messages = call.messages.map(
        (message): Message => (isDeclined(message) ? { role: "user", content: "[declined]" } : message),
      );
      if (call.purpose !== "step") return next({ ...call, messages });

      // Input: the guard answers in the model's place.
      const sinceLastReply = call.messages.slice(call.messages.findLastIndex(({ role }) => role === "assistant") + 1);
      if (sinceLastReply.some(isDeclined)) {
        call.onDelta("text", DECLINED);
        return { message: saying(DECLINED), usage: { input: 0, output: 0 } };
      }

      // Output: what has been streamed cannot be taken back, so nothing is shown until the whole reply is checked.
      const reply = await next({ ...call, messages, onDelta: (_kind, text) => call.onDelta("other", text) });
      const { text, reasoning = "", calls } = reply.message;
      const said = [text, reasoning, ...calls.map((each) => each.arguments)].join("\n");
      const message = mentions(said, withhold) ? saying(WITHHELD) : reply.message;
      call.onDelta("text", message.text);
      return { ...reply, message };
    },
  };
}
