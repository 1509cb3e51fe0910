import { TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import type { ModelReply } from "../../core/model.js";
import { type Usage, usageOf } from "../../core/usage.js";
import type { BlockDraft, DraftBlock } from "../blocks/draft.js";
import type { WireHistory } from "../blocks/history.js";
import { CLOSE_WAIT_MS } from "../http/body-reader.js";
import type { Endpoint } from "../http/endpoint.js";
import type { EventSink } from "../http/event-reader.js";
import { brokenReply, unusableReply } from "../http/failures.js";
import { providerError } from "../http/provider-errors.js";
import { countOf, type Fields, fieldsOf, parseJson } from "../parse-json.js";

const KINDS = new Map<unknown, DraftBlock["kind"]>([
  ["message", "text"],
  ["reasoning", "reasoning"],
  ["function_call", "call"],
]);
const DELTA = /^response\.(output_text|refusal|reasoning_text|reasoning_summary_text|function_call_arguments)\.delta$/;
const ENDING = /^response\.(completed|incomplete|failed)$/;
const PARAGRAPH = "\n\n";

/** Reads a response, streamed or whole. Kinds of event and item that it does not know are passed over. */
export class ResponseReader implements EventSink<ModelReply> {
  readonly #endpoint: Endpoint;
  readonly #draft: BlockDraft;
  readonly #history: WireHistory;
  /** By the item's place in the output. Ids will not do, since some gateways change them from event to event. */
  readonly #blocks = new Map<unknown, DraftBlock>();
  #response: Fields | undefined;

  constructor(endpoint: Endpoint, draft: BlockDraft, history: WireHistory) {
    this.#endpoint = endpoint;
    this.#draft = draft;
    this.#history = history;
  }

  get lingerMs(): number | undefined {
    return this.#response && CLOSE_WAIT_MS;
  }

  event(data: string): void {
    if (this.#response) return;
    const event = parseJson(data);
    if (isRecord(event)) this.#read(event);
    else if (data.startsWith("{")) throw brokenReply(this.#endpoint, "broke off inside an event");
  }

  document(value: unknown): void {
    const response = fieldsOf(value);
    if (!response.error && !Array.isArray(response.output)) {
      throw unusableReply(this.#endpoint, `JSON that is not a response: ${JSON.stringify(value)}`);
    }
    this.#end(response);
  }

  result(): ModelReply {
    if (!this.#response) throw brokenReply(this.#endpoint, "broke off before it was finished");
    const usage = readUsage(fieldsOf(this.#response.usage));
    const truncated = this.#response.status === "incomplete";
    return { message: this.#draft.finish(), ...(usage && { usage }), ...(truncated && { truncated }) };
  }

  #read(event: Fields): void {
    const { type, output_index: index } = event;
    if (type === "error" || event.error) throw providerError(this.#endpoint, event);
    if (event.choices) throw unusableReply(this.#endpoint, "a chat completion, which is not the Responses API");
    const block = this.#blocks.get(index);
    const ending = ENDING.exec(String(type))?.[1];
    if (ending) this.#end({ status: ending, ...fieldsOf(event.response) });
    else if (type === "response.output_item.added") this.#open(index, fieldsOf(event.item));
    else if (type === "response.output_item.done") this.#close(index, fieldsOf(event.item));
    else if (block && DELTA.test(String(type))) this.#draft.write(block, event.delta);
    else if (block?.length && type === "response.reasoning_summary_part.added") this.#draft.write(block, PARAGRAPH);
  }

  #open(index: unknown, { type }: Fields): DraftBlock | undefined {
    const kind = KINDS.get(type);
    if (!kind) return undefined;
    const block = this.#draft.open(kind);
    if (kind === "call") block.call = { id: "", name: "", arguments: "" };
    this.#blocks.set(index, block);
    return block;
  }

  /** The finished item holds all that its deltas said, and some servers send no deltas. */
  #close(index: unknown, item: Fields): void {
    const block = this.#blocks.get(index) ?? this.#open(index, item);
    if (!block) return;
    const { id, status, phase, encrypted_content: encrypted, arguments: text } = item;
    if (block.call) {
      if (!block.call.arguments) this.#draft.write(block, text);
      const name = this.#history.ourName(String(item.name ?? ""));
      block.call = { id: String(item.call_id ?? ""), name, arguments: String(text || block.call.arguments) };
    } else if (block.length === 0) this.#draft.write(block, wordsOf(item));
    if (block.seal) return;
    if (typeof phase === "string") this.#draft.seal(block, { phase });
    if (typeof encrypted === "string" && encrypted) {
      // Ark wants its `status` back.
      const marks = { ...(typeof id === "string" && { id }), ...(typeof status === "string" && { status }) };
      this.#draft.seal(block, { ...marks, encrypted_content: encrypted });
    }
  }

  #end(response: Fields): void {
    const { error, status = "completed", output } = response;
    if (error) throw providerError(this.#endpoint, { error });
    if (fieldsOf(response.incomplete_details).reason === "content_filter") {
      const message = `The content filter of ${this.#endpoint.label} stopped the reply. Reword the request.`;
      throw new TSManusError("model_error", message, { refusal: "reply" });
    }
    if (status !== "completed" && status !== "incomplete") {
      throw brokenReply(this.#endpoint, `was given up by the server (${this.#endpoint.quote(String(status))})`);
    }
    const items = Array.isArray(output) ? output.map(fieldsOf) : [];
    // A list that leaves out a streamed item has the others in the wrong places.
    const isAligned = [...this.#blocks].every(([at, { kind }]) => KINDS.get(items[Number(at)]?.type) === kind);
    if (isAligned) for (const [index, item] of items.entries()) this.#close(index, item);
    if (status === "completed" && [...this.#blocks.values()].some(({ call }) => call && !call.name)) {
      throw brokenReply(this.#endpoint, "began a tool call and did not finish it");
    }
    this.#response = response;
  }
}

function wordsOf({ type, summary, content }: Fields): string {
  const parts = [summary, content].flatMap((list) => (Array.isArray(list) ? list.map(fieldsOf) : []));
  return parts.map(({ text, refusal }) => text ?? refusal ?? "").join(type === "reasoning" ? PARAGRAPH : "");
}

function readUsage(counts: Fields): Usage | undefined {
  const [input, output] = [countOf(counts.input_tokens), countOf(counts.output_tokens)];
  if (input + output === 0) return undefined;
  const { cached_tokens: cached, cache_write_tokens: written } = fieldsOf(counts.input_tokens_details);
  const reasoning = countOf(fieldsOf(counts.output_tokens_details).reasoning_tokens);
  return usageOf({ input, output, cached: countOf(cached), cacheWritten: countOf(written), reasoning });
}
