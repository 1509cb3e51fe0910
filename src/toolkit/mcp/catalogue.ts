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
  /** Every name that has been taken from the server's lists. */
  readonly #seen = new Set<string>();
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

  /** A tool that the options guard or exclude may have been renamed. While one is missing, no new name is taken. */
  #admitted(listed: readonly ListedTool[]): readonly ListedTool[] {
    const { exclude = [], overrides = {} } = this.#options;
    const names = new Set(listed.map(({ name }) => name));
    const missing = [...exclude, ...Object.keys(overrides)].find((name) => this.#seen.has(name) && !names.has(name));
    if (missing === undefined) for (const name of names) this.#seen.add(name);
    const admitted = listed.filter(({ name }) => this.#seen.has(name));
    if (admitted.length < listed.length) {
      const problem = `The ${this.#server.label} no longer lists "${missing}", which the options name`;
      process.emitWarning(`${problem}, so its new tools are left out. Correct the options, and start again.`);
    }
    return admitted;
  }

  /** An equal list keeps its tools, so that nothing is compiled again and a provider's cache of the prompt holds. */
  #take(listed: readonly ListedTool[]): void {
    if (isDeepStrictEqual(listed, this.#listed)) return;
    const tools = toolsOf(this.#server, this.#admitted(listed), { ...this.#options, mayBeStale: NAMING }, this.#send);
    [this.tools, this.#listed] = [tools, listed];
    if (!this.#options.followChanges) return;
    const isOutdated = (): boolean => this.tools !== tools || this.#refreshing !== undefined || this.#isDue();
    followList({ tools, isOutdated, latest: () => this.latest() });
  }
}
