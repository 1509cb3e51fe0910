import { TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import { checkOptions, is, type Shape } from "../../core/options.js";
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
  /** Adds the tools `list_resources` and `read_resource`, if the server has resources. */
  readonly resources?: boolean;
  /** An agent that is given all of `tools` then has the server's latest list at each step. */
  readonly followChanges?: boolean;
  /** @internal These lists are another client's, where a name that is no longer a tool's does no harm. */
  readonly mayBeStale?: readonly string[];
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
  readonly url: string;
  /** By default streamable HTTP is tried first, and then the older SSE transport. */
  readonly transport?: "http" | "sse";
  readonly headers?: Readonly<Record<string, string>>;
  /** Gives the bearer token for each request. After a 401 it is called with the token that was refused, and may renew it. */
  readonly token?: (refused?: string) => string | undefined | Promise<string | undefined>;
  /** @internal Words the reason where the server denies access. */
  readonly advise?: (refusal: AccessRefusal) => Promise<string | undefined>;
}

/** @internal A 401 or 403, with what its `WWW-Authenticate` says. */
export interface AccessRefusal {
  readonly status: number;
  readonly resourceMetadataUrl?: URL;
  readonly scope?: string;
  readonly lacksScope: boolean;
}

export type McpOptions = McpCommandOptions | McpUrlOptions;

/** A NUL character cannot be passed to a program. */
const TEXT = is.matching("a string", /^[^\0]*$/);
const FILLED = is.matching("a string that is not empty", /^[^\0]+$/);
const LIST = is.listOf(TEXT, "a list of strings");
const TABLE = is.recordOf(TEXT);
const SETTINGS = is.such(
  "a tool's settings, without name, input or execute",
  (value) => isRecord(value) && !["name", "input", "execute"].some((key) => key in value),
);

const COMMON: Shape<CommonOptions> = {
  name: FILLED,
  prefix: TEXT,
  include: LIST,
  exclude: LIST,
  trustAnnotations: is.flag,
  defaults: SETTINGS,
  overrides: is.recordOf(SETTINGS),
  resources: is.flag,
  followChanges: is.flag,
  mayBeStale: is.internal,
  connectTimeoutMs: is.atLeast(1),
};
const FOR_COMMAND: Shape<McpCommandOptions> = { command: FILLED, args: LIST, env: TABLE, cwd: FILLED, ...COMMON };
const FOR_URL: Shape<McpUrlOptions> = {
  url: FILLED,
  transport: is.oneOf("http", "sse"),
  headers: TABLE,
  token: is.func,
  advise: is.internal,
  ...COMMON,
};

export const MCP_OPTION_NAMES: readonly string[] = Object.entries({ ...FOR_COMMAND, ...FOR_URL }).flatMap(
  ([name, field]) => (field === is.internal ? [] : name),
);

export function checkMcpOptions(options: McpOptions): void {
  const given: Record<string, unknown> = isRecord(options) ? options : {};
  const owner = typeof given.name === "string" ? `the MCP server "${given.name}"` : "connectMcp";
  if ((given.command === undefined) === (given.url === undefined)) {
    throw new TSManusError("invalid_config", `Give ${owner} either a command or a url.`);
  }
  checkOptions(owner, given, given.command === undefined ? is.options(FOR_URL) : is.options(FOR_COMMAND));
}
