import { isRecord } from "../core/json.js";
import { type Message, ownText } from "../core/messages.js";
import type { ToolSpec } from "../core/model.js";
import { head } from "../core/text.js";
import type { Tool, ToolContext } from "../core/tool.js";
import type { ToolIndex } from "./tool-search/index.js";

export const FIND_TOOLS = "find_tools";

/** How many tools a search, or a later message from the user, adds. */
const FOUND_AT_ONCE = 5;
/** Providers take 128, and two are the runtime's. Past this a tool that is found can be called, but is not listed. */
const MAX_OFFERED = 126;
const MAX_DESCRIBED_CHARS = 1_500;

/** Chooses which of many tools a model is shown. The choice follows from the messages alone, so it survives a crash. */
export class ToolOffer {
  readonly #specs: ReadonlyMap<string, ToolSpec>;
  readonly #first: number;
  readonly #pinned: readonly string[];
  readonly #later: ReadonlyMap<string, string>;
  #index: Promise<ToolIndex> | undefined;
  readonly isSearching: boolean;

  /**
   * `offer` counts `find_tools`; without it there is no search. The `pinned` tools are offered besides, whatever is
   * asked. `later` has the tools that are offered once another has been called, each with that one's name.
   */
  constructor(
    specs: readonly ToolSpec[],
    offer: number | undefined,
    pinned: readonly string[] = [],
    later: ReadonlyMap<string, string> = new Map(),
  ) {
    this.isSearching = offer !== undefined;
    this.#pinned = pinned;
    this.#later = later;
    this.#specs = new Map(specs.map((spec) => [spec.name, spec]));
    this.#first = (offer ?? 1) - 1;
  }

  get finder(): Tool {
    return {
      name: FIND_TOOLS,
      description:
        "More tools exist than you are shown. If none fits, describe what you need, and the best matches become available.",
      input: { type: "object", properties: { query: { type: "string" } }, required: ["query"] },
      effect: "read",
      execute: async ({ query }: { query: string }, { hiddenTools }: ToolContext): Promise<string> => {
        const found = (await this.#search(query)).filter((name) => !hiddenTools?.includes(name));
        const lines = found.map((name) => head(JSON.stringify(this.#specs.get(name)), MAX_DESCRIBED_CHARS));
        return found.length > 0
          ? `You can now call:\n${lines.join("\n")}`
          : "No tool matches. Try other words, or English ones.";
      },
    };
  }

  /** The tools to offer from now on, beside `offered`, given what has happened since the model's last reply. */
  async additions(offered: readonly string[], messages: readonly Message[]): Promise<string[]> {
    const lastReplyAt = messages.findLastIndex((message) => message.role === "assistant");
    const recent = messages.slice(Math.max(lastReplyAt, 0));
    const said = recent
      .flatMap((message) => (message.role === "user" && !message.fromRuntime ? ownText(message) : []))
      .join("\n");
    const known = offered.filter((name) => this.#specs.has(name));
    const wanted =
      known.length === 0
        ? (await this.#rank(said)).slice(0, this.#first).map(({ name }) => name)
        : await this.#search(said);
    for (const call of recent[0]?.role === "assistant" ? recent[0].calls : []) {
      if (call.name === FIND_TOOLS) wanted.push(...(await this.#search(queryIn(call.arguments))));
      else if (this.#specs.has(call.name)) wanted.push(call.name);
      for (const [name, after] of this.#later) if (after === call.name) wanted.push(name);
    }
    return [...new Set([...this.#pinned, ...wanted])]
      .filter((name) => !known.includes(name))
      .slice(0, this.isSearching ? Math.max(0, MAX_OFFERED - known.length) : undefined);
  }

  specsOf(names: readonly string[]): ToolSpec[] {
    return names.flatMap((name) => this.#specs.get(name) ?? []);
  }

  async #rank(query: string): Promise<{ name: string; score: number }[]> {
    if (!this.isSearching) return [];
    this.#index ??= import("./tool-search/index.js").then(
      ({ ToolIndex }) => new ToolIndex([...this.#specs.values()].filter(({ name }) => !this.#later.has(name))),
    );
    return (await this.#index).rank(query);
  }

  async #search(query: string): Promise<string[]> {
    const ranked = query ? await this.#rank(query) : [];
    return ranked.slice(0, FOUND_AT_ONCE).flatMap(({ name, score }) => (score > 0 ? name : []));
  }
}

function queryIn(text: string): string {
  try {
    const input: unknown = JSON.parse(text);
    return isRecord(input) ? String(input.query) : text;
  } catch {
    return text;
  }
}
