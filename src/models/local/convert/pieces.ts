import type { TargetTensor } from "./architecture.js";
import { aligned, weightCount } from "./gguf.js";
import { decode, encode, SOURCE_BYTES, storedBytes } from "./quantize.js";
import type { ShardReader, SourceTensor } from "./safetensors.js";

/** So many take a few milliseconds, for which the event loop waits. */
const PIECE_WEIGHTS = 1 << 19;

interface Span {
  readonly start: number;
  readonly end: number;
}

/** Whole rows of a tensor, or whole heads where its rows are interleaved. */
export interface Piece {
  readonly source: SourceTensor;
  readonly target: TargetTensor;
  /** In the shard. */
  readonly from: Span;
  /** In the GGUF file, with the padding that follows a tensor. */
  readonly to: Span;
}

/** For a tensor that starts at `position` in the GGUF file. */
export function cutIntoPieces(source: SourceTensor, target: TargetTensor, position: number): Piece[] {
  const weights = weightCount(source.shape);
  const unit = rowLength(target) * (target.headRows ?? 1);
  const step = Math.ceil(PIECE_WEIGHTS / unit) * unit;
  const inShard = (count: number): number => source.start + count * SOURCE_BYTES[source.type];
  const inFile = (count: number): number => position + storedBytes(target.type, count);
  return Array.from({ length: Math.ceil(weights / step) }, (_, index) => {
    const [first, last] = [index * step, Math.min(weights, (index + 1) * step)];
    const from = { start: inShard(first), end: inShard(last) };
    return {
      source,
      target,
      from,
      to: { start: inFile(first), end: last < weights ? inFile(last) : aligned(inFile(last)) },
    };
  });
}

function rowLength({ shape }: TargetTensor): number {
  return shape[1] ?? 1;
}

/** Uses the same memory for each piece. */
export class PieceConverter {
  #input = new ArrayBuffer(0);
  #weights = new ArrayBuffer(0);
  #output = new ArrayBuffer(0);

  /** The result is valid until the next call. */
  async convert({ source, target, from, to }: Piece, reader: ShardReader): Promise<Uint8Array> {
    const width = SOURCE_BYTES[source.type];
    const count = (from.end - from.start) / width;
    this.#input = atLeast(this.#input, count * width);
    this.#weights = atLeast(this.#weights, count * Float32Array.BYTES_PER_ELEMENT);
    this.#output = atLeast(this.#output, to.end - to.start);
    const input = await reader.read(from.start, Buffer.from(this.#input, 0, count * width));
    const weights = new Float32Array(this.#weights, 0, count);
    const output = new Uint8Array(this.#output, 0, to.end - to.start).fill(0);
    decode(
      source.type,
      target.headRows ? interleave(input, target.headRows, rowLength(target) * width) : input,
      weights,
    );
    encode(target.type, weights, output);
    return output;
  }
}

function atLeast(memory: ArrayBuffer, size: number): ArrayBuffer {
  return memory.byteLength < size ? new ArrayBuffer(size) : memory;
}

/** In each head, rows of the first half take the even places and rows of the second half the odd ones. */
function interleave(bytes: Buffer, headRows: number, rowBytes: number): Buffer {
  const result = Buffer.alloc(bytes.length);
  for (let row = 0; row < bytes.length / rowBytes; row++) {
    const place = row % headRows;
    const from = (row - place + (place >> 1) + ((place & 1) * headRows) / 2) * rowBytes;
    bytes.copy(result, row * rowBytes, from, from + rowBytes);
  }
  return result;
}
