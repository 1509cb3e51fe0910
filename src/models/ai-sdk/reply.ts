import { TSManusError } from "../../core/errors.js";
import { isRecord, type JsonObject, toJson } from "../../core/json.js";
import type { ModelReply } from "../../core/model.js";
import { type Usage, usageOf } from "../../core/usage.js";
import type { BlockDraft, DraftBlock } from "../blocks/draft.js";
import type { WireHistory } from "../blocks/history.js";
import type { Endpoint } from "../http/endpoint.js";
import { brokenReply, lostCall } from "../http/failures.js";
import type { Fields } from "../parse-json.js";

/** Reads the parts of an AI SDK stream. Sources, files and calls that the provider runs itself are passed over. */
export class PartReader {
  readonly #endpoint: Endpoint;
  readonly #draft: BlockDraft;
  readonly #history: WireHistory;
  readonly #open = new Map<string, DraftBlock>();
  /** Counts the arguments as they arrive. The call's own part then brings them whole. */
  readonly #arriving: DraftBlock = { kind: "call", length: 0 };
  readonly #streamedCalls = new Set<unknown>();
  #finish: Fields | undefined;

  constructor(endpoint: Endpoint, draft: BlockDraft, history: WireHistory) {
    this.#endpoint = endpoint;
    this.#draft = draft;
    this.#history = history;
  }

  /** Throws what a part reports. */
  read(part: Fields): void {
    const [, kind, phase] = /^(text|reasoning)-(start|delta|end)$/.exec(String(part.type)) ?? [];
    if (kind === "text" || kind === "reasoning") {
      const key = `${kind} ${part.id}`;
      const block = (phase !== "start" && this.#open.get(key)) || this.#draft.open(kind);
      this.#open.set(key, block);
      this.#draft.write(block, part.delta);
      this.#seal(block, part.providerMetadata);
    } else if (part.type === "tool-input-delta") {
      this.#streamedCalls.add(part.id);
      this.#draft.write(this.#arriving, part.delta);
    } else if (part.type === "tool-call" && !part.providerExecuted) this.#addCall(part);
    else if (part.type === "finish") this.#finish = part;
    else if (part.type === "error") throw part.error;
  }

  result(): ModelReply {
    const given = this.#finish?.finishReason;
    const { unified: reason = "unknown", raw } = isRecord(given) ? given : { unified: given, raw: given };
    const { label } = this.#endpoint;
    if (reason === "content-filter") {
      throw new TSManusError("model_error", `The content filter of ${label} stopped the reply. Reword the request.`, {
        refusal: "reply",
      });
    }
    // A provider finishes even a stream that broke off, with no reason of the server's.
    if (["error", "interrupted", "unknown"].includes(String(reason)) || (reason === "other" && !raw)) {
      throw brokenReply(this.#endpoint, "broke off before it was finished");
    }
    const usage = readUsage(this.#finish ?? {});
    const message = this.#draft.finish();
    if (reason === "tool-calls" && message.calls.length === 0) throw lostCall(this.#endpoint);
    return { message, ...(usage && { usage }), ...(reason === "length" && { truncated: true }) };
  }

  #addCall({ toolCallId: id, toolName, input, providerMetadata }: Fields): void {
    const block = this.#draft.open("call");
    const text = typeof input === "string" ? input : JSON.stringify(input ?? {});
    if (!this.#streamedCalls.has(id)) this.#draft.write(block, text);
    block.call = { id: String(id ?? ""), name: this.#history.ourName(String(toolName)), arguments: text };
    this.#seal(block, providerMetadata);
  }

  /** As in the AI SDK, the latest metadata of a block goes back as its options. */
  #seal(block: DraftBlock, metadata: unknown): void {
    if (isRecord(metadata)) this.#draft.seal(block, toJson(metadata) as JsonObject);
  }
}

/** Version 2 of the specification has plain counts, and later ones have a table for each direction. */
function readUsage({ usage: raw, providerMetadata }: Fields): Usage | undefined {
  if (!isRecord(raw)) return undefined;
  const { inputTokens: taken, outputTokens: made } = raw;
  const [input = 0, cached = 0, output = 0, reasoning = 0] = [
    ...(isRecord(taken) ? [taken.total, taken.cacheRead] : [taken, raw.cachedInputTokens]),
    ...(isRecord(made) ? [made.total, made.reasoning] : [made, raw.reasoningTokens]),
  ].map((count) => (typeof count === "number" && count > 0 ? count : 0));
  if (input + output === 0) return undefined;
  // Some providers of version 2 count the part beside the whole. Anthropic's always does, and has a third count.
  const claude = !isRecord(taken) && isRecord(providerMetadata) ? providerMetadata.anthropic : undefined;
  const written = isRecord(taken) ? taken.cacheWrite : isRecord(claude) && claude.cacheCreationInputTokens;
  const cacheWritten = Number(written) || 0;
  const beside = isRecord(claude) ? cached + cacheWritten : cached > input ? cached : 0;
  return usageOf({
    input: input + beside,
    output: reasoning > output ? output + reasoning : output,
    cached,
    cacheWritten,
    reasoning,
  });
}
