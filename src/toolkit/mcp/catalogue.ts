import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { systemClock } from "../../core/clock.js";
import type { Tool } from "../../core/tool.js";
import { followList } from "../../tools/changing-lists.js";
import type { McpOptions } from "./options.js";
import type { McpServer } from "./server.js";
import { checkNames, type Send, toolsOf } from "./tools.js";

/** Not every server tells of a change, and a stream that would tell may break. */
const MAX_AGE_MS = 60_000;
/** A run waits so long for a new list, and then goes on with the old one. */
const PATIENCE_MS = 10_000;
const NAMING = ["include", "exclude", "overrides"];

/** A server's tools, as it last listed them. */
export class Catalogue {
  tools: readonly Tool[] = [];
  /** Of the first list. */
  warnings: readonly string[] = [];
  readonly #server: McpServer;
  readonly #options: McpOptions;
  readonly #send: Send;
  #listed: readonly ListedTool[] | undefined;
  /** The server's count of changes, and the time, when it was last asked. */
  #asked = { changes: 0, at: 0 };
  #refreshing: Promise<void> | undefined;

  constructor(server: McpServer, options: McpOptions, send: Send) {
    this.#server = server;
    this.#options = options;
    this.#send = send;
  }

  /** Reads the first list, which alone is held against the names in the options. */
  async open(): Promise<void> {
    const server = this.#server;
    const listed = await this.#list();
    const stale = checkNames(server, listed, this.#options);
    this.#take(listed);
    const leftOut = [...server.leftOut].map(
      ([name, why]) => `The tool ${JSON.stringify(name)} of the ${server.label} is left out: ${why}.`,
    );
    this.warnings = [...leftOut, ...stale].map(server.mask);
  }

  async latest(): Promise<readonly Tool[]> {
    if (!this.#refreshing && this.#isDue()) {
      const refreshed = this.#list().then((listed) => this.#take(listed));
      // A server that is down keeps its tools, whose calls then say so.
      this.#refreshing = Promise.race([refreshed, sleep(PATIENCE_MS, undefined, { ref: false })])
        .catch(() => undefined)
        .finally(() => {
          this.#refreshing = undefined;
        });
    }
    await this.#refreshing;
    return this.tools;
  }

  #isDue(): boolean {
    const { changes, at } = this.#asked;
    if (!this.#options.followChanges) return false;
    return changes !== this.#server.changes || systemClock.monotonic() - at > MAX_AGE_MS;
  }

  #list(): Promise<ListedTool[]> {
    this.#asked = { changes: this.#server.changes, at: systemClock.monotonic() };
    return this.#server.list();
  }

  /** An equal list keeps its tools, so that nothing is compiled again and a provider's cache of the prompt holds. */
  #take(listed: readonly ListedTool[]): void {
    if (isDeepStrictEqual(listed, this.#listed)) return;
    const tools = toolsOf(this.#server, listed, { ...this.#options, mayBeStale: NAMING }, this.#send);
    [this.tools, this.#listed] = [tools, listed];
    if (!this.#options.followChanges) return;
    const isOutdated = (): boolean => this.tools !== tools || this.#refreshing !== undefined || this.#isDue();
    followList({ tools, isOutdated, latest: () => this.latest() });
  }
}
