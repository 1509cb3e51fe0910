import { isRecord } from "../../core/json.js";
import { readJsonc } from "../../toolkit/loading/jsonc.js";
import { wrongCall } from "../exit.js";

/** Some clients keep their whole state in the same file. */
const MAX_BYTES = 50_000_000;
const SHAPE = '{ "mcpServers": { "NAME": { "command": "...", "args": [] } } }';

/** The table of servers in a client's settings file, which may have comments and trailing commas. */
export function readServerFile(path: string): unknown {
  const root = readJsonc(path, MAX_BYTES, `--mcp ${path}`);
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
