import { isRecord, type JsonObject } from "../../core/json.js";
import type { AssistantMessage, ToolCall } from "../../core/messages.js";
import type { DeltaKind, ModelRequest } from "../../core/model.js";
import type { Endpoint } from "../http/endpoint.js";
import { LONGEST_REPLY, oversizedReply } from "../http/failures.js";
import { LoneCloser, type ModelQuirks } from "../lone-closer.js";
import { ThinkTags } from "../think-tags.js";
import { CallFragments } from "./call-fragments.js";
import { freshId, PORTABLE_ID } from "./call-ids.js";
import type { ModelDialect } from "./dialect.js";
import { type Echo, storedEcho } from "./echo.js";
import { ReasoningFields } from "./reasoning-fields.js";
import type { EncodedRequest } from "./request.js";

const MOST_CALLS = 1_000;

/** An assistant message that is still arriving. It passes each piece on to the request's `onDelta`. */
export class ReplyDraft {
  readonly #endpoint: Endpoint;
  readonly #dialect: ModelDialect;
  readonly #request: ModelRequest;
  readonly #nameOf: EncodedRequest["nameOf"];
  readonly #tags: ThinkTags;
  readonly #closer: LoneCloser;
  readonly #fields: ReasoningFields;
  readonly #calls: CallFragments;
  #text = "";
  #reasoning = "";
  #size = 0;
  /** Gemini's signature where it came beside the calls, and the call that was then arriving. */
  #signature: { readonly extraContent: JsonObject; readonly position: number } | undefined;

  constructor(
    endpoint: Endpoint,
    dialect: ModelDialect,
    request: ModelRequest,
    nameOf: EncodedRequest["nameOf"],
    quirks: ModelQuirks = { opensInThought: false },
  ) {
    const emit = (kind: DeltaKind, text: string): void => {
      if (kind === "reasoning") this.#closer.dismiss();
      if (kind === "text") this.#closer.feed(text);
      else this.#emit(kind, text);
    };
    this.#endpoint = endpoint;
    this.#dialect = dialect;
    this.#request = request;
    this.#nameOf = nameOf;
    this.#closer = new LoneCloser(
      quirks,
      (kind, text) => this.#emit(kind, text),
      () => this.#restart(),
    );
    this.#tags = new ThinkTags(emit);
    this.#fields = new ReasoningFields(emit);
    this.#calls = new CallFragments((name) => nameOf(name) !== undefined);
  }

  get isEmpty(): boolean {
    return this.#size === 0;
  }

  /** Takes a stream's delta or, with `complete`, a whole message. */
  add(delta: Record<string, unknown>, complete: boolean): void {
    const { content, refusal, tool_calls: calls, function_call: legacyCall, extra_content: extra } = delta;
    this.#fields.add(delta);
    if (Array.isArray(content)) this.#addParts(content);
    else this.addText(content);
    if (refusal) this.addText(refusal);
    if (Array.isArray(calls) && calls.length > 0) for (const call of calls) this.#addCall(call, complete);
    else if (legacyCall) this.#addCall(legacyCall, complete);
    if (isRecord(extra) && isRecord(extra.google) && extra.google.thought_signature) {
      this.#signature = { extraContent: extra as JsonObject, position: Math.max(0, this.#calls.drafts.length - 1) };
      this.#emit("other", String(extra.google.thought_signature));
    }
  }

  addText(text: unknown): void {
    if (typeof text === "string" && text) this.#tags.feed(text);
  }

  finish(): AssistantMessage {
    this.#tags.end();
    this.#closer.end(this.#calls.drafts.length > 0);
    const signed = this.#signature && this.#calls.drafts[this.#signature.position];
    const loose = signed && !signed.extraContent ? undefined : this.#signature?.extraContent;
    if (signed) signed.extraContent ??= this.#signature?.extraContent;
    const calls = this.#finishCalls();
    const own = this.#fields.echo(this.#reasoning, calls.length > 0);
    if (loose) own.sealed = { ...own.sealed, extra_content: loose };
    const echo = storedEcho(this.#dialect, own);
    const reasoning = this.#reasoning;
    return { role: "assistant", text: this.#text, calls, ...(reasoning && { reasoning }), ...(echo && { echo }) };
  }

  #addParts(parts: readonly unknown[]): void {
    for (const { type, text, thinking } of parts.filter(isRecord)) {
      if (type !== "thinking") this.addText(text);
      for (const thought of [thinking].flat()) {
        const words = isRecord(thought) ? thought.text : thought;
        if (typeof words === "string" && words) this.#emit("reasoning", words);
      }
    }
  }

  #addCall(fragment: unknown, complete: boolean): void {
    if (!isRecord(fragment)) return;
    const output = this.#calls.add(fragment, complete);
    if (this.#calls.drafts.length > MOST_CALLS) throw oversizedReply(this.#endpoint, `${MOST_CALLS} tool calls`);
    if (output || fragment.extra_content) this.#emit("other", output);
  }

  #finishCalls(): ToolCall[] {
    const drafts = this.#calls.drafts.filter((draft) => draft.name || draft.text);
    if (drafts.every((draft) => draft.index !== undefined)) drafts.sort((a, b) => Number(a.index) - Number(b.index));
    const taken = new Set<string>();
    return drafts.map((draft) => {
      const id = draft.id && !taken.has(draft.id) ? draft.id : freshId(taken);
      taken.add(id);
      const own: Echo = {};
      if (draft.extraContent) own.sealed = { extra_content: draft.extraContent };
      if (!PORTABLE_ID.test(id)) own.ownId = true;
      const echo = storedEcho(this.#dialect, own);
      return { id, name: this.#nameOf(draft.name) ?? draft.name, arguments: draft.arguments, ...(echo && { echo }) };
    });
  }

  #restart(): void {
    this.#text = "";
    this.#request.onRestart?.();
  }

  #emit(kind: DeltaKind, text: string): void {
    this.#request.signal.throwIfAborted();
    this.#size += text.length;
    if (this.#size > LONGEST_REPLY) throw oversizedReply(this.#endpoint);
    if (kind === "text") this.#text += text;
    else if (kind === "reasoning") this.#reasoning += text;
    this.#request.onDelta(kind, text);
  }
}
