import { TSManusError } from "../core/errors.js";
import type { ToolSpec } from "../core/model.js";
import { similarity } from "../core/similarity.js";
import { head } from "../core/text.js";
import type { Tool } from "../core/tool.js";
import { type CompiledSchema, compileSchema } from "./input/schema.js";

const CORRECT_AT = 0.8;
const SUGGEST_AT = 0.5;
const MAX_LISTED = 20;
const MAX_COMPARED_CHARS = 300;

export interface KnownTool {
  readonly tool: Tool;
  readonly schema: CompiledSchema;
}

/** A tool may be in a new toolbox for each run. */
const compiled = new WeakMap<Tool, CompiledSchema>();

function checkEditable({ name, editable = [] }: Tool, { parameters }: CompiledSchema): void {
  const stray = editable.find((field) => !Object.hasOwn(parameters.properties as object, field));
  if (stray !== undefined)
    throw new TSManusError("invalid_config", `editable of tool "${name}" names "${stray}", which its input lacks.`);
}

/** An agent's tools by name. */
export class Toolbox {
  readonly specs: readonly ToolSpec[];
  /** One of them may act on the outside world, run code or start an agent. */
  readonly hasRiskyTools: boolean;
  readonly #agent: string;
  readonly #own: readonly Tool[];
  readonly #builtIns = new Map<string, ToolSpec>();
  readonly #byName = new Map<string, KnownTool>();

  constructor(agent: string, tools: readonly Tool[]) {
    this.#agent = agent;
    this.#own = tools;
    this.hasRiskyTools = tools.some(({ effect, agent }) => agent || (effect !== "read" && effect !== "write"));
    this.specs = tools.map((tool) => this.#add(tool));
  }

  /** Adds one of the runtime's own tools. It can be called, but is offered only where it is of use. */
  addBuiltIn(tool: Tool): void {
    this.#builtIns.set(tool.name, this.#add(tool));
  }

  builtIn(name: string): ToolSpec {
    return this.#builtIns.get(name) as ToolSpec;
  }

  get(name: string): KnownTool | undefined {
    return this.#byName.get(name);
  }

  /** A misspelt name is corrected only to a read, since `unlock_account` is much like `lock_account`. `hidden` tools count as absent. */
  resolve(name: string, hidden: readonly string[] = []): string | null {
    if (this.#byName.has(name)) return hidden.includes(name) ? null : name;
    const [match, rival] = this.#alike(name, hidden).filter(({ score }) => score >= CORRECT_AT);
    return match && !rival && match.tool.effect === "read" ? match.tool.name : null;
  }

  explainUnknown(name: string, hidden: readonly string[] = []): string {
    const alike = this.#alike(name, hidden);
    const [best] = alike;
    const problem = `There is no tool named ${JSON.stringify(head(name, MAX_COMPARED_CHARS))}.`;
    if (!best) return `${problem} You have no tools; answer in text.`;
    const suggestion = best.score >= SUGGEST_AT ? ` Did you mean "${best.tool.name}"?` : "";
    const names = alike.slice(0, MAX_LISTED).map(({ tool }) => tool.name);
    return `${problem}${suggestion} Tools that you can call: ${names.join(", ")}.`;
  }

  #add(tool: Tool): ToolSpec {
    const { name, description } = tool;
    if (this.#byName.has(name)) {
      const problem = `Agent "${this.#agent}" has two tools named "${name}"`;
      throw new TSManusError(
        "invalid_config",
        `${problem}, counting those of extensions, memory and the runtime. Rename one.`,
      );
    }
    const schema = compiled.get(tool) ?? compileSchema(tool);
    compiled.set(tool, schema);
    checkEditable(tool, schema);
    this.#byName.set(name, { tool, schema });
    return { name, description, parameters: schema.parameters };
  }

  #alike(name: string, hidden: readonly string[]): { tool: Tool; score: number }[] {
    const wanted = head(name, MAX_COMPARED_CHARS);
    const scored = this.#own
      .filter((tool) => !hidden.includes(tool.name))
      .map((tool) => ({ tool, score: similarity(wanted, tool.name) }));
    return scored.sort((a, b) => b.score - a.score);
  }
}
