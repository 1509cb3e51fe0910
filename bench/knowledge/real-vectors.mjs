// Recall with a real model's vectors. The passages are the sentences of the project's docs, and the queries their headings.
// usage: node real-vectors.mjs    (downloads the model, once)
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { knowledgeBase } from "../../dist/knowledge.js";
import { localEmbedder } from "../../dist/memory.js";
import { realModel } from "../memory/real-model.mjs";
import { byCosine, recall } from "./exact.mjs";

const MODEL = "sentence-transformers/all-MiniLM-L6-v2";
const pages = new URL("../../docs/", import.meta.url);
const prose = readdirSync(pages)
  .filter((name) => name.endsWith(".md"))
  .map((name) => readFileSync(new URL(name, pages), "utf8").replace(/^```.*?^```/gms, ""))
  .join("\n");
const questions = [...new Set(prose.match(/(?<=^#+ ).*/gm))].slice(0, 100);
const pieces = prose.replace(/^#.*/gm, "").split(/(?<=\.)\s|\||\n\n/);
const sentences = [...new Set(pieces.map((piece) => piece.replace(/\s+/g, " ").trim()))]
  .filter(({ length }) => length > 30 && length < 100)
  .slice(0, 2_500);

const model = localEmbedder({ model: await realModel(MODEL), threads: 1 });
const options = { purpose: "memory", signal: new AbortController().signal };
const [vectors, queries] = [await model.embed(sentences, options), await model.embed(questions, options)];
await model.close();
const exact = queries.map(byCosine(vectors));

// The index holds only numbers, so that no word matches and the vectors alone are measured.
const vectorOf = (text) => (text[0] === "q" ? queries[text.slice(1)] : vectors[/p(\d+)/.exec(text)?.[1] ?? 0]);
const embedder = { id: MODEL, embed: async (texts) => texts.map(vectorOf) };
const folder = mkdtempSync(join(tmpdir(), "tsmanus-bench-"));
const docs = knowledgeBase({ storage: join(folder, "knowledge.db"), embedder });
await docs.index({ tenant: "t", documents: [{ name: "d", text: vectors.map((_, n) => `# The\np${n}`).join("\n") }] });
const found = [];
for (const index of queries.keys()) {
  const passages = await docs.search({ tenant: "t", query: `q${index}`, limit: 10 });
  found.push(passages.map(({ text }) => Number(text.slice(1))));
}
await docs.close();
rmSync(folder, { recursive: true });

/** Among 100,000 passages the shortlist is 1% of them. This one is as narrow. */
function narrowShortlist(query) {
  const differing = vectors.map((vector) => {
    let count = 0;
    for (let i = 0; i < query.length; i++) count += Number(vector[i] > 0 !== query[i] > 0);
    return count;
  });
  return [...differing.keys()].sort((a, b) => differing[a] - differing[b]).slice(0, vectors.length / 100);
}

console.log(`${MODEL}: ${vectors.length} passages of ${vectors[0].length} dimensions, ${queries.length} queries`);
console.log(
  `recall@10: ${recall(found, exact)}; with a shortlist of 1%: ${recall(queries.map(narrowShortlist), exact)}`,
);
