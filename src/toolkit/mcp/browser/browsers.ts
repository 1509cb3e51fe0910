import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import type { ToolContext } from "../../../core/tool.js";
import type { Allows } from "../../web/allow-list.js";
import type { CallOutcome } from "../server.js";
import { Browsing } from "./browsing.js";
import type { Launch } from "./launch.js";

const MAX_OWNERS = 8;

/** Gives each session its own browsing, so that none sees another's pages or logins. */
export class Browsers {
  readonly #launch: Launch;
  readonly #allows: Allows;
  /** In the order of their last use. The one idle longest makes room. */
  readonly #byOwner = new Map<string, Browsing>();
  readonly #closing = new Set<Promise<void>>();
  #isClosed = false;

  constructor(launch: Launch, allows: Allows) {
    this.#launch = launch;
    this.#allows = allows;
  }

  async send(tool: ListedTool, input: object, ctx: ToolContext): Promise<CallOutcome> {
    const owner = JSON.stringify([ctx.tenant, (ctx.root ?? ctx).sessionId]);
    const browsing = this.#take(owner);
    return typeof browsing === "string"
      ? { kind: "undelivered", reason: browsing }
      : browsing.send(tool, { ...input }, ctx);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const owner of this.#byOwner.keys()) this.#end(owner);
    await Promise.all(this.#closing);
  }

  /** The owner's browsing, or why there is none. */
  #take(owner: string): Browsing | string {
    if (this.#isClosed) return "The browser was closed.";
    if (!this.#byOwner.has(owner) && this.#byOwner.size >= MAX_OWNERS) {
      const idle = [...this.#byOwner].find(([, { calls }]) => calls === 0);
      if (!idle) return `All ${MAX_OWNERS} browsers are busy. Try again.`;
      this.#end(idle[0]);
    }
    const browsing = this.#byOwner.get(owner) ?? new Browsing(this.#launch, this.#allows);
    this.#byOwner.delete(owner);
    this.#byOwner.set(owner, browsing);
    return browsing;
  }

  #end(owner: string): void {
    const browsing = this.#byOwner.get(owner);
    if (!browsing) return;
    this.#byOwner.delete(owner);
    const ended: Promise<void> = browsing.close().finally(() => this.#closing.delete(ended));
    this.#closing.add(ended);
  }
}
