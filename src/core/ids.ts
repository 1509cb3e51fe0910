import { randomUUID } from "node:crypto";

export function newId(prefix: "run" | "ses"): string {
  return `${prefix}_${randomUUID().replaceAll("-", "")}`;
}
