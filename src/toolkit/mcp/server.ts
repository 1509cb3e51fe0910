import { type CallToolResult, isInputRequiredResult, type Tool as ListedTool } from "@modelcontextprotocol/client";
import { timerMs } from "../../core/clock.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { bigIntToMark } from "../../core/large-integers.js";
import { clip } from "../../core/text.js";
import type { ToolContext } from "../../core/tool.js";
import { createEndpoint, parseUrl } from "../../models/http/endpoint.js";
import { type Connection, connectTimeoutOf, openConnection } from "./connection.js";
import { type Followup, type Peer, takeRounds } from "./elicitation/rounds.js";
import type { Answerer } from "./elicitation/router.js";
import {
  describeFailure,
  isMissingResource,
  isRejection,
  isSessionLost,
  NotSent,
  wantedVisits,
  wasNotDelivered,
} from "./failures.js";
import type { McpOptions } from "./options.js";
import type { CallOutcome, Sent } from "./outcome.js";
import { RESOURCE_TOOLS, useResources } from "./resources.js";
import { Secrets } from "./secrets.js";

export type { CallOutcome };

const MAX_REASON_CHARS = 2_500;

interface Outgoing {
  readonly tool: ListedTool;
  readonly input: object;
  readonly ctx: ToolContext;
  readonly followup: Followup | undefined;
  readonly answer: Answerer;
}

/** A server that is started or reached on first use, and again after its connection has ended. */
export class McpServer {
  readonly label: string;
  readonly mask: (text: string) => string;
  /** Why each listed tool that cannot be used is left out, by its name. Known after `list`. */
  leftOut: ReadonlyMap<string, string> = new Map();
  /** Counts the signs that the list of tools may have changed. */
  changes = 0;
  readonly #options: McpOptions;
  readonly #closed = new AbortController();
  #current: Promise<Connection> | undefined;
  /** The current connection, and earlier ones that requests still wait on, each with the number of those requests. */
  readonly #open = new Map<Connection, number>();

  constructor(options: McpOptions) {
    const url = "url" in options && parseUrl(options.url, `url of ${options.name ?? "connectMcp"}`);
    const address = url ? createEndpoint(url, options.headers ?? {}, "headers").label : undefined;
    this.label = `MCP server "${options.name ?? ("url" in options ? address : options.command)}"`;
    const secrets = new Secrets(options);
    const token = "url" in options && options.token;
    this.mask = secrets.mask;
    this.#options = token ? { ...options, token: async (refused) => secrets.note(await token(refused)) } : options;
  }

  async list(): Promise<ListedTool[]> {
    const { followChanges, resources } = this.#options;
    let connection: Connection | undefined;
    try {
      return await this.#use(async (used) => {
        connection = used;
        const { client } = used;
        this.leftOut = client.leftOut;
        const timeout = connectTimeoutOf(this.#options);
        if (followChanges) await client.listenForChanges(timeout);
        const options = { timeout, signal: AbortSignal.timeout(timeout), cacheMode: "bypass" } as const;
        const { tools } = await client.listTools(undefined, options);
        const added = resources && client.getServerCapabilities()?.resources ? RESOURCE_TOOLS : [];
        return [...tools, ...added.filter(({ name }) => !tools.some((own) => own.name === name))];
      });
    } catch (error) {
      // Without a cause, which may hold a key.
      const reason = connection?.link.ending() ?? describeFailure(error);
      throw new TSManusError("mcp_error", this.#sentence(`Cannot use the ${this.label}`, reason));
    }
  }

  /** Sends the call once, or once more for each answer that the user has given to the server. */
  call(tool: ListedTool, input: object, ctx: ToolContext): Promise<CallOutcome> {
    const send: Peer["send"] = (followup, answer) => this.#send({ tool, input, ctx, followup, answer });
    return takeRounds({ label: this.label, mask: this.mask, send }, ctx);
  }

  async #send(outgoing: Outgoing): Promise<Sent> {
    let connection: Connection | undefined;
    try {
      return await this.#use((used) => {
        connection = used;
        return used.questions.during(outgoing.ctx, outgoing.answer, () => this.#request(used, outgoing));
      });
    } catch (error) {
      const visits = wantedVisits(error);
      if (visits.length > 0) return { kind: "visit", requests: visits };
      const reason = connection?.link.ending() ?? describeFailure(error);
      if (wasNotDelivered(error))
        return { kind: "undelivered", reason: this.#sentence(`The call did not reach the ${this.label}`, reason) };
      if (isRejection(error) || (RESOURCE_TOOLS.includes(outgoing.tool) && isMissingResource(error)))
        return { kind: "rejected", reason: this.#sentence(`The ${this.label} refused`, reason) };
      return { kind: "lost", reason: this.#sentence(`The ${this.label} gave no result`, reason) };
    }
  }

  async #request({ client }: Connection, { tool, input, ctx, followup }: Outgoing): Promise<Sent> {
    // Such a server would ignore the answer, and begin the call anew.
    if (followup && client.getProtocolEra() !== "modern")
      return {
        kind: "rejected",
        reason: `Not done. The ${this.label} no longer speaks the protocol in which it asked.`,
      };
    const _meta = { traceparent: ctx.traceparent, "tsmanus/idempotencyKey": ctx.idempotencyKey };
    const options = { signal: ctx.signal, timeout: timerMs(Number.POSITIVE_INFINITY), allowInputRequired: true };
    // Given the definition, the SDK never resends. Without an output schema, it never rejects a call that has run.
    const toolDefinition = { ...tool, outputSchema: undefined };
    const params = { name: tool.name, arguments: JSON.parse(JSON.stringify(input, bigIntToMark)), _meta, ...followup };
    const result: unknown = RESOURCE_TOOLS.includes(tool)
      ? await useResources(client, tool, input, { _meta, ...followup }, options)
      : await client.callTool(params, { ...options, toolDefinition });
    return isInputRequiredResult(result)
      ? { kind: "input", requests: result.inputRequests ?? {}, requestState: result.requestState }
      : { kind: "answered", result: result as CallToolResult, mask: this.mask };
  }

  /** Does `work` once. Only where the server refuses the session, and so has not read the request, is it done anew. */
  async #use<Result>(work: (connection: Connection) => Promise<Result>, isAnew: boolean = false): Promise<Result> {
    const connecting = this.#connect();
    const connection = await connecting.catch((error: unknown) => Promise.reject(new NotSent(messageOf(error))));
    const { link } = connection;
    this.#open.set(connection, (this.#open.get(connection) ?? 0) + 1);
    try {
      return await work(connection);
    } catch (error) {
      if (!link.transport.sessionId || !isSessionLost(error)) throw error;
      if (this.#current === connecting) this.#current = undefined;
      if (isAnew) throw error;
      return this.#use(work, true);
    } finally {
      const requests = (this.#open.get(connection) ?? 1) - 1;
      if (this.#open.has(connection)) this.#open.set(connection, requests);
      if (requests === 0 && this.#current !== connecting) void link.close();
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
      connection.client.setNotificationHandler("notifications/tools/list_changed", () => void this.changes++);
      connection.client.onclose = () => {
        forget();
        this.#open.delete(connection);
        // The next connection may be to another version of the server.
        this.changes++;
        void connection.link.close();
      };
    }, forget);
    this.#current = connecting;
    return connecting;
  }

  #sentence(what: string, reason: string): string {
    return `${what}: ${clip(this.mask(reason), MAX_REASON_CHARS).trimEnd().replace(/\.?$/, ".")}`;
  }
}
