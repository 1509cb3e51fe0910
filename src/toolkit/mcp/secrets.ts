import type { McpOptions } from "./options.js";

const SECRET_NAME = /key|token|auth|secret|sig|cookie|passw|credential/i;
/** Anything shorter is more likely a setting than a key, and may well occur in a result. */
const SHORTEST_SECRET = 12;
/** A call that began with one token may end after several renewals. */
const KEPT_TOKENS = 16;

/** Takes the keys that a server was given out of what it says, before that reaches a journal or a model. */
export class Secrets {
  readonly #fixed: readonly string[];
  #tokens: readonly string[] = [];

  constructor(options: McpOptions) {
    const settings =
      "url" in options
        ? [...Object.entries(options.headers ?? {}), ...new URL(options.url).searchParams]
        : Object.entries(options.env ?? {});
    this.#fixed = settings
      .filter(([name]) => isSecretName(name))
      .map(([, value]) => value.replace(/^(Bearer|Basic) +/i, "").trim());
  }

  /** Adds a token that is about to be sent, and gives it back. */
  note(token: string | undefined): string | undefined {
    if (typeof token === "string" && !this.#tokens.includes(token))
      this.#tokens = [...this.#tokens, token].slice(-KEPT_TOKENS);
    return token;
  }

  readonly mask = (text: string): string =>
    [...this.#fixed, ...this.#tokens]
      .filter((secret) => secret.length >= SHORTEST_SECRET)
      .sort((a, b) => b.length - a.length)
      .reduce((masked, secret) => masked.replaceAll(secret, "[key]"), text);
}

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}
