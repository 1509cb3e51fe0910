// Rewrites src/models/facts/table.ts from LiteLLM's public catalogue and additions.jsonc.
// usage: node scripts/model-facts/refresh.mjs [FILE DATE]    FILE is a copy of the catalogue, and DATE its day
import { readFileSync, writeFileSync } from "node:fs";
import { parse } from "jsonc-parser";
import { convert } from "./convert.mjs";

const CATALOGUE = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";
const [file, date = new Date().toISOString().slice(0, 10)] = process.argv.slice(2);

const catalogue = file ? JSON.parse(readFileSync(file, "utf8")) : await (await fetch(CATALOGUE)).json();
const table = convert(catalogue, parse(readFileSync(new URL("additions.jsonc", import.meta.url), "utf8")));
const lines = Object.entries(table).flatMap(([provider, rows]) => [
  `  ${JSON.stringify(provider)}: () => ({`,
  ...Object.entries(rows).map(([name, facts]) => `    ${JSON.stringify(name)}: ${JSON.stringify(facts)},`),
  "  }),",
]);
writeFileSync(
  new URL("../../src/models/facts/table.ts", import.meta.url),
  `// Written by scripts/model-facts/refresh.mjs. The figures are from LiteLLM's catalogue (MIT License, Berri AI).
import type { ModelFacts } from "./facts.js";

export const TABLE_DATE: string = "${date}";

/** A provider's rows are made only when they are asked for. */
// biome-ignore format: one model on each line
export const TABLE: Readonly<Record<string, () => Readonly<Record<string, ModelFacts>>>> = {
${lines.join("\n")}
};
`,
);
console.log(`Wrote ${Object.values(table).flatMap(Object.keys).length} rows, as of ${date}.`);
