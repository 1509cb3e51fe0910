import { isRecord } from "../../core/json.js";
import {
  type AssistantMessage,
  type Input,
  type Message,
  type Part,
  type ToolCall,
  type ToolMessage,
  textOf,
} from "../../core/messages.js";
import { parseJson } from "../parse-json.js";
import { resultImages } from "../result-images.js";
import type { ToolNames } from "../tool-names.js";
import { freshId, PORTABLE_ID } from "./call-ids.js";
import type { ModelDialect } from "./dialect.js";
import { callFields, messageFields, ownEcho } from "./echo.js";

const NO_BYTES = Buffer.alloc(0);
const LONGEST_UNPARSED = 1_000;

/**
 * Stands for a message in the transcripts that have it. If they held the message itself, the weak map that leads
 * from it to them would keep each finished conversation until a full GC.
 */
export interface Mark {
  readonly role: Message["role"];
  /** The one that used it last. */
  transcript: Transcript | undefined;
}

/**
 * One conversation as bytes for the wire, each message after a comma. It only ever grows, so each message is
 * serialised once, and bytes that a request is still sending never change.
 */
export class Transcript {
  readonly #dialect: ModelDialect;
  #marks: Mark[] = [];
  /** Where each message ends in the bytes. */
  #ends: number[] = [];
  #bytes: Buffer = NO_BYTES;
  /** Each id on the wire, with the position of its message. Many providers refuse an id that comes twice. */
  #ids = new Map<string, number>();
  /** The latest turn's ids, from ours to the wire's. */
  readonly #turnIds = new Map<string, string>();
  /** How far the latest turn is answered, and the images that wait for its last result. */
  #turn: { readonly calls: number; results: number; readonly images: Part[] } = { calls: 0, results: 0, images: [] };
  /** The tool names in the bytes, from ours to the wire's. */
  #names = new Map<string, string>();

  constructor(dialect: ModelDialect) {
    this.#dialect = dialect;
  }

  get length(): number {
    return this.#marks.length;
  }

  /** How many of `marks`, from the start, are here already and spelt as `names` would spell them. */
  sharedLength(marks: readonly Mark[], names: ToolNames): number {
    for (const [name, wireName] of this.#names) if (names.toWire(name) !== wireName) return 0;
    const own = this.#marks;
    const most = Math.min(own.length, marks.length);
    let shared = 0;
    while (shared < most && own[shared] === marks[shared]) shared++;
    return shared;
  }

  /** A copy of at most the first `count` messages. It leaves out the last turn, whose ids it has to learn again. */
  fork(count: number): Transcript {
    const copy = new Transcript(this.#dialect);
    let kept = count - 1;
    while (kept > 0 && this.#marks[kept]?.role === "tool") kept--;
    if (kept <= 0) return copy;
    copy.#marks = this.#marks.slice(0, kept);
    copy.#ends = this.#ends.slice(0, kept);
    // The view has no spare room, so the copy's first append moves it to bytes of its own.
    copy.#bytes = this.bytes(kept);
    copy.#ids = new Map([...this.#ids].filter(([, position]) => position < kept));
    copy.#names = new Map(this.#names);
    return copy;
  }

  append(message: Message, mark: Mark, names: ToolNames): void {
    const json = this.#toWire(message, names).map(wireJson).join(",");
    const start = this.#ends.at(-1) ?? 0;
    const end = start + 1 + Buffer.byteLength(json);
    if (end > this.#bytes.length) {
      const larger = Buffer.allocUnsafe(Math.max(end * 2, 4096));
      this.#bytes.copy(larger, 0, 0, start);
      this.#bytes = larger;
    }
    this.#bytes[start] = 0x2c;
    this.#bytes.write(json, start + 1);
    this.#marks.push(mark);
    this.#ends.push(end);
  }

  bytes(count: number): Buffer {
    return this.#bytes.subarray(0, this.#ends[count - 1] ?? 0);
  }

  /** Our name for a tool that the history calls `wireName`. */
  nameOf(wireName: string): string | undefined {
    for (const [name, spelt] of this.#names) if (spelt === wireName) return name;
    return undefined;
  }

  #toWire(message: Message, names: ToolNames): object[] {
    if (message.role === "user") return [userToWire(message.content)];
    return message.role === "assistant" ? [this.#assistantToWire(message, names)] : this.#resultToWire(message, names);
  }

  #resultToWire(message: ToolMessage, names: ToolNames): object[] {
    const id = this.#turnIds.get(message.callId) ?? message.callId;
    const result = { role: "tool", tool_call_id: id, content: message.content };
    const turn = this.#turn;
    if (message.images) turn.images.push(...resultImages(message, turn.results, names.toWire(message.name)));
    turn.results++;
    return turn.results >= turn.calls && turn.images.length > 0
      ? [result, userToWire(turn.images.splice(0))]
      : [result];
  }

  #assistantToWire(message: AssistantMessage, names: ToolNames): object {
    const fields = messageFields(this.#dialect, message);
    // Several providers refuse an assistant message with nothing in it.
    if (message.calls.length === 0) return { role: "assistant", content: message.text || "(no reply)", ...fields };
    this.#turnIds.clear();
    this.#turn = { calls: message.calls.length, results: 0, images: [] };
    const calls = message.calls.map((call, position) => {
      const name = names.toWire(call.name);
      this.#names.set(call.name, name);
      return {
        id: this.#claimId(call),
        type: "function",
        function: { name, arguments: objectText(call.arguments) },
        ...callFields(this.#dialect, call, position === 0),
      };
    });
    return { role: "assistant", content: message.text || null, tool_calls: calls, ...fields };
  }

  #claimId(call: ToolCall): string {
    const acceptable = PORTABLE_ID.test(call.id) || ownEcho(this.#dialect, call)?.ownId;
    const id = acceptable && !this.#ids.has(call.id) ? call.id : freshId(this.#ids);
    this.#ids.set(id, this.#marks.length);
    this.#turnIds.set(call.id, id);
    return id;
  }
}

/** Text alone goes as a string, since some servers take no list. */
function userToWire(content: Input): object {
  if (typeof content === "string" || content.every(({ type }) => type === "text")) {
    return { role: "user", content: textOf(content) };
  }
  const parts = content.flatMap((part): object[] => {
    if (part.type === "text") return part.text.trim() ? [{ type: "text", text: part.text }] : [];
    return [{ type: "image_url", image_url: { url: `data:${part.mediaType};base64,${part.data}` } }];
  });
  return { role: "user", content: parts };
}

/** JSON without half a surrogate pair, which text cut at a fixed length may end in and strict servers refuse. */
export function wireJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return JSON.stringify(value, (_key: string, item: unknown) =>
    typeof item === "string" ? item.replace(/\p{Surrogate}/gu, "\uFFFD") : item,
  );
}

/** Servers parse the arguments in the history, and refuse the request unless each is an object. */
export function objectText(text: string): string {
  if (isRecord(parseJson(text))) return text;
  return text.trim() ? wireJson({ invalid_json: text.slice(0, LONGEST_UNPARSED) }) : "{}";
}
