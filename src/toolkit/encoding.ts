import { normalizeEncoding } from "@exodus/bytes/encoding.js";
import { TSManusError } from "../core/errors.js";

export const TRY_AN_ENCODING = "Try an encoding such as gb18030 or windows-1252";

/** The standard name of an encoding that a model has asked for. */
export function knownEncoding(label: string): string {
  const encoding = normalizeEncoding(label);
  if (encoding) return encoding;
  const advice = 'Give one such as "utf-8", "gb18030" or "windows-1252".';
  throw new TSManusError("invalid_input", `${label} is no known encoding. ${advice}`);
}
