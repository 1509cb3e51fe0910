import { TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import { checkNames } from "../../core/settings.js";
import type { JsonSchema, ToolDefinition } from "../../core/tool.js";

/** What the host may say about a server's tool: anything that `defineTool` takes, but for what the tool is. */
export type McpToolSettings = Partial<Omit<ToolDefinition<JsonSchema>, "name" | "input" | "execute">>;

interface CommonOptions {
  /** Names the server in messages. Defaults to the command, or the URL without its query. */
  readonly name?: string;
  /** Goes before the name of each tool, such as `"github_"`. All other options use the server's own names. */
  readonly prefix?: string;
  /** Only these tools. */
  readonly include?: readonly string[];
  readonly exclude?: readonly string[];
  /** Believes the server: `readOnlyHint` makes a tool a `read`, and `idempotentHint` makes it safe to send again. */
  readonly trustAnnotations?: boolean;
  /** For every tool. They win over annotations. */
  readonly defaults?: McpToolSettings;
  /** For single tools. They win over `defaults`. */
  readonly overrides?: Readonly<Record<string, McpToolSettings>>;
  /** For starting or reaching the server, and for listing its tools. Defaults to 60 seconds. */
  readonly connectTimeoutMs?: number;
}

export interface McpCommandOptions extends CommonOptions {
  /** A program, run without a shell. */
  readonly command: string;
  readonly args?: readonly string[];
  /** The server inherits only what a program needs to run, such as `PATH` and `HOME`. Its keys go here. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
}

export interface McpUrlOptions extends CommonOptions {
  /** A streamable HTTP endpoint. */
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export type McpOptions = McpCommandOptions | McpUrlOptions;

type Check = readonly [expected: string, holds: (value: unknown) => boolean];

const isText = (value: unknown): boolean => typeof value === "string" && !value.includes("\0");
const isSettings = (value: unknown): boolean =>
  isRecord(value) && !["name", "input", "execute"].some((key) => key in value);

const FILLED: Check = ["text that is not empty", (value) => isText(value) && value !== ""];
const LIST: Check = ["a list of strings", (value) => Array.isArray(value) && value.every(isText)];
const TABLE: Check = ["an object of strings", (value) => isRecord(value) && Object.values(value).every(isText)];

const COMMON: Readonly<Record<keyof CommonOptions, Check>> = {
  name: FILLED,
  prefix: ["text", isText],
  include: LIST,
  exclude: LIST,
  trustAnnotations: ["true or false", (value) => typeof value === "boolean"],
  defaults: ["a tool's settings, without name, input or execute", isSettings],
  overrides: [
    "an object that maps tools to their settings, without name, input or execute",
    (value) => isRecord(value) && Object.values(value).every(isSettings),
  ],
  connectTimeoutMs: ["a number above 0", (value) => typeof value === "number" && value > 0],
};
const FOR_COMMAND = { command: FILLED, args: LIST, env: TABLE, cwd: FILLED, ...COMMON };
const FOR_URL = { url: FILLED, headers: TABLE, ...COMMON };

export const MCP_OPTION_NAMES: readonly string[] = Object.keys({ ...FOR_COMMAND, ...FOR_URL });

/** Messages never repeat a value, since it may be a key. */
export function checkOptions(options: McpOptions): void {
  const given: Record<string, unknown> = isRecord(options) ? options : {};
  const owner = typeof given.name === "string" ? `the MCP server "${given.name}"` : "connectMcp";
  if ((given.command === undefined) === (given.url === undefined)) {
    throw new TSManusError("invalid_config", `Give ${owner} either a command or a url.`);
  }
  const checks = given.command === undefined ? FOR_URL : FOR_COMMAND;
  checkNames(owner, given, Object.keys(checks));
  for (const [name, [expected, holds]] of Object.entries(checks)) {
    if (given[name] === undefined || holds(given[name])) continue;
    throw new TSManusError("invalid_config", `${name} of ${owner} must be ${expected}.`);
  }
}
