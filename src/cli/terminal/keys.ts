import type { RedactionRule } from "../../core/redaction.js";

/** Anything shorter is a stand-in such as "ollama", and may well occur in an answer. */
const SHORTEST_KEY = 12;

/** Replaces the API keys of the environment with their names, also in what the runtime does not redact: requests and errors. */
export class KeyMask {
  readonly #keys: readonly (readonly [name: string, key: string])[];

  constructor(env: NodeJS.ProcessEnv) {
    this.#keys = Object.entries(env)
      .map(([name, value = ""]) => [name, value.trim()] as const)
      .filter(([name, key]) => (name.endsWith("_API_KEY") || name === "TSMANUS_TOKEN") && key.length >= SHORTEST_KEY)
      .sort(([, a], [, b]) => b.length - a.length);
  }

  /** The same for the runtime's events and results, which reach extensions and clients without passing the screen. */
  get rules(): RedactionRule[] {
    return this.#keys.map(([name, key]) => ({ pattern: key, replacement: `[${name}]` }));
  }

  hide(text: string): string {
    return this.#keys.reduce((hidden, [name, key]) => hidden.replaceAll(key, () => `[${name}]`), text);
  }

  stream(): (chunk: string, isLast: boolean) => string {
    let held = "";
    return (chunk, isLast) => {
      const text = this.hide(held + chunk);
      const until = isLast ? text.length : this.#startOfUnfinishedKey(text);
      held = text.slice(until);
      return text.slice(0, until);
    };
  }

  #startOfUnfinishedKey(text: string): number {
    const longest = this.#keys[0]?.[1].length ?? 0;
    for (let index = Math.max(0, text.length - longest); index < text.length; index++) {
      const end = text.slice(index);
      if (this.#keys.some(([, key]) => key.startsWith(end))) return index;
    }
    return text.length;
  }
}
