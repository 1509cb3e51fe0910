import { isRecord, type JsonObject } from "../../core/json.js";
import { unmarkIntegers } from "../../core/large-integers.js";
import { parseJson } from "../parse-json.js";

/** A call that is still arriving. */
class DraftCall {
  readonly index: number | undefined;
  id = "";
  name = "";
  text = "";
  extraContent: JsonObject | undefined;
  /** Its name came again after its arguments were whole, which may announce another call. */
  renamed = false;
  #depth = 0;
  #opened = false;
  #quoted = false;
  #escaped = false;

  constructor(index: number | undefined) {
    this.index = index;
  }

  /** The arguments' outer brace has closed. */
  get whole(): boolean {
    return this.#opened && this.#depth === 0;
  }

  extend(piece: string): void {
    this.text += piece;
    for (let i = 0; i < piece.length; i++) {
      const char = piece[i];
      if (this.#escaped) this.#escaped = false;
      else if (char === '"') this.#quoted = !this.#quoted;
      else if (this.#quoted) this.#escaped = char === "\\";
      else if (char === "}") this.#depth--;
      else if (char === "{") {
        this.#depth++;
        this.#opened = true;
      }
    }
  }

  /** The text as the model wrote it, less any layers of string encoding. Nothing at all stands for `{}`. */
  get arguments(): string {
    let text = this.text;
    while (text.trimStart().startsWith('"')) {
      const inner = parseJson(text);
      if (typeof inner !== "string" || !/^\s*([{"]|$)/.test(inner)) break;
      text = inner;
    }
    return /^\s*(null\s*)?$/.test(text) ? "{}" : text;
  }
}

interface Fragment {
  readonly index: number | undefined;
  readonly id: string;
  readonly name: string;
  readonly text: string;
}

/** Joins the fragments of a turn's calls, from servers that leave out or reuse indexes, ids and names. */
export class CallFragments {
  /** In order of arrival. */
  readonly drafts: DraftCall[] = [];
  readonly #isTool: (name: string) => boolean;

  constructor(isTool: (name: string) => boolean) {
    this.#isTool = isTool;
  }

  /** Returns the output that the fragment carried. With `complete`, it is a call of its own whatever it holds. */
  add(raw: Record<string, unknown>, complete: boolean): string {
    const fragment = readFragment(raw);
    let call = complete ? undefined : this.#continued(fragment);
    if (!call || this.#startsAnother(call, fragment)) {
      const name = call?.renamed && !fragment.name ? call.name : "";
      call = new DraftCall(fragment.index);
      call.name = name;
      this.drafts.push(call);
    }
    call.id ||= fragment.id;
    if (fragment.name && call.whole) call.renamed = true;
    if (!call.name || (!call.text && fragment.name.startsWith(call.name))) call.name = fragment.name;
    else if (!call.text) call.name += fragment.name;
    // A second object for the same call repeats its arguments, or replaces a `{}` that held their place.
    if (call.whole && (call.text === "{}" || call.text === fragment.text) && opensObject(fragment)) call.text = "";
    call.extend(fragment.text);
    if (isRecord(raw.extra_content)) call.extraContent = { ...call.extraContent, ...(raw.extra_content as JsonObject) };
    return fragment.name + fragment.text;
  }

  #continued({ index, id, name }: Fragment): DraftCall | undefined {
    const inSlot = (call: DraftCall): boolean => index === undefined || call.index === index;
    const found =
      (id && this.drafts.findLast((call) => call.id === id && inSlot(call))) || this.drafts.findLast(inSlot);
    if (found || name) return found;
    // A nameless fragment at a new index still belongs to the latest call if that one is unfinished.
    const latest = this.drafts.at(-1);
    const strayed = latest && (id ? id === latest.id : latest.index === undefined) && !latest.whole;
    return strayed ? latest : undefined;
  }

  #startsAnother(call: DraftCall, fragment: Fragment): boolean {
    const { id, name, text } = fragment;
    // Some servers mint an id for every fragment, so a new one on a bare piece of unfinished arguments means nothing.
    if (id && call.id && id !== call.id) return Boolean(name) || !text || call.whole;
    if (name && call.name && name !== call.name) {
      // Before any arguments, it may be the rest of a name that comes in pieces.
      if (call.text) return call.whole || opensObject(fragment);
      return this.#isTool(call.name) && this.#isTool(name) && !this.#isTool(call.name + name);
    }
    if (!call.whole || !opensObject(fragment) || !(name || call.renamed)) return false;
    return !call.id || (text !== call.text && call.text !== "{}");
  }
}

function opensObject(fragment: Fragment): boolean {
  return fragment.text.trimStart().startsWith("{");
}

function readFragment(raw: Record<string, unknown>): Fragment {
  const { name, arguments: given } = isRecord(raw.function) ? raw.function : raw;
  return {
    index: typeof raw.index === "number" ? raw.index : undefined,
    id: typeof raw.id === "string" ? raw.id : "",
    name: typeof name === "string" ? name : "",
    text:
      typeof given === "string"
        ? given
        : given === undefined || given === null
          ? ""
          : unmarkIntegers(JSON.stringify(given)),
  };
}
