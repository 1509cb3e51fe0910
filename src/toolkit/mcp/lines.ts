/** Gathers the pieces of a stream into whole lines, in time that grows only with their length. */
export class WholeLines {
  #held: Buffer[] = [];
  #heldBytes = 0;

  /** Of the line that has not ended yet. */
  get heldBytes(): number {
    return this.#heldBytes;
  }

  /** The lines that `chunk` completes, with their ends. */
  add(chunk: Uint8Array): string {
    const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    const end = Math.max(bytes.lastIndexOf("\n"), bytes.lastIndexOf("\r")) + 1;
    const lines = end > 0 ? this.take(bytes.subarray(0, end)) : "";
    this.#held.push(bytes.subarray(end));
    this.#heldBytes += bytes.length - end;
    return lines;
  }

  /** All that is held. */
  take(last: Buffer = Buffer.alloc(0)): string {
    const text = Buffer.concat([...this.#held, last]).toString();
    this.#held = [];
    this.#heldBytes = 0;
    return text;
  }
}
