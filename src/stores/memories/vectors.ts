import type { Vector } from "../../core/embedder.js";

/** A stored vector is a float that scales it to length 1, then a byte for each dimension. */
export const HEADER = 4;

export function unitVector(vector: Vector): Float32Array {
  const values = Float32Array.from(vector);
  const length = Math.hypot(...values) || 1;
  return values.map((value) => value / length);
}

/** Encoding the `stepsOf` the result gives the same bytes, so a copy between storages loses nothing. */
export function encode(vector: Vector): Buffer {
  const values = Array.from(vector);
  const largest = Math.max(...values.map(Math.abs)) || 1;
  const steps = Int8Array.from(values, (value) => Math.round((127 * value) / largest));
  const header = Buffer.alloc(HEADER);
  header.writeFloatLE(scaleOf(steps));
  return Buffer.concat([header, new Uint8Array(steps.buffer)]);
}

export function scaleOf(steps: Int8Array): number {
  return Math.fround(1 / (Math.hypot(...steps) || 1));
}

export function stepsOf(bytes: Buffer, dimensions: number = bytes.length - HEADER): Int8Array {
  return new Int8Array(bytes.buffer, bytes.byteOffset + HEADER, dimensions);
}

export function cosine(unit: Float32Array, bytes: Buffer): number {
  const steps = stepsOf(bytes, unit.length);
  let dot = 0;
  for (let i = 0; i < unit.length; i++) dot += (unit[i] as number) * (steps[i] as number);
  return dot * bytes.readFloatLE();
}

/** An encoded vector, from a server's answer in base64, or its null. */
export function bytesIn(answer: unknown): Buffer | undefined {
  return answer === null ? undefined : Buffer.from(answer as string, "base64");
}
