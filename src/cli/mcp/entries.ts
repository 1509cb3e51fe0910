import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { isRecord } from "../../core/json.js";
import { MCP_OPTION_NAMES, type McpOptions } from "../../toolkit/mcp/options.js";
import { wrongCall } from "../exit.js";

/** Other clients' names for our options. */
const ALIASES: ReadonlyMap<string, string> = new Map([
  ["serverUrl", "url"],
  ["httpUrl", "url"],
  ["baseUrl", "url"],
  ["includeTools", "include"],
  ["excludeTools", "exclude"],
  ["disabledTools", "exclude"],
]);
/** Read here, or only a label. */
const NOT_OPTIONS = ["type", "transport", "transportType", "disabled", "enabled", "isActive", "name", "description"];
const PLACEHOLDER = /\$\{(?:env:)?([^{}]*?)(?::-([^{}]*))?\}/g;
const EDITOR_FOLDERS = /^\.(vscode|cursor|gemini|roo|trae|claude|kiro)$/;

export interface ServerEntries {
  /** Each has a `name`. */
  readonly servers: McpOptions[];
  readonly warnings: string[];
}

/** The options for each server of an `mcpServers` table that is switched on. `file` is where the table stands. */
export function readEntries(table: unknown, file: string): ServerEntries {
  if (!isRecord(table)) throw wrongCall(`mcpServers in ${file} must be an object that maps names to servers.`);
  // Not the current folder, so that a run which is continued from elsewhere gets the same servers.
  const project = EDITOR_FOLDERS.test(basename(dirname(file))) ? dirname(dirname(file)) : dirname(file);
  const read: ServerEntries = { servers: [], warnings: [] };
  for (const [name, entry] of Object.entries(table)) {
    const owner = `The MCP server "${name}" in ${file}`;
    if (!isRecord(entry)) throw wrongCall(`${owner} must be an object with a command or a url.`);
    if (isSwitchedOff(entry, owner)) continue;
    if ([entry.type, entry.transport, entry.transportType].includes("sse")) {
      throw wrongCall(`${owner} uses the retired SSE transport. Give its streamable HTTP url, with "type": "http".`);
    }
    const options: Record<string, unknown> = { name, prefix: `${name.trim().replace(/[^\p{L}\p{N}_-]+/gu, "_")}_` };
    for (const [given, value] of Object.entries(entry)) {
      const key = ALIASES.get(given) ?? given;
      if (NOT_OPTIONS.includes(key) || (isEmpty(value) && key !== "prefix" && key !== "include")) continue;
      if (!MCP_OPTION_NAMES.includes(key)) read.warnings.push(`${owner} has "${given}", which is ignored.`);
      else if (!["command", "args", "env", "cwd", "url", "headers"].includes(key)) options[key] = value;
      else
        options[key] = mapText(value, (text) =>
          expand(key === "env" || key === "headers" ? braced(text) : text, project, owner),
        );
    }
    if (options.command && typeof (options.cwd ?? "") === "string")
      options.cwd = resolve(project, `${options.cwd ?? ""}`);
    read.servers.push(options as unknown as McpOptions);
  }
  return read;
}

function isSwitchedOff(
  { disabled = false, enabled = true, isActive = true }: Record<string, unknown>,
  owner: string,
): boolean {
  if ([disabled, enabled, isActive].some((value) => typeof value !== "boolean")) {
    throw wrongCall(`${owner} must be switched on or off with true or false, without quotes.`);
  }
  return disabled === true || !enabled || !isActive;
}

/** Settings dialogs save every field, filled or not. */
function isEmpty(value: unknown): boolean {
  return value === null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);
}

/** Reaches the items of a list and the values of an object too. A port or a switch is often written without quotes. */
function mapText(value: unknown, change: (text: string) => string): unknown {
  const one = (item: unknown): unknown =>
    ["string", "number", "boolean"].includes(typeof item) ? change(String(item)) : item;
  if (Array.isArray(value)) return value.map(one);
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, one(item)]));
  return typeof value === "string" ? change(value) : value;
}

/** Some clients take `$NAME` and `Bearer $NAME` too. A dollar sign that names no variable may be part of a password. */
function braced(text: string): string {
  const [, scheme = "", name = ""] = /^(\w+ )?\$([A-Z_][A-Z\d_]*)$/.exec(text) ?? [];
  return name && process.env[name] !== undefined ? `${scheme}\${${name}}` : text;
}

function expand(text: string, project: string, owner: string): string {
  const known = new Map([
    ["workspaceFolder", project],
    ["userHome", homedir()],
  ]);
  return text.replace(/^~(?=[/\\])/, homedir).replace(PLACEHOLDER, (_all, name: string, fallback?: string) => {
    const set = known.get(name) ?? (Object.hasOwn(process.env, name) ? process.env[name] : undefined);
    const value = set || (fallback ?? set);
    if (value !== undefined) return value;
    const advice = name.includes(":")
      ? "Write the name of an environment variable there"
      : "Set it in the environment or in .env";
    throw wrongCall(`${owner} needs \${${name}}, which has no value. ${advice}.`);
  });
}
