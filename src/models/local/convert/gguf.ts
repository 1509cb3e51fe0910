import { STORED, type StoredType, storedBytes } from "./quantize.js";

/** A plain number is a 32-bit count. */
export type Metadata = Record<
  string,
  string | number | boolean | { readonly float: number } | readonly string[] | Int32Array | undefined
>;

export interface GgufTensor {
  readonly name: string;
  /** The slowest dimension comes first, as in safetensors. */
  readonly shape: readonly number[];
  readonly type: StoredType;
}

const VERSION = 3;
const ALIGNMENT = 32;
const TYPE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 } as const;

/** The header and each tensor are padded to this size. */
export function aligned(size: number): number {
  return Math.ceil(size / ALIGNMENT) * ALIGNMENT;
}

export function weightCount(shape: readonly number[]): number {
  return shape.reduce((product, size) => product * size, 1);
}

/** All of a GGUF file that comes before the weights, which follow in the order of `tensors`. */
export function ggufHeader(metadata: Metadata, tensors: readonly GgufTensor[]): Buffer {
  const entries = Object.entries(metadata).flatMap(([key, value]) =>
    value === undefined ? [] : [Buffer.concat([strings([key]), ...typed(value)])],
  );
  const parts = [Buffer.from("GGUF"), u32(VERSION), u64(tensors.length), u64(entries.length), ...entries];
  let offset = 0;
  for (const { name, shape, type } of tensors) {
    parts.push(strings([name]), u32(shape.length), ...shape.toReversed().map(u64), u32(STORED[type].id), u64(offset));
    offset += aligned(storedBytes(type, weightCount(shape)));
  }
  return Buffer.concat(parts, aligned(parts.reduce((size, part) => size + part.length, 0)));
}

function typed(value: NonNullable<Metadata[string]>): Buffer[] {
  if (typeof value === "string") return [u32(TYPE.string), strings([value])];
  if (typeof value === "number") return [u32(TYPE.uint32), u32(value)];
  if (typeof value === "boolean") return [u32(TYPE.bool), Buffer.of(Number(value))];
  if ("float" in value) return [u32(TYPE.float32), Buffer.from(Float32Array.of(value.float).buffer)];
  return value instanceof Int32Array
    ? [u32(TYPE.array), u32(TYPE.int32), u64(value.length), Buffer.from(value.slice().buffer)]
    : [u32(TYPE.array), u32(TYPE.string), u64(value.length), strings(value)];
}

/** Each after its length in 64 bits. */
function strings(texts: readonly string[]): Buffer {
  const bytes = Buffer.alloc(texts.reduce((size, text) => size + 8 + Buffer.byteLength(text), 0));
  let at = 0;
  for (const text of texts) {
    const length = bytes.write(text, at + 8);
    bytes.writeUInt32LE(length, at);
    at += 8 + length;
  }
  return bytes;
}

function u32(value: number): Buffer {
  return Buffer.from(Uint32Array.of(value).buffer);
}

function u64(value: number): Buffer {
  return Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
}
