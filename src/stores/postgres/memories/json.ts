import type { Memory } from "../../../core/memory.js";
import { escapeId, unescapeId } from "../../remote/writes.js";

/** `jsonb` refuses NUL and half a surrogate pair, so its strings are escaped once more. */
export function toJsonb(value: unknown): string {
  return JSON.stringify(value, (_name, part) => (typeof part === "string" ? escapeId(part) : part));
}

export function memoryIn(column: unknown): Memory {
  return JSON.parse(column as string, (_name, part) => (typeof part === "string" ? unescapeId(part) : part));
}
