import { systemClock } from "../../core/clock.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { definedOf } from "../../core/options.js";
import type { Tool } from "../../core/tool.js";
import { Catalogue } from "./catalogue.js";
import { checkMcpOptions, type McpOptions, type McpUrlOptions } from "./options.js";
import type { McpOptionsOf, McpTenantLimits } from "./per-tenant.js";
import { McpServer } from "./server.js";
import type { Send } from "./tools.js";

const IDLE_MS = 5 * 60_000;
const MAX_OPEN = 100;

interface Member {
  readonly tenant: string;
  /** Its options as JSON. Other options need another connection. */
  readonly key: string;
  /** The latest that the host gave, whose `token` may hold a newer one. */
  options: McpOptions;
  readonly server: McpServer;
  readonly catalogue: Catalogue;
  listing?: Promise<void>;
  users: number;
  cancelTimer?: () => void;
}

/** The tenants' connections. A tool names its tenant and no connection, so it outlives one that is closed or replaced. */
export class TenantPool {
  readonly #optionsOf: McpOptionsOf;
  readonly #idleMs: number;
  readonly #maxOpen: number;
  /** In the order of their last use. */
  readonly #current = new Map<string, Member>();
  /** With those that were replaced, until they are closed. */
  readonly #open = new Set<Member>();
  #isClosed = false;

  constructor(optionsOf: McpOptionsOf, { idleMs = IDLE_MS, maxOpen = MAX_OPEN }: McpTenantLimits) {
    this.#optionsOf = optionsOf;
    this.#idleMs = idleMs;
    this.#maxOpen = maxOpen;
  }

  async toolsOf(tenant: string): Promise<readonly Tool[]> {
    const member = await this.#take(tenant);
    if (!member) return [];
    try {
      member.listing ??= member.catalogue.open();
      await member.listing;
      return await member.catalogue.latest();
    } catch (error) {
      member.listing = undefined;
      throw error;
    } finally {
      this.#release(member);
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#open].map((member) => this.#end(member)));
  }

  #sender(tenant: string): Send {
    return async (tool, input, ctx) => {
      if (ctx.tenant !== tenant) return { kind: "rejected", reason: "Not run. This tool belongs to another tenant." };
      const member = await this.#take(tenant).catch(messageOf);
      if (!member) return { kind: "rejected", reason: "Not run. This tenant no longer has the tool's MCP server." };
      if (typeof member === "string")
        return { kind: "undelivered", reason: `The call did not reach its MCP server: ${member}` };
      return member.server.call(tool, input, ctx).finally(() => this.#release(member));
    };
  }

  async #take(tenant: string): Promise<Member | undefined> {
    const given = await this.#optionsOf(tenant);
    if (this.#isClosed) throw new TSManusError("mcp_error", "mcpPerTenant was closed.");
    const earlier = this.#current.get(tenant);
    if (!given) {
      if (earlier) this.#retire(earlier);
      return undefined;
    }
    checkMcpOptions(given);
    const options = { followChanges: true, ...definedOf(given) };
    const key = JSON.stringify(options, (_name, value) => (typeof value === "function" ? true : value));
    const member = earlier?.key === key ? earlier : this.#make(tenant, key, options);
    if (earlier && earlier !== member) this.#retire(earlier);
    member.options = options;
    member.users++;
    member.cancelTimer?.();
    this.#current.delete(tenant);
    this.#current.set(tenant, member);
    this.#makeRoom();
    return member;
  }

  #make(tenant: string, key: string, options: McpOptions): Member {
    const token: McpUrlOptions["token"] = (refused) => (member.options as McpUrlOptions).token?.(refused);
    const server = new McpServer("url" in options && options.token ? { ...options, token } : options);
    const catalogue = new Catalogue(server, options, this.#sender(tenant));
    const member: Member = { tenant, key, options, server, catalogue, users: 0 };
    this.#open.add(member);
    return member;
  }

  #release(member: Member): void {
    if (--member.users > 0) return;
    if (this.#current.get(member.tenant) !== member) void this.#end(member);
    else member.cancelTimer = systemClock.setTimer(this.#idleMs, () => this.#retire(member));
    this.#makeRoom();
  }

  #makeRoom(): void {
    for (const member of this.#current.values()) {
      if (this.#current.size <= this.#maxOpen) return;
      if (member.users === 0) this.#retire(member);
    }
  }

  /** Its calls under way go on to their ends. */
  #retire(member: Member): void {
    if (this.#current.get(member.tenant) === member) this.#current.delete(member.tenant);
    if (member.users === 0) void this.#end(member);
  }

  async #end(member: Member): Promise<void> {
    member.cancelTimer?.();
    await member.server.close();
    this.#open.delete(member);
  }
}
