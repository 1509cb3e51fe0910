import { TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import type { ModelReply } from "../../core/model.js";
import type { Usage } from "../../core/usage.js";
import { CLOSE_WAIT_MS } from "../http/body-reader.js";
import type { Endpoint } from "../http/endpoint.js";
import type { EventSink } from "../http/event-reader.js";
import { brokenReply, lostCall, unusableReply } from "../http/failures.js";
import { providerError } from "../http/provider-errors.js";
import { parseJson } from "../parse-json.js";
import type { ReplyDraft } from "./draft.js";
import { TextChunks } from "./text-chunks.js";
import { readUsage } from "./usage.js";

/** After the finish reason, only the usage is still to come. */
const USAGE_WAIT_MS = 3_000;

const CUT_OFF = /length|max_(output_)?tokens|context_window/i;
const FILTERED = /content_?filter|sensitive|safety|recitation|prohibited|blocklist/i;
const FAILED = /error|insufficient_system_resource|abort|cancel|malformed/i;

/** Reads a chat completion, streamed or whole, and decides how it ended. */
export class Completion implements EventSink<ModelReply> {
  readonly #endpoint: Endpoint;
  readonly #draft: ReplyDraft;
  readonly #reportsCost: boolean;
  readonly #textChunks = new TextChunks();
  /** Text that arrived in one network read goes on as one delta, since each costs the same whatever its length. */
  #joined = "";
  #usage: Usage | undefined;
  #finished = false;
  #truncated = false;
  #announcesCall = false;
  #done = false;

  constructor(endpoint: Endpoint, draft: ReplyDraft, reportsCost: boolean = false) {
    this.#reportsCost = reportsCost;
    this.#endpoint = endpoint;
    this.#draft = draft;
  }

  get lingerMs(): number | undefined {
    return this.#done ? CLOSE_WAIT_MS : this.#finished ? USAGE_WAIT_MS : undefined;
  }

  event(data: string): void {
    if (this.#done) return;
    const text = this.#textChunks.read(data);
    if (text === undefined) this.#parseEvent(data);
    else this.#joined += text;
  }

  flush(): void {
    const text = this.#joined;
    if (!text) return;
    this.#joined = "";
    if (this.#textChunks.field === "content") this.#draft.addText(text);
    else this.#draft.add({ [this.#textChunks.field]: text }, false);
  }

  document(value: unknown): void {
    const body: unknown = Array.isArray(value) ? value[0] : value;
    if (!isRecord(body) || !(body.choices || body.error || body.code)) {
      throw unusableReply(this.#endpoint, `JSON that is not a chat completion: ${JSON.stringify(value)}`);
    }
    const choice = this.#readChunk(body);
    // A document that parses has arrived whole, with or without a finish reason.
    if (choice?.message) this.#finished = true;
  }

  result(): ModelReply {
    if (!this.#finished) throw brokenReply(this.#endpoint, "broke off before it was finished");
    const usage = this.#usage;
    const message = this.#draft.finish();
    if (this.#announcesCall && message.calls.length === 0) throw lostCall(this.#endpoint);
    return { message, ...(usage && { usage }), ...(this.#truncated && { truncated: true }) };
  }

  #parseEvent(data: string): void {
    this.flush();
    // A failed parse is slow, and every stream ends with this.
    const chunk = data === "[DONE]" ? undefined : parseJson(data);
    if (isRecord(chunk)) {
      const choice = this.#readChunk(chunk);
      const isPlain = choice && !chunk.usage && !choice.usage && !choice.finish_reason;
      if (isPlain && isRecord(choice.delta)) this.#textChunks.learn(data, choice.delta);
    } else if (Array.isArray(chunk)) for (const item of chunk) this.#readChunk(item);
    else this.#readOddEvent(data.trim());
  }

  #readOddEvent(data: string): void {
    if (data === "[DONE]") this.#done = true;
    // Events with no blank line between them arrive as one.
    else if (data.includes("\n")) for (const line of data.split("\n")) this.event(line);
    // Words such as "ping" are heartbeats. Broken JSON means that part of the reply is lost.
    else if (data.startsWith("{") && !this.#finished) throw brokenReply(this.#endpoint, "broke off inside an event");
  }

  #readChunk(chunk: unknown): Record<string, unknown> | undefined {
    if (!isRecord(chunk)) return undefined;
    const { choices } = chunk;
    const isBareError = !choices && (chunk.object === "error" || (chunk.code && (chunk.message || chunk.msg)));
    if (chunk.error || isBareError) throw providerError(this.#endpoint, chunk);
    if (chunk.usage) this.#usage = readUsage(chunk.usage, this.#reportsCost) ?? this.#usage;
    const choice: unknown = Array.isArray(choices) ? choices[0] : undefined;
    if (!isRecord(choice) || choice.index) return undefined;
    if (choice.error) throw providerError(this.#endpoint, choice);
    if (choice.usage) this.#usage = readUsage(choice.usage) ?? this.#usage;
    // A whole message may come with an empty delta, or repeat what the deltas have said.
    if (isRecord(choice.delta)) this.#draft.add(choice.delta, false);
    if (isRecord(choice.message) && this.#draft.isEmpty) this.#draft.add(choice.message, true);
    if (choice.finish_reason && choice.finish_reason !== "null") this.#finish(String(choice.finish_reason));
    return choice;
  }

  #finish(reason: string): void {
    const { label, quote } = this.#endpoint;
    if (FILTERED.test(reason)) {
      const message = `The content filter of ${label} stopped the reply (${quote(reason)}). Reword the request.`;
      throw new TSManusError("model_error", message, { refusal: "reply" });
    }
    if (FAILED.test(reason)) throw brokenReply(this.#endpoint, `was given up by the server (${quote(reason)})`);
    this.#finished = true;
    this.#announcesCall = /^(?:tool_calls?|tool_use|function_call)$/i.test(reason);
    this.#truncated ||= CUT_OFF.test(reason);
  }
}
