import { isRecord } from "../../core/json.js";
import type { ModelReply } from "../../core/model.js";
import { type BodyReader, CLOSE_WAIT_MS } from "../http/body-reader.js";
import type { Endpoint } from "../http/endpoint.js";
import { brokenReply, LONGEST_REPLY, oversizedReply, unusableReply } from "../http/failures.js";
import { describeText, providerError } from "../http/provider-errors.js";
import type { ReplyDraft } from "../openai/draft.js";
import { countOf, type Fields, fieldsOf, parseJson } from "../parse-json.js";

/** Reads a chat's reply: one JSON object on each line, of which the last has `done`. */
export class ChatLines implements BodyReader<ModelReply> {
  readonly #endpoint: Endpoint;
  readonly #draft: ReplyDraft;
  #unfinished = "";
  #last: Fields | undefined;

  constructor(endpoint: Endpoint, draft: ReplyDraft) {
    this.#endpoint = endpoint;
    this.#draft = draft;
  }

  feed(text: string): number | undefined {
    if (this.#last) return undefined;
    const [first = "", ...rest] = text.split("\n");
    const lines = [this.#unfinished + first, ...rest];
    this.#unfinished = lines.pop() as string;
    if (this.#unfinished.length > LONGEST_REPLY) throw oversizedReply(this.#endpoint);
    for (const line of lines) this.#read(line.trim());
    return this.#last && CLOSE_WAIT_MS;
  }

  end(): ModelReply {
    this.#read(this.#unfinished.trim());
    if (!this.#last) throw brokenReply(this.#endpoint, "broke off before it was finished");
    const [input, output] = [countOf(this.#last.prompt_eval_count), countOf(this.#last.eval_count)];
    return {
      message: this.#draft.finish(),
      ...(input + output > 0 && { usage: { input, output } }),
      ...(this.#last.done_reason === "length" && { truncated: true }),
    };
  }

  #read(line: string): void {
    if (!line || this.#last) return;
    const chunk = parseJson(line);
    if (chunk === undefined && line.startsWith("{")) throw brokenReply(this.#endpoint, "broke off inside a line");
    if (isRecord(chunk) && chunk.error) throw providerError(this.#endpoint, chunk);
    if (!isRecord(chunk) || !("done" in chunk)) {
      throw unusableReply(this.#endpoint, `what is not Ollama's own API: ${describeText(line)}`);
    }
    const { content, thinking, tool_calls: calls } = fieldsOf(chunk.message);
    // A call arrives whole. Some versions give all calls the index 0, so only their order counts.
    const whole = (Array.isArray(calls) ? calls.map(fieldsOf) : []).map(({ id, function: called }) => {
      const { name, arguments: input } = fieldsOf(called);
      return { id, function: { name, arguments: input } };
    });
    this.#draft.add({ content, reasoning: thinking, tool_calls: whole }, true);
    if (chunk.done) this.#last = chunk;
  }
}
