import { readFileSync, statSync } from "node:fs";
import { parseEnv } from "node:util";
import { messageOf } from "../../core/errors.js";
import { wrongCall } from "../exit.js";
import type { Screen } from "../terminal/screen.js";

const FILE = ".env";
const MAX_BYTES = 1_000_000;
const NOT_UTF8 = `${FILE} is not UTF-8 text. Save it as UTF-8.`;

/** An assignment, whose value may span lines within quotes; or any other line. */
const STATEMENT =
  /[^\S\n]*(?:export[ \t]+)?([\w.-]+)[^\S\n]*=([ \t]*(?:"[^"]*"|'[^']*')(?=[ \t]*[#\n])|[^\n]*)[^\n]*\n|[^\n]*\n/gy;

/** Adds the variables of `.env` that the environment does not have. A folder of that name is a Python environment. */
export function loadEnvFile(screen: Screen): void {
  const stats = statSync(FILE, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) return;
  if (stats.size > MAX_BYTES) throw wrongCall(`${FILE} has ${stats.size} bytes; the limit is ${MAX_BYTES}.`);
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(FILE));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ERR_ENCODING_INVALID_ENCODED_DATA") throw wrongCall(NOT_UTF8, cause);
    throw wrongCall(`Cannot read ${FILE}: ${messageOf(cause)}`, cause);
  }
  const { variables, ignoredLines } = parseEnvFile(text);
  for (const [name, value] of variables) process.env[name] ??= value;
  if (ignoredLines.length === 0) return;
  // By number only, since such a line may well be a key.
  const lines = `line${ignoredLines.length > 1 ? "s" : ""} ${ignoredLines.slice(0, 10).join(", ")}`;
  screen.warn(`Ignoring ${lines} of ${FILE}: a setting is written NAME=value.`);
}

/**
 * Node's parser gets one assignment at a time. Given the whole text, that of Node 20 silently loses the variable
 * after an indented comment, a line of spaces or a line without `=`.
 */
export function parseEnvFile(text: string): { variables: Map<string, string>; ignoredLines: number[] } {
  if (text.includes("\0")) throw wrongCall(NOT_UTF8);
  const variables = new Map<string, string>();
  const ignoredLines: number[] = [];
  let line = 1;
  for (const [whole, name, value = ""] of `${text.replace(/\r\n?/g, "\n")}\n`.matchAll(STATEMENT)) {
    if (name) variables.set(name, parseEnv(`VALUE=${value.trim()}\n`).VALUE?.trim() ?? "");
    else if (!/^\s*(#|$)/.test(whole)) ignoredLines.push(line);
    line += whole.split("\n").length - 1;
  }
  return { variables, ignoredLines };
}
