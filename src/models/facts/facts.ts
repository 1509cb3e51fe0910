import type { Prices } from "../../core/usage.js";
import type { ReasoningEffort } from "../effort.js";
import { TABLE } from "./table.js";

/** What is known of one model. An absent field is unknown. */
export interface ModelFacts {
  /** The most tokens of input. */
  readonly window?: number;
  /** The most tokens of one reply. */
  readonly output?: number;
  readonly textOnly?: true;
  /** The levels of effort that it takes. Empty where it does not reason. */
  readonly efforts?: readonly ReasoningEffort[];
  /** A Claude that takes a number of tokens to think with, and no level. */
  readonly thinksByBudget?: true;
  /** It takes tools only through the Responses API. */
  readonly needsResponses?: true;
  /** In US dollars. */
  readonly prices?: Prices;
  /** The day on which its provider means to end it. */
  readonly retires?: string;
}

/** OpenRouter's names for the makers whose own prices it charges. */
const MAKERS: Readonly<Record<string, string>> = { anthropic: "anthropic", openai: "openai", google: "gemini" };
const DATE = /-(\d{4}-\d\d-\d\d|\d{8})$/;

const sections = new Map<string, Map<string, ModelFacts>>();

/** `section` is a provider's name in the table. */
export function factsOf(section: string | undefined, model: string): ModelFacts {
  if (section === undefined) return {};
  // Ollama takes a name with no tag as `name:latest`.
  const tagged = section === "ollama" && !model.includes(":") ? `${model}:latest` : model;
  // Gateways write Claude's versions with a dot.
  const name = section === "anthropic" ? tagged.replaceAll(".", "-") : tagged;
  const rows = rowsOf(section);
  return rows.get(name) ?? rows.get(name.replace(DATE, "")) ?? familyOf(rows, name) ?? elsewhere(section, name);
}

function rowsOf(section: string): Map<string, ModelFacts> {
  const rows = sections.get(section) ?? new Map(Object.entries(TABLE[section]?.() ?? {}));
  sections.set(section, rows);
  return rows;
}

/** The row with the longest `prefix*` that the name begins with. */
function familyOf(rows: Map<string, ModelFacts>, name: string): ModelFacts | undefined {
  for (let length = name.length; length >= 0; length--) {
    const row = rows.get(`${name.slice(0, length)}*`);
    if (row) return row;
  }
  return undefined;
}

/** The same model at its maker's, or in another region. */
function elsewhere(section: string, name: string): ModelFacts {
  if (section === "azure") return { ...factsOf("openai", name), prices: undefined };
  if (section === "qwen-intl") return { ...factsOf("qwen", name), prices: undefined };
  const [, maker = "", model = ""] = /^(\w+)\/([\w.-]+)$/.exec(name) ?? [];
  if (section !== "openrouter" || !Object.hasOwn(MAKERS, maker)) return {};
  const { needsResponses, ...facts } = factsOf(MAKERS[maker], model);
  return facts;
}
