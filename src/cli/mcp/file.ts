import { readFileSync, statSync } from "node:fs";
import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { messageOf } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import { wrongCall } from "../exit.js";

/** Some clients keep their whole state in the same file. */
const MAX_BYTES = 50_000_000;
const SHAPE = '{ "mcpServers": { "NAME": { "command": "...", "args": [] } } }';

/** The table of servers in a client's settings file, which may have comments and trailing commas. */
export function readServerFile(path: string): unknown {
  const text = readText(path);
  const errors: ParseError[] = [];
  const root: unknown = parse(text, errors, { allowTrailingComma: true });
  const [error] = errors;
  if (error) {
    // By its place only, since the text there may be a key.
    const line = text.slice(0, error.offset).split(/\r\n?|\n/).length;
    const what = printParseErrorCode(error.error)
      .replace(/\B(?=[A-Z])/g, " ")
      .toLowerCase();
    const hint = /escape|unicode/.test(what) ? " Write each \\ of a path as \\\\ or /." : "";
    throw wrongCall(`${path} is not JSON: ${what} on line ${line}.${hint}`);
  }
  const table = isRecord(root) ? tableIn(root) : undefined;
  if (!isRecord(table) || Object.keys(table).length === 0) throw wrongCall(`${path} names no server. Write ${SHAPE}.`);
  return table;
}

/** VS Code says `servers`, and some files are the table alone. */
function tableIn(root: Record<string, unknown>): unknown {
  const isServer = (value: unknown): boolean => isRecord(value) && ("command" in value || "url" in value);
  const nested = isRecord(root.mcp) ? root.mcp.servers : undefined;
  return root.mcpServers ?? root.servers ?? nested ?? (Object.values(root).every(isServer) ? root : undefined);
}

function readText(path: string): string {
  let bytes: Buffer;
  try {
    if (statSync(path).size > MAX_BYTES) throw new Error(`it has more than ${MAX_BYTES} bytes`);
    bytes = readFileSync(path);
  } catch (cause) {
    const isMissing = (cause as NodeJS.ErrnoException).code === "ENOENT";
    throw wrongCall(`Cannot use --mcp ${path}: ${isMissing ? "there is no such file" : messageOf(cause)}.`, cause);
  }
  try {
    if (bytes.includes(0)) throw new Error("It holds NUL bytes.");
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw wrongCall(`${path} is not UTF-8 text. Save it as UTF-8.`, cause);
  }
}
