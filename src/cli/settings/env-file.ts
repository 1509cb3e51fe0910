import { readFileSync, statSync } from "node:fs";
import { parseEnv } from "node:util";
import { messageOf } from "../../core/errors.js";
import { wrongCall } from "../exit.js";

const FILE = ".env";
const MAX_BYTES = 1_000_000;

/** Adds the variables of `.env` that the environment does not have. A folder of that name is a Python environment. */
export function loadEnvFile(): void {
  const stats = statSync(FILE, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) return;
  if (stats.size > MAX_BYTES) throw wrongCall(`${FILE} has ${stats.size} bytes; the limit is ${MAX_BYTES}.`);
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(FILE));
  } catch (cause) {
    throw wrongCall(`Cannot read ${FILE}: ${messageOf(cause)}`, cause);
  }
  for (const [name, value] of Object.entries(parseEnvFile(text))) process.env[name] ??= value;
}

export function parseEnvFile(text: string): NodeJS.Dict<string> {
  if (text.includes("\0")) throw wrongCall(`${FILE} is not UTF-8 text. Save it as UTF-8.`);
  return parseEnv(text);
}
