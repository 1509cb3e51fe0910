import { createHash } from "node:crypto";

/** What every provider takes. Gemini is the one that refuses a digit or a dash in front. */
const ACCEPTED = /^[A-Za-z_][\w-]{0,63}$/;

/**
 * Pairs the offered tools' names with names that providers accept. `uber.ride` becomes `uber_ride`; a name that would
 * clash, or lose its letters or its end, gets a hash of itself. The order of the tools makes no difference.
 */
export class ToolNames {
  readonly #wire = new Map<string, string>();
  readonly #ours = new Map<string, string>();

  constructor(offered: readonly string[]) {
    const refused: string[] = [];
    const claims = new Map<string, number>();
    for (const name of offered) {
      if (ACCEPTED.test(name)) this.#pair(name, name);
      else refused.push(name);
    }
    for (const plain of refused.map(simplified)) claims.set(plain, (claims.get(plain) ?? 0) + 1);
    for (const name of refused.sort()) {
      this.#pair(name, claims.get(simplified(name)) === 1 ? this.toWire(name) : this.#hashed(name));
    }
  }

  /** A name that is not offered, from the history, never gets the name of a tool that is. */
  toWire(name: string): string {
    const paired = this.#wire.get(name);
    if (paired !== undefined) return paired;
    const plain = simplified(name);
    const faithful = /^[ -~]+$/.test(name) && ACCEPTED.test(plain);
    return faithful && !this.#ours.has(plain) ? plain : this.#hashed(name);
  }

  /** `undefined` where no offered tool goes by that name. */
  toOurs(wireName: string): string | undefined {
    return this.#ours.get(wireName);
  }

  #pair(name: string, wireName: string): void {
    this.#wire.set(name, wireName);
    this.#ours.set(wireName, name);
  }

  #hashed(name: string): string {
    const stem = simplified(name).slice(0, 55);
    for (let round = 0; ; round++) {
      const hash = createHash("sha256").update(`${round}:${name}`).digest("hex").slice(0, 8);
      const wireName = `${/[A-Za-z]/.test(stem) ? stem : "tool"}_${hash}`;
      if (!this.#ours.has(wireName)) return wireName;
    }
  }
}

function simplified(name: string): string {
  return name.replace(/[^\w-]+/g, "_").replace(/^[\d-]/, "_$&");
}
