// Recall on paraphrases, by text alone and hybrid, through the public `brief`.
// usage: node paraphrases.mjs [--part tune|held-out] [--model OWNER/REPO] [--prefixes "query: ,passage: "]
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { localEmbedder, longTermMemory, sqliteMemoryStorage } from "../../dist/memory.js";
import { realModel } from "./real-model.mjs";

const { values } = parseArgs({
  options: { part: { type: "string", default: "held-out" }, model: { type: "string" }, prefixes: { type: "string" } },
});
const lines = readFileSync(new URL("paraphrases.tsv", import.meta.url), "utf8")
  .split(/\r?\n/)
  .filter((line) => line && !line.startsWith("#"))
  .map((line) => line.split("\t"))
  .map(([language, part, text, reworded, sharing]) => ({ language, part, text, reworded, sharing }));
const { signal } = new AbortController();

/** One user has all of a language's memories, of both parts. */
async function measure(embedder, language) {
  const failures = [];
  const store = sqliteMemoryStorage(":memory:");
  const options = { store, embedder, brief: { matches: 5 }, embedTimeoutMs: 600_000 };
  const memory = longTermMemory({ ...options, onError: (error) => failures.push(error) });
  const run = { tenant: "t", user: "u", sessionId: "s", runId: "r" };
  const own = lines.filter((line) => line.language === language);
  await memory.brief(
    run,
    "",
    own.filter(({ text }) => text).map(({ text }) => ({ text })),
    signal,
  );

  async function recalled(query) {
    const brief = (await memory.brief(run, query, [], signal)) ?? "";
    return brief.split("\n").flatMap((line) => (line.startsWith("{") ? [JSON.parse(line).text] : []));
  }
  const asked = own.filter(({ part }) => part === values.part);
  const facts = asked.filter(({ text }) => text);
  const unrelated = asked.filter(({ text }) => !text);
  const row = {};
  let shown = 0;
  for (const kind of ["reworded", "sharing"]) {
    const ranks = [];
    for (const fact of facts) {
      const found = await recalled(fact[kind]);
      shown += found.length;
      ranks.push(found.indexOf(fact.text));
    }
    row[`${kind}, first`] = `${ranks.filter((rank) => rank === 0).length}/${facts.length}`;
    row[`${kind}, top 5`] = `${ranks.filter((rank) => rank >= 0).length}/${facts.length}`;
  }
  let quiet = 0;
  for (const { reworded } of unrelated) if ((await recalled(reworded)).length === 0) quiet++;
  await memory.close();
  if (failures.length > 0) throw failures[0];
  return { ...row, "unrelated, none": `${quiet}/${unrelated.length}`, shown: (shown / facts.length / 2).toFixed(1) };
}

const [queryPrefix, memoryPrefix] = values.prefixes?.split(",") ?? [];
const embedder = localEmbedder({ model: await realModel(values.model), queryPrefix, memoryPrefix, threads: 1 });
const table = {};
for (const language of ["en", "zh"]) {
  table[`${language}, text`] = await measure(undefined, language);
  table[`${language}, hybrid`] = await measure(embedder, language);
}
console.table(table);
