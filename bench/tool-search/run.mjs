// How often the needed tool is offered, with 100 tools registered.
//   npm run build && node bench/tool-search/run.mjs [tuning | held-out]
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { estimateTools, ToolIndex } from "../../dist/internals.js";
import { judge, loadTrials, OFFERED } from "./trials.mjs";

const SEEDS = [1, 2, 3];

const half = process.argv[2] ?? "tuning";
if (half !== "tuning" && half !== "held-out") {
  console.error("Usage: node bench/tool-search/run.mjs [tuning | held-out]");
  process.exit(2);
}
const data = process.env.TSMANUS_DATA ?? fileURLToPath(new URL("../../../shared/data", import.meta.url));
const trials = SEEDS.flatMap((seed) => loadTrials(join(data, "function-calls.jsonl"), half, seed));

/** Counts the words that the query shares with a tool's name and description. */
function plainKeywords(tools, query) {
  const wordsOf = (text) => new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));
  const asked = wordsOf(query);
  return tools
    .map(({ name, description }) => ({
      name,
      score: [...wordsOf(`${name} ${description}`)].filter((word) => asked.has(word)).length,
    }))
    .sort((a, b) => b.score - a.score);
}

const buildTimes = [];
const queryTimes = [];
function toolSearch(tools, query) {
  const index = new ToolIndex(tools);
  const start = performance.now();
  index.rank("");
  const built = performance.now();
  const ranking = index.rank(query);
  queryTimes.push(performance.now() - built);
  buildTimes.push(built - start);
  return ranking;
}

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const percent = (share) => `${(100 * share).toFixed(1)}%`;

const needed = [...new Set(trials.map((trial) => trial.needed))];
console.log(
  `${half}: ${trials.length / SEEDS.length} questions that need ${needed.length} tools, ${SEEDS.length} draws`,
);
const table = {};
for (const [label, rank] of Object.entries({ "plain keywords": plainKeywords, "tool search": toolSearch })) {
  const results = trials.map((trial) => ({ ...trial, ...judge(trial, rank, estimateTools) }));
  const within = (top, some = results) => mean(some.map(({ place }) => Number(place <= top)));
  const perTool = needed.map((name) => results.filter((result) => result.needed === name));
  const shares = results.map(({ share }) => share);
  table[label] = {
    first: percent(within(1)),
    "top 6": percent(within(6)),
    offered: percent(within(OFFERED)),
    "offered, by tool": percent(mean(perTool.map((some) => within(OFFERED, some)))),
    "tokens, mean": percent(mean(shares)),
    "tokens, most": percent(Math.max(...shares)),
    "over a fifth": shares.filter((share) => share > 0.2).length,
  };
}
console.table(table);
console.log(`median: index ${median(buildTimes).toFixed(1)} ms, query ${median(queryTimes).toFixed(2)} ms`);
