import { droppedNotice } from "../../core/sources.js";

const KEPT_BYTES = 50_000;

/** Keeps the first and the last 50,000 bytes of any amount of output. */
export class CappedOutput {
  readonly #head = Buffer.alloc(KEPT_BYTES);
  /** A ring. */
  readonly #tail = Buffer.alloc(KEPT_BYTES);
  #total = 0;

  add(chunk: Buffer): void {
    let taken = this.#total < KEPT_BYTES ? chunk.copy(this.#head, this.#total) : 0;
    while (taken < chunk.length) taken += chunk.copy(this.#tail, (this.#total + taken) % KEPT_BYTES, taken);
    this.#total += chunk.length;
  }

  text(): string {
    const dropped = this.#total - 2 * KEPT_BYTES;
    if (dropped <= 0) return Buffer.concat([this.#head, this.#tail], this.#total).toString();
    const oldest = this.#total % KEPT_BYTES;
    const tail = Buffer.concat([this.#tail.subarray(oldest), this.#tail.subarray(0, oldest)]).toString();
    // Each cut may fall inside a character.
    const head = this.#head.toString().replace(/\ufffd$/, "");
    return head + droppedNotice(dropped) + tail.replace(/^\ufffd{1,3}/, "");
  }
}
