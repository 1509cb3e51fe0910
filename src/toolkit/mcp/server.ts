import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import { timerMs } from "../../core/clock.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { bigIntToMark } from "../../core/large-integers.js";
import { clip } from "../../core/text.js";
import type { ToolContext } from "../../core/tool.js";
import { createEndpoint, parseUrl } from "../../models/http/endpoint.js";
import { type Connection, connectTimeoutOf, openConnection } from "./connection.js";
import { describeFailure, isRejection, isSessionLost, wasNotDelivered } from "./failures.js";
import type { McpOptions } from "./options.js";
import { secretMask } from "./secrets.js";

const MAX_REASON_CHARS = 2_500;

/** `rejected` and `undelivered` calls did nothing. Of a `lost` one, nobody knows. */
export type CallOutcome =
  | { readonly kind: "answered"; readonly result: CallToolResult }
  | { readonly kind: "rejected" | "undelivered" | "lost"; readonly reason: string };

/** A server that is started or reached on first use, and again after its connection has ended. */
export class McpServer {
  readonly label: string;
  readonly mask: (text: string) => string;
  /** Why each listed tool that cannot be used is left out, by its name. Known after `list`. */
  leftOut: ReadonlyMap<string, string> = new Map();
  readonly #options: McpOptions;
  readonly #closed = new AbortController();
  #current: Promise<Connection> | undefined;
  /** The current connection, and earlier ones that calls still wait on, each with the number of those calls. */
  readonly #open = new Map<Connection, number>();

  constructor(options: McpOptions) {
    const url = "url" in options && parseUrl(options.url, `url of ${options.name ?? "connectMcp"}`);
    const address = url ? createEndpoint(url, options.headers ?? {}, "headers").label : undefined;
    this.label = `MCP server "${options.name ?? ("url" in options ? address : options.command)}"`;
    this.mask = secretMask(options);
    this.#options = options;
  }

  async list(): Promise<ListedTool[]> {
    let connection: Connection | undefined;
    try {
      connection = await this.#connect();
      this.leftOut = connection.client.leftOut;
      const timeout = connectTimeoutOf(this.#options);
      return (await connection.client.listTools(undefined, { timeout, signal: AbortSignal.timeout(timeout) })).tools;
    } catch (error) {
      const reason = connection ? (connection.link.ending() ?? describeFailure(error)) : messageOf(error);
      // Without a cause, which may hold a key.
      throw new TSManusError("mcp_error", this.#sentence(`Cannot use the ${this.label}`, reason));
    }
  }

  /** Sends the call once. Only where the server refuses the session, and so has not read the call, is it sent anew. */
  async call(tool: ListedTool, input: object, ctx: ToolContext, isAnew: boolean = false): Promise<CallOutcome> {
    const connecting = this.#connect();
    let connection: Connection;
    try {
      connection = await connecting;
    } catch (error) {
      return this.#undelivered(messageOf(error));
    }
    const { client, link } = connection;
    this.#open.set(connection, (this.#open.get(connection) ?? 0) + 1);
    try {
      const _meta = { traceparent: ctx.traceparent, "tsmanus/idempotencyKey": ctx.idempotencyKey };
      // Given the definition, the SDK never resends. Without an output schema, it never rejects a call that has run.
      const toolDefinition = { ...tool, outputSchema: undefined };
      const options = { signal: ctx.signal, timeout: timerMs(Number.POSITIVE_INFINITY), toolDefinition };
      const params = { name: tool.name, arguments: JSON.parse(JSON.stringify(input, bigIntToMark)), _meta };
      return { kind: "answered", result: await client.callTool(params, options) };
    } catch (error) {
      if (link.transport.sessionId && isSessionLost(error)) {
        if (this.#current === connecting) this.#current = undefined;
        if (!isAnew) return this.call(tool, input, ctx, true);
      }
      const reason = link.ending() ?? describeFailure(error);
      if (wasNotDelivered(error)) return this.#undelivered(reason);
      if (isRejection(error)) return { kind: "rejected", reason: this.#sentence(`The ${this.label} refused`, reason) };
      return { kind: "lost", reason: this.#sentence(`The ${this.label} gave no result`, reason) };
    } finally {
      const calls = (this.#open.get(connection) ?? 1) - 1;
      if (this.#open.has(connection)) this.#open.set(connection, calls);
      if (calls === 0 && this.#current !== connecting) void link.close();
    }
  }

  async close(): Promise<void> {
    this.#closed.abort(new Error("it was closed"));
    await this.#current?.catch(() => undefined);
    await Promise.all([...this.#open.keys()].map(({ link }) => link.close()));
  }

  #connect(): Promise<Connection> {
    if (this.#closed.signal.aborted) return Promise.reject(this.#closed.signal.reason);
    if (this.#current) return this.#current;
    const connecting = openConnection(this.#options, this.#closed.signal);
    const forget = (): void => {
      if (this.#current === connecting) this.#current = undefined;
    };
    connecting.then((connection) => {
      this.#open.set(connection, 0);
      connection.client.onclose = () => {
        forget();
        this.#open.delete(connection);
      };
    }, forget);
    this.#current = connecting;
    return connecting;
  }

  #undelivered(reason: string): CallOutcome {
    return { kind: "undelivered", reason: this.#sentence(`The call did not reach the ${this.label}`, reason) };
  }

  #sentence(what: string, reason: string): string {
    return `${what}: ${clip(this.mask(reason), MAX_REASON_CHARS).trimEnd().replace(/\.?$/, ".")}`;
  }
}
