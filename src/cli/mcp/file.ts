import { isRecord } from "../../core/json.js";
import { readJsonc } from "../../toolkit/loading/jsonc.js";
import { wrongCall } from "../exit.js";

/** Some clients keep their whole state in the same file. */
const MAX_BYTES = 50_000_000;
/** Other clients' settings that switch servers on or off by name. */
const ALLOW_LISTS = ["allowMCPServers", "allowedMcpServers"];
const DENY_LISTS = ["excludeMCPServers", "deniedMcpServers", "disabledMcpServers", "disabledMcpjsonServers"];
const PLACES = ["command", "url", "serverUrl", "httpUrl"];
const SHAPE = '{ "mcpServers": { "NAME": { "command": "...", "args": [] } } }';

/** The servers that a client's settings file lets start. The file may have comments and trailing commas. */
export function readServerFile(path: string): unknown {
  const root = readJsonc(path, MAX_BYTES, `--mcp ${path}`);
  const table = isRecord(root) ? tableIn(root) : undefined;
  if (!isRecord(table) || Object.keys(table).length === 0) throw wrongCall(`${path} names no server. Write ${SHAPE}.`);
  const settings = root as Record<string, unknown>;
  const { allowed, excluded } = isRecord(settings.mcp) ? settings.mcp : ({} as Record<string, unknown>);
  const pick = (keys: readonly string[]): object => Object.fromEntries(keys.map((key) => [key, settings[key]]));
  const only = namesIn({ "mcp.allowed": allowed, ...pick(ALLOW_LISTS) }, path);
  const never = namesIn({ "mcp.excluded": excluded, ...pick(DENY_LISTS) }, path).flat();
  const mayStart = (name: string): boolean => !never.includes(name) && only.every((names) => names.includes(name));
  return Object.fromEntries(Object.entries(table).filter(([name]) => mayStart(plainName(name))));
}

/** Each list that is set. One that cannot be read is an error, since it may be meant to keep a server from starting. */
function namesIn(lists: Record<string, unknown>, path: string): string[][] {
  return Object.entries(lists).flatMap(([setting, list]) => {
    if (list === undefined || list === null) return [];
    const names = Array.isArray(list) ? list.map((item) => (isRecord(item) ? item.serverName : item)) : [list];
    if (names.every((name) => typeof name === "string")) return [names.map(plainName)];
    throw wrongCall(`${setting} in ${path} must be a list of the names of servers.`);
  });
}

function plainName(name: string): string {
  return name.trim().toLowerCase();
}

/** VS Code says `servers`, and some files are the table alone. */
function tableIn(root: Record<string, unknown>): unknown {
  const isServer = (value: unknown): boolean => isRecord(value) && PLACES.some((key) => key in value);
  const values = Object.values(root);
  // One entry without a place must not cost the others, but a client's other settings are no table.
  const isTable = values.filter(isServer).length * 2 >= values.length;
  const nested = isRecord(root.mcp) ? root.mcp.servers : undefined;
  return root.mcpServers ?? root.servers ?? nested ?? (isTable ? root : undefined);
}
