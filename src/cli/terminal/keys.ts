import type { RedactionRule } from "../../core/redaction.js";

/** Anything shorter is a stand-in such as "ollama", and may well occur in an answer. */
const SHORTEST_KEY = 12;

/** Rules that replace the API keys of the environment with their names. The longest is first, as it may contain another. */
export function keyRules(env: NodeJS.ProcessEnv): RedactionRule[] {
  return Object.entries(env)
    .map(([name, value = ""]) => [name, value.trim()] as const)
    .filter(([name, key]) => /_API_KEY$|^(TSMANUS|ANTHROPIC_AUTH)_TOKEN$/.test(name) && key.length >= SHORTEST_KEY)
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([name, key]) => ({ pattern: key, replacement: `[${name}]` }));
}
