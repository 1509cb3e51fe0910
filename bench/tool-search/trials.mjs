// Questions: Berkeley Function Calling Leaderboard, live_multiple (ShishirPatil/gorilla at 6ea5797, Apache License 2.0).
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

export const REGISTERED = 100;
export const OFFERED = 11;
export const FIND_TOOLS_TOKENS = 80;

const digest = (text) => createHash("sha256").update(text).digest();

function seededRandom(seed) {
  let state = digest(seed).readUInt32BE(0);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

function shuffled(items, random) {
  return items
    .map((item) => [random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);
}

/**
 * One trial for each question of a half ("tuning" or "held-out"). The halves are split by a hash of the needed tool's
 * name, so no tool is needed in both. A trial registers the question's own tools and others from the whole file, in
 * random order. A name that the file defines in several ways is registered once, and the question's own definition wins.
 */
export function loadTrials(path, half, seed) {
  const rows = readFileSync(path, "utf8").trim().split("\n").map(JSON.parse);
  const definitions = new Map();
  for (const tool of rows.flatMap((row) => row.tools)) {
    definitions.set(tool.name, (definitions.get(tool.name) ?? new Map()).set(JSON.stringify(tool), tool));
  }
  const pool = [...definitions.values()].map((variants) => [...variants.values()]);
  return rows.flatMap((row) => {
    const needed = Object.keys(row.answer[0])[0];
    if ((digest(needed)[0] % 2 === 0 ? "tuning" : "held-out") !== half) return [];
    const random = seededRandom(`${seed}:${row.id}`);
    const tools = new Map(row.tools.map((tool) => [tool.name, tool]));
    for (const variants of shuffled(pool, random)) {
      const tool = variants[Math.floor(random() * variants.length)];
      if (tools.size < REGISTERED && !tools.has(tool.name)) tools.set(tool.name, tool);
    }
    const query = row.messages.findLast((message) => message.role === "user").content;
    return [{ id: row.id, query, needed, tools: shuffled([...tools.values()], random) }];
  });
}

/** Where `rank` puts the needed tool (1 is best), and the offer's share of the tokens of all definitions. */
export function judge({ query, needed, tools }, rank, countTokens) {
  const names = rank(tools, query).map(({ name }) => name);
  const offered = tools.filter(({ name }) => names.indexOf(name) < OFFERED);
  return { place: names.indexOf(needed) + 1, share: (countTokens(offered) + FIND_TOOLS_TOKENS) / countTokens(tools) };
}
