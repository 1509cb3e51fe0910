import { readFileSync, statSync } from "node:fs";
import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { messageOf, TSManusError } from "../../core/errors.js";

function unusable(message: string, cause?: unknown): TSManusError {
  return new TSManusError("invalid_config", message, { cause });
}

/** A user's JSON file, which may have comments and trailing commas. `label` says how the user named it. */
export function readJsonc(path: string, maxBytes: number, label: string = path): unknown {
  const text = readUtf8(path, maxBytes, label);
  const errors: ParseError[] = [];
  let root: unknown;
  try {
    root = parse(text, errors, { allowTrailingComma: true });
  } catch (cause) {
    throw unusable(`${path} is nested too deeply.`, cause);
  }
  const [error] = errors;
  if (!error) return root;
  // By its place only, since the text there may be a key.
  const line = text.slice(0, error.offset).split(/\r\n?|\n/).length;
  const what = printParseErrorCode(error.error)
    .replace(/\B(?=[A-Z])/g, " ")
    .toLowerCase();
  const hint = /escape|unicode/.test(what) ? " Write each \\ of a path as \\\\ or /." : "";
  throw unusable(`${path} is not JSON: ${what} on line ${line}.${hint}`);
}

export function readUtf8(path: string, maxBytes: number, label: string = path): string {
  let bytes: Buffer;
  try {
    if (statSync(path).size > maxBytes) throw new Error(`it has more than ${maxBytes} bytes`);
    bytes = readFileSync(path);
  } catch (cause) {
    const isMissing = (cause as NodeJS.ErrnoException).code === "ENOENT";
    throw unusable(`Cannot use ${label}: ${isMissing ? "there is no such file" : messageOf(cause)}.`, cause);
  }
  try {
    if (bytes.includes(0)) throw new Error("It holds NUL bytes.");
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw unusable(`${path} is not UTF-8 text. Save it as UTF-8.`, cause);
  }
}
