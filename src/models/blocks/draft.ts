import type { JsonObject } from "../../core/json.js";
import type { AssistantMessage, ToolCall } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import type { Endpoint } from "../http/endpoint.js";
import { LONGEST_REPLY, oversizedReply } from "../http/failures.js";
import { freshId } from "../openai/call-ids.js";
import type { Author, Slot } from "./layout.js";

const MOST_CALLS = 1_000;
const MOST_BLOCKS = 10_000;

export interface DraftBlock extends Slot {
  /** Of a call. `name` is ours. */
  call?: { id: string; name: string; arguments: string };
}

/** An assistant message that is arriving as a series of blocks. It passes each piece on to the request's `onDelta`. */
export class BlockDraft {
  readonly #endpoint: Endpoint;
  readonly #author: Author;
  readonly #request: ModelRequest;
  readonly #blocks: DraftBlock[] = [];
  readonly #words = { text: "", reasoning: "" };
  #calls = 0;
  #size = 0;

  constructor(endpoint: Endpoint, author: Author, request: ModelRequest) {
    this.#endpoint = endpoint;
    this.#author = author;
    this.#request = request;
  }

  open(kind: Slot["kind"]): DraftBlock {
    if (kind === "call" && ++this.#calls > MOST_CALLS) throw oversizedReply(this.#endpoint, `${MOST_CALLS} tool calls`);
    const block: DraftBlock = { kind, length: 0 };
    if (this.#blocks.push(block) > MOST_BLOCKS) throw oversizedReply(this.#endpoint, `${MOST_BLOCKS} blocks`);
    return block;
  }

  /** Adds to a block's words, or to its call's arguments. */
  write(block: DraftBlock, piece: unknown): void {
    if (typeof piece !== "string" || !piece) return;
    this.#count(piece);
    if (block.call) block.call.arguments += piece;
    if (block.kind !== "call") {
      this.#words[block.kind] += piece;
      block.length += piece.length;
    }
    this.#request.onDelta(block.kind === "call" ? "other" : block.kind, piece);
  }

  seal(block: DraftBlock, seal: JsonObject): void {
    this.#count(JSON.stringify(seal));
    block.seal = seal;
    this.#request.onDelta("other", "");
  }

  finish(): AssistantMessage {
    const taken = new Set<string>();
    const calls = this.#blocks.flatMap(({ call }): ToolCall[] => {
      if (!call) return [];
      const id = call.id && !taken.has(call.id) ? call.id : freshId(taken);
      taken.add(id);
      return [{ id, name: call.name, arguments: call.arguments.trim() ? call.arguments : "{}" }];
    });
    const { text, reasoning } = this.#words;
    const { provider, model } = this.#author;
    const blocks = this.#blocks.map(({ kind, length, seal }) => ({ kind, length, ...(seal && { seal }) }));
    // Text alone needs no record of its order.
    const isPlain = blocks.every(({ kind, seal }) => kind === "text" && !seal);
    return {
      role: "assistant",
      text,
      calls,
      ...(reasoning && { reasoning }),
      ...(!isPlain && { echo: { [provider]: { model, blocks } } }),
    };
  }

  #count(piece: string): void {
    this.#request.signal.throwIfAborted();
    this.#size += piece.length;
    if (this.#size > LONGEST_REPLY) throw oversizedReply(this.#endpoint);
  }
}
