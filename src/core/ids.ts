import { randomUUID } from "node:crypto";
import { TSManusError } from "./errors.js";

const MAX_ID_CHARS = 256;

export function newId(prefix: "run" | "ses" | "sch"): string {
  return `${prefix}_${randomUUID().replaceAll("-", "")}`;
}

/** Control characters and half surrogates are refused, since a database could store two such ids as one. */
export function checkId(name: string, id: unknown): string {
  if (typeof id === "string" && id.length > 0 && id.length <= MAX_ID_CHARS && !/[\p{Cc}\p{Cs}]/u.test(id)) return id;
  throw new TSManusError("invalid_input", `${name} must be a string of 1 to ${MAX_ID_CHARS} printable characters.`);
}
