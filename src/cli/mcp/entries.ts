import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { messageOf } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import { checkMcpOptions, MCP_OPTION_NAMES, type McpOptions } from "../../toolkit/mcp/options.js";
import { wrongCall } from "../exit.js";
import { type OAuthSettings, readOAuth } from "./login/settings.js";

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
const NOT_OPTIONS = [
  ...["type", "transport", "transportType", "timeout", "oauth"],
  ...["disabled", "enabled", "isActive", "name", "description"],
];
/** Some clients give `timeout` in seconds, up to an hour, and others in milliseconds. */
const MOST_SECONDS = 3_600;
const BARE_VARIABLE = /^(\w+ )?\$([A-Z_][A-Z\d_]*)$/;
const PLACEHOLDER = /\$\{(?:env:)?([^{}]*?)(?::-([^{}]*))?\}/g;
const EDITOR_FOLDERS = /^\.(vscode|cursor|gemini|roo|trae|claude|kiro)$/;

/** A server that is switched on: how to reach it, or why its entry cannot be used. */
export type Entry =
  | { readonly name: string; readonly options: McpOptions; readonly oauth?: OAuthSettings }
  | { readonly name: string; readonly problem: string };

/** The servers of an `mcpServers` table. `file` is where the table stands. */
export function readEntries(table: unknown, file: string): { entries: Entry[]; warnings: string[] } {
  if (!isRecord(table)) throw wrongCall(`mcpServers in ${file} must be an object that maps names to servers.`);
  const warnings: string[] = [];
  const entries = Object.entries(table).flatMap(([name, entry]): Entry[] => {
    try {
      return readEntry(name, entry, file, warnings);
    } catch (error) {
      return [{ name: name || '""', problem: messageOf(error) }];
    }
  });
  return { entries, warnings };
}

function readEntry(name: string, entry: unknown, file: string, warnings: string[]): Entry[] {
  const owner = `The MCP server "${name}" in ${file}`;
  if (!isRecord(entry)) throw wrongCall(`${owner} must be an object with a command or a url.`);
  if (isSwitchedOff(entry, owner)) return [];
  const folder = basename(dirname(file));
  // Not the current folder, so that a run which is continued from elsewhere gets the same servers.
  const project = EDITOR_FOLDERS.test(folder) ? dirname(dirname(file)) : dirname(file);
  const fill = (text: string): string => expand(folder === ".gemini" ? allBraced(text) : text, project, owner);
  const options: Record<string, unknown> = { name, prefix: `${name.trim().replace(/[^\p{L}\p{N}_-]+/gu, "_")}_` };
  for (const [given, value] of Object.entries(entry)) {
    const key = ALIASES.get(given) ?? given;
    if (NOT_OPTIONS.includes(key) || (isEmpty(value) && key !== "prefix" && key !== "include")) continue;
    if (!MCP_OPTION_NAMES.includes(key) || (key === "token" && typeof value !== "function")) {
      warnings.push(`${owner} has "${given}", which is ignored.`);
    } else if (key === "env" || key === "headers") {
      options[key] = mapText(value, (text) => fill(braced(text)));
      for (const setting of unfilledIn(options[key]))
        warnings.push(`${owner} has a variable that is not set in ${key}.${setting}, which is sent as it is written.`);
    } else if (key === "include" || key === "exclude") {
      // Where an entry has two such lists, a tool must pass both.
      options[key] = joined(key, options[key], value);
      if (given !== key && !(key in entry)) options.mayBeStale = [...((options.mayBeStale as string[]) ?? []), key];
    } else options[key] = ["command", "args", "cwd", "url"].includes(key) ? mapText(value, fill) : value;
  }
  if (options.command && typeof (options.cwd ?? "") === "string")
    options.cwd = resolve(project, `${options.cwd ?? ""}`);
  if (options.url && [entry.type, entry.transport, entry.transportType].includes("sse")) options.transport = "sse";
  if (options.url && entry.transport === "http") options.transport = "http";
  if (entry.timeout && isRecord(options.defaults ?? {}))
    options.defaults = { timeoutMs: timeoutOf(entry.timeout, owner), ...(options.defaults as object) };
  checkMcpOptions(options as unknown as McpOptions);
  const oauth = entry.oauth ? readOAuth(entry.oauth, `the MCP server "${name}"`, fill) : undefined;
  return [{ name, options: options as unknown as McpOptions, ...(oauth && { oauth }) }];
}

function joined(key: "include" | "exclude", earlier: unknown, list: unknown): unknown {
  if (!Array.isArray(earlier)) return earlier ?? list;
  if (!Array.isArray(list)) return list;
  return key === "exclude" ? [...earlier, ...list] : earlier.filter((name) => list.includes(name));
}

function timeoutOf(given: unknown, owner: string): number {
  const count = typeof given === "string" ? Number(given) : given;
  if (typeof count !== "number" || !(count > 0)) throw wrongCall(`${owner} must have a number above 0 as its timeout.`);
  return count <= MOST_SECONDS ? count * 1000 : count;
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
  const [, scheme = "", name = ""] = BARE_VARIABLE.exec(text) ?? [];
  return name && process.env[name] !== undefined ? `${scheme}\${${name}}` : text;
}

/** Gemini CLI takes `$NAME` anywhere. */
function allBraced(text: string): string {
  return text.replace(/\$(\w+)/g, (all, name: string) => (Object.hasOwn(process.env, name) ? `\${${name}}` : all));
}

/** By the settings' names, since the value may be a password after all. */
function unfilledIn(table: unknown): string[] {
  const settings = Object.entries(isRecord(table) ? table : {});
  return settings.flatMap(([name, value]) => (BARE_VARIABLE.test(String(value)) ? name : []));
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
