import { TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import { unmarkIntegers } from "../../core/large-integers.js";
import type { ModelReply } from "../../core/model.js";
import { type Usage, usageOf } from "../../core/usage.js";
import type { BlockDraft, DraftBlock } from "../blocks/draft.js";
import type { WireHistory } from "../blocks/history.js";
import { CLOSE_WAIT_MS } from "../http/body-reader.js";
import type { Endpoint } from "../http/endpoint.js";
import type { EventSink } from "../http/event-reader.js";
import { brokenReply, lostCall, unusableReply } from "../http/failures.js";
import { providerError } from "../http/provider-errors.js";
import { countOf, type Fields, fieldsOf, parseJson } from "../parse-json.js";

const STOP_WAIT_MS = 3_000;

const CUT_OFF = ["max_tokens", "model_context_window_exceeded"];
/** The first is to be discarded. The second needs tools on the provider's side, which we never offer. */
const GIVEN_UP = ["schema_enforcement_failed", "pause_turn"];

/** Reads a message, streamed or whole. Kinds of event and block that it does not know are passed over. */
export class MessageReader implements EventSink<ModelReply> {
  readonly #endpoint: Endpoint;
  readonly #draft: BlockDraft;
  readonly #history: WireHistory;
  readonly #blocks = new Map<unknown, DraftBlock>();
  /** The input that a call's block began with, which stands unless deltas follow. */
  readonly #inputs = new Map<DraftBlock, string>();
  /** Counts are cumulative, and a later event may leave some out. */
  readonly #counts: Fields = {};
  #stopReason: string | undefined;
  #done = false;

  constructor(endpoint: Endpoint, draft: BlockDraft, history: WireHistory) {
    this.#endpoint = endpoint;
    this.#draft = draft;
    this.#history = history;
  }

  get lingerMs(): number | undefined {
    return this.#done ? CLOSE_WAIT_MS : this.#stopReason ? STOP_WAIT_MS : undefined;
  }

  event(data: string): void {
    if (this.#done) return;
    const event = parseJson(data);
    if (isRecord(event)) this.#read(event);
    else if (data.startsWith("{") && !this.#stopReason) throw brokenReply(this.#endpoint, "broke off inside an event");
  }

  document(value: unknown): void {
    const message = fieldsOf(value);
    if (message.error) throw providerError(this.#endpoint, message);
    if (!Array.isArray(message.content)) {
      throw unusableReply(this.#endpoint, `JSON that is not a message: ${JSON.stringify(value)}`);
    }
    for (const [index, block] of message.content.entries()) this.#open(index, fieldsOf(block));
    this.#stop({ ...message, stop_reason: message.stop_reason ?? "end_turn" }, message.usage);
  }

  result(): ModelReply {
    if (!this.#stopReason) throw brokenReply(this.#endpoint, "broke off before it was finished");
    for (const [block, input] of this.#inputs) if (!block.call?.arguments) this.#draft.write(block, input);
    const usage = readUsage(this.#counts);
    const message = this.#draft.finish();
    if (this.#stopReason === "tool_use" && message.calls.length === 0) throw lostCall(this.#endpoint);
    return {
      message,
      ...(usage && { usage }),
      ...(CUT_OFF.includes(this.#stopReason) && { truncated: true }),
    };
  }

  #read(event: Fields): void {
    const { type, index } = event;
    if (event.error) throw providerError(this.#endpoint, event);
    if (event.choices) throw unusableReply(this.#endpoint, "a chat completion, which is not Anthropic's protocol");
    if (type === "content_block_delta") this.#add(this.#blocks.get(index), fieldsOf(event.delta));
    else if (type === "content_block_start") this.#open(index, fieldsOf(event.content_block));
    else if (type === "message_start") this.#count(fieldsOf(event.message).usage);
    else if (type === "message_delta") this.#stop(fieldsOf(event.delta), event.usage);
    else if (type === "message_stop") this.#done = true;
  }

  #open(index: unknown, start: Fields): void {
    const { type, id, name, input, data } = start;
    const isThought = type === "thinking" || type === "redacted_thinking";
    this.#blocks.delete(index);
    if (!isThought && type !== "text" && type !== "tool_use") return;
    const block = this.#draft.open(isThought ? "reasoning" : type === "text" ? "text" : "call");
    this.#blocks.set(index, block);
    if (block.kind === "call") {
      block.call = { id: String(id ?? ""), name: this.#history.ourName(String(name ?? "")), arguments: "" };
      this.#inputs.set(block, unmarkIntegers(JSON.stringify(input ?? {})));
    }
    if (typeof data === "string") this.#draft.seal(block, { data });
    this.#add(block, start);
  }

  #add(block: DraftBlock | undefined, { text, thinking, partial_json: json, signature }: Fields): void {
    if (!block) return;
    this.#draft.write(block, text ?? thinking ?? json);
    if (signature) this.#draft.seal(block, { signature: `${block.seal?.signature ?? ""}${signature}` });
  }

  #stop({ stop_reason: reason, stop_details: details }: Fields, usage: unknown): void {
    this.#count(usage);
    if (typeof reason !== "string") return;
    const { label, quote } = this.#endpoint;
    if (reason === "refusal") {
      const why = quote(String(fieldsOf(details).explanation ?? fieldsOf(details).category ?? "refusal"));
      throw new TSManusError(
        "model_error",
        `The content filter of ${label} stopped the reply (${why}). Reword the request.`,
        { refusal: "reply" },
      );
    }
    if (GIVEN_UP.includes(reason)) throw brokenReply(this.#endpoint, `was given up by the server (${reason})`);
    this.#stopReason = reason;
  }

  #count(usage: unknown): void {
    for (const [name, count] of Object.entries(fieldsOf(usage))) if (count) this.#counts[name] = count;
  }
}

/** `input_tokens` is only the part that the cache had nothing to do with. */
function readUsage(counts: Fields): Usage | undefined {
  const cached = countOf(counts.cache_read_input_tokens);
  const cacheWritten = countOf(counts.cache_creation_input_tokens);
  const input = countOf(counts.input_tokens) + cacheWritten + cached;
  const output = countOf(counts.output_tokens);
  const reasoning = countOf(fieldsOf(counts.output_tokens_details).thinking_tokens);
  return input + output > 0 ? usageOf({ input, output, cached, cacheWritten, reasoning }) : undefined;
}
