/** How safetensors stores a weight, with its size in bytes. */
export const SOURCE_BYTES = { BF16: 2, F16: 2, F32: 4 } as const;
export type SourceType = keyof typeof SOURCE_BYTES;

/** Weights in a quantised block, which starts with their scale as a 16-bit float. */
export const BLOCK = 32;

/** How GGUF stores weights: ggml's number for the type, and the size of a block in bytes. */
export const STORED = {
  F32: { id: 0, blockBytes: 128 },
  Q4_0: { id: 2, blockBytes: 18 },
  Q8_0: { id: 8, blockBytes: 34 },
} as const;
export type StoredType = keyof typeof STORED;

export function storedBytes(type: StoredType, weights: number): number {
  return (weights * STORED[type].blockBytes) / BLOCK;
}

const HALVES = Float32Array.from({ length: 1 << 16 }, (_, bits) => {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const size = exponent === 31 ? Number.NaN : (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
  return bits >> 15 ? -size : size;
});

/** Fills `weights` from `bytes`, which must be aligned to the size of a weight. */
export function decode(type: SourceType, bytes: Uint8Array, weights: Float32Array): void {
  if (type === "F32") {
    weights.set(new Float32Array(bytes.buffer, bytes.byteOffset, weights.length));
    return;
  }
  const source = new Uint16Array(bytes.buffer, bytes.byteOffset, weights.length);
  const bits = new Int32Array(weights.buffer, weights.byteOffset, weights.length);
  if (type === "BF16") for (let at = 0; at < source.length; at++) bits[at] = (source[at] as number) << 16;
  else for (let at = 0; at < source.length; at++) weights[at] = HALVES[source[at] as number] as number;
}

/** Fills `bytes`. The arithmetic is that of ggml's reference quantisers, in 32-bit floats. */
export function encode(type: StoredType, weights: Float32Array, bytes: Uint8Array): void {
  if (type === "Q4_0") encodeQ4(weights, bytes);
  else if (type === "Q8_0") encodeQ8(weights, bytes);
  else bytes.set(new Uint8Array(weights.buffer, weights.byteOffset, weights.byteLength));
}

const { fround } = Math;

/** Each byte holds a weight of the block's first half, and above it one of the second half. */
function encodeQ4(weights: Float32Array, bytes: Uint8Array): void {
  for (let from = 0, to = 0; from < weights.length; from += BLOCK, to += STORED.Q4_0.blockBytes) {
    const inverse = writeScale(fround(extreme(weights, from) / -8), bytes, to);
    for (let at = 0; at < BLOCK / 2; at++) {
      const low = fround(fround((weights[from + at] as number) * inverse) + 8.5) | 0;
      const high = fround(fround((weights[from + at + BLOCK / 2] as number) * inverse) + 8.5) | 0;
      // Each is at most 16, which becomes 15.
      bytes[to + 2 + at] = (low - (low >> 4)) | ((high - (high >> 4)) << 4);
    }
  }
}

function encodeQ8(weights: Float32Array, bytes: Uint8Array): void {
  for (let from = 0, to = 0; from < weights.length; from += BLOCK, to += STORED.Q8_0.blockBytes) {
    const inverse = writeScale(fround(Math.abs(extreme(weights, from)) / 127), bytes, to);
    for (let at = 0; at < BLOCK; at++) {
      const scaled = fround((weights[from + at] as number) * inverse);
      bytes[to + 2 + at] = scaled + (scaled < 0 ? -0.5 : 0.5);
    }
  }
}

/** The block's weight that is furthest from zero. */
function extreme(weights: Float32Array, from: number): number {
  let found = 0;
  let size = 0;
  for (let at = from; at < from + BLOCK; at++) {
    const weight = weights[at] as number;
    if (Math.abs(weight) > size) {
      found = weight;
      size = Math.abs(weight);
    }
  }
  return found;
}

const single = new Float32Array(1);
const singleBits = new Int32Array(single.buffer);

/** Writes the nearest 16-bit float, with ties to even. Returns the factor that turns weights into steps. */
function writeScale(scale: number, bytes: Uint8Array, to: number): number {
  single[0] = scale;
  const sign = ((singleBits[0] as number) >> 16) & 0x8000;
  let half: number;
  if (Math.abs(scale) < 2 ** -14) {
    // Adding 0.5 makes the processor round to a multiple of 2^-24, the step of the smallest 16-bit floats.
    single[0] = Math.abs(scale) + 0.5;
    half = (singleBits[0] as number) & 0x7ff;
  } else {
    const bits = ((singleBits[0] as number) & 0x7fffffff) - ((127 - 15) << 23);
    half = Math.min(0x7c00, (bits + 0xfff + ((bits >> 13) & 1)) >> 13);
  }
  bytes[to] = half;
  bytes[to + 1] = (sign | half) >> 8;
  return scale ? fround(1 / scale) : 0;
}
