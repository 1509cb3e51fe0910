import { isRecord } from "../../core/json.js";
import { markIntegers, withoutMarks } from "../../core/large-integers.js";
import type { AssistantMessage, Message, ToolCall } from "../../core/messages.js";
import type { ModelRequest } from "../../core/model.js";
import { freshId, PORTABLE_ID } from "../openai/call-ids.js";
import { objectText } from "../openai/transcript.js";
import { ToolNames } from "../tool-names.js";
import { type Author, type Block, blocksOf, slotsOf } from "./layout.js";
import { isRefused } from "./refusals.js";

/** One request's history, spelt as a provider takes it. Call its methods in the order of the messages. */
export class WireHistory {
  readonly #author: Author;
  readonly #messages: readonly Message[];
  readonly #names: ToolNames;
  /** From the wire's to ours, for tools that the history mentions. */
  readonly #pastNames = new Map<string, string>();
  readonly #ids = new Set<string>();
  /** The latest turn's, from ours to the wire's. */
  readonly #turnIds = new Map<string, string>();
  #isOwnTurn = false;

  constructor(author: Author, { messages, tools }: ModelRequest) {
    this.#messages = messages;
    this.#author = author;
    this.#names = new ToolNames(tools.map(({ name }) => name));
  }

  blocks(message: AssistantMessage): Block[] {
    const slots = slotsOf(message, this.#author);
    this.#isOwnTurn = slots.length > 0;
    this.#turnIds.clear();
    return blocksOf(message, isRefused(message) ? [] : slots);
  }

  /**
   * Under Claude's `thinking` with a budget, a loop of calls must have begun with a signed thought. One that another
   * model began has none, so it goes on without that setting until the next user message.
   */
  forbidsThinking(thinking: unknown): boolean {
    if (!isRecord(thinking) || thinking.type !== "enabled") return false;
    const opening = this.#messages[this.#messages.findLastIndex(({ role }) => role === "user") + 1];
    if (opening?.role !== "assistant") return false;
    const [first] = blocksOf(opening, isRefused(opening) ? [] : slotsOf(opening, this.#author));
    return first?.kind !== "reasoning" || !first.seal;
  }

  /** An id that recurs, or that another provider made in a form of its own, is replaced. */
  call({ id: given, name, arguments: text }: ToolCall): { id: string; name: string; input: Record<string, unknown> } {
    const id = (this.#isOwnTurn || PORTABLE_ID.test(given)) && !this.#ids.has(given) ? given : freshId(this.#ids);
    this.#ids.add(id);
    this.#turnIds.set(given, id);
    this.#pastNames.set(this.wireName(name), name);
    // A large integer goes back as its digits in a string. Rounded, it would be copied into the next call.
    return { id, name: this.wireName(name), input: JSON.parse(withoutMarks(markIntegers(objectText(text)))) };
  }

  resultId(callId: string): string {
    return this.#turnIds.get(callId) ?? callId;
  }

  wireName(name: string): string {
    return this.#names.toWire(name);
  }

  ourName(wireName: string): string {
    return this.#names.toOurs(wireName) ?? this.#pastNames.get(wireName) ?? wireName;
  }
}
