import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { knowledgeBase } from "tsmanus/knowledge";
import { onTestFinished } from "vitest";
import { freshPlace } from "../memory/servers.js";
import { scratchDir } from "../support/environment.js";

export const tenant = "acme";

export function open(options: any = {}) {
  const storage = options.storage ?? join(scratchDir(), "knowledge.db");
  const docs = knowledgeBase({ ...options, storage });
  onTestFinished(() => docs.close());
  return {
    docs,
    storage,
    give: (texts, owner: any = { tenant }) =>
      docs.index({ ...owner, documents: Object.entries(texts).map(([name, text]) => ({ name, text })) }),
    find: async (query, who = tenant) => (await docs.search({ tenant: who, query })).map(({ text }) => text),
  };
}

export async function openOn(context, kind, options = {}) {
  return open({ ...options, storage: await freshPlace(context, kind) });
}

/** The files are an hour old, so their times can be trusted. */
export function write(folder, files) {
  for (const [name, content] of Object.entries<any>(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    utimesSync(path, 0, Math.floor(Date.now() / 3_600_000 - 1) * 3_600);
  }
  return folder;
}

export const folderOf = (files) => write(scratchDir(), files);

const TOPICS = [/refund|money back|退款/i, /parcel|deliver/i, /password|log in/i];

/** A dimension for each topic. `seen` has the passages that it embedded, and `fault` may throw for a batch. */
export function topicEmbedder(id = "topics", topics = TOPICS) {
  const embedder = {
    id,
    seen: [] as string[],
    fault: (_texts) => {},
    async embed(texts, { purpose }) {
      embedder.fault(texts);
      if (purpose === "memory") embedder.seen.push(...texts.filter((text) => !text.includes("heron")));
      return texts.map((text) => topics.map((topic) => Number(topic.test(text))));
    },
  };
  return embedder;
}
