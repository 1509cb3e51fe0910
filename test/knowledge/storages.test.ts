import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { TSManusError } from "tsmanus";
import { describe, expect, it } from "vitest";
import { bytesOf, seeded } from "../memory/support.js";
import { ask } from "../support/databases.js";
import { scratchDir } from "../support/environment.js";
import { postgres } from "../support/postgres.js";
import { deferred } from "../support/runtime.js";
import { open, openOn, tenant, topicEmbedder } from "./support.js";

const POLICY = "# Policy\n## Returns\nA refund takes five days.\n## Shipping\nEach parcel is insured.";
const TABLES = ["documents", "passages", "partitions", "tokens", "signs", "vectors"];

/** `@` stands for the start of a table's name. */
async function sql(storage, text): Promise<any[]> {
  if (storage.startsWith("postgres"))
    return ask(storage, text.replaceAll("@", `${new URL(storage).searchParams.get("schema")}.tsmanus_knowledge_`));
  const db = new Sqlite(storage);
  const statement = db.prepare(text.replaceAll("@", "tsmanus_knowledge_"));
  const rows = statement.reader ? statement.all() : [statement.run()];
  db.close();
  return rows;
}

describe.for(["sqlite", "postgres"])("in %s", (kind) => {
  it("finds English by stems and Chinese by words of two characters, with no model", async (context) => {
    const { docs, give, find } = await openOn(context, kind);
    await give({
      "policy.md": POLICY,
      "售后.md": "# 售后\n签收后七天内可以申请退款。\n# 发票\n电子发票随\n单开具。\0",
    });
    expect(await docs.search({ tenant, query: "How long do refunds take?" })).toEqual([
      { document: "policy.md", heading: "Policy > Returns", text: "A refund takes five days." },
    ]);
    expect(await find("退款")).toEqual(["签收后七天内可以申请退款。"]);
    expect(await find("火星上的天气")).toEqual([]);
    expect(await find('" OR * NEAR(')).toEqual([]);
  });

  it("keeps tenants apart, and shows shared documents to all", async (context) => {
    const { docs, give, find } = await openOn(context, kind, { embedder: topicEmbedder() });
    await give({ a: "Acme's refund." });
    await give({ a: "Bolt's refund." }, { tenant: "bolt" });
    await give({ a: "Everyone's refund." }, { shared: true });
    for (const query of ["refund", "money back"]) {
      expect((await find(query)).sort()).toEqual(["Acme's refund.", "Everyone's refund."]);
    }
    expect(await docs.search({ tenant: "shared", query: "refund" })).toMatchObject([{ document: "a", shared: true }]);
    expect(await docs.erase({ tenant })).toBe(1);
    expect(await find("money back")).toEqual(["Everyone's refund."]);
    expect(await find("refund", "bolt")).toHaveLength(2);
  });

  it("leaves no row when all is replaced, removed and erased", async (context) => {
    const { docs, give, storage } = await openOn(context, kind, { embedder: topicEmbedder() });
    await give({ a: POLICY, b: POLICY, c: "# Same\ntwice\n# Same\ntwice" });
    await give({ a: POLICY.replace("five", "six") });
    expect(await docs.remove({ tenant, names: ["b", "absent"] })).toBe(1);
    expect(await docs.erase({ tenant })).toBe(2);
    for (const table of TABLES) expect(await sql(storage, `SELECT * FROM @${table}`), table).toEqual([]);
  });

  it("embeds only the passages that changed", async (context) => {
    const embedder = topicEmbedder();
    const { give, find } = await openOn(context, kind, { embedder });
    expect(await give({ a: POLICY })).toMatchObject({ indexed: ["a"], embedded: 2 });
    expect(await give({ a: POLICY })).toMatchObject({ indexed: [], unchanged: 1, embedded: 0 });
    await give({ a: POLICY.replace("five", "six") });
    expect(embedder.seen.slice(2)).toEqual(["Policy > Returns\nA refund takes six days."]);
    expect(await find("money back")).toEqual(["A refund takes six days."]);
  });

  it("searches by text during an outage, and the next index goes on where it stopped", async (context) => {
    const [embedder, errors] = [topicEmbedder(), [] as unknown[]];
    const { docs, give, find } = await openOn(context, kind, { embedder, onError: (error) => errors.push(error) });
    embedder.fault = () => {
      if (embedder.seen.length > 0) throw new Error("down");
    };
    const many = Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`d${n}`, `Note n${n}.`]));
    expect(await give({ ...many, z: POLICY })).toMatchObject({ embedded: 16, embedderError: "down" });
    expect(await find("refund")).toEqual(["A refund takes five days."]);
    expect(errors).toHaveLength(1);
    embedder.fault = () => {};
    expect(await docs.index({ tenant, documents: [] })).toMatchObject({ embedded: 6 });
    expect(await find("money back")).toEqual(["A refund takes five days."]);
  });

  it("embeds the rest when one passage is refused", async (context) => {
    const embedder = topicEmbedder();
    embedder.fault = (texts) => {
      if (texts.some((text) => text.includes("insured"))) throw new TSManusError("model_error", "refused");
    };
    const { give, find } = await openOn(context, kind, { embedder });
    expect(await give({ a: POLICY })).toMatchObject({ embedded: 1, embedderError: "refused" });
    expect([await find("money back"), await find("parcel")].flat()).toHaveLength(2);
  });

  it.for([
    ["another id", topicEmbedder.bind(0, "other", [/parcel/, /refund|money back/, /none/])],
    ["another size", topicEmbedder.bind(0, "topics", [/parcel/, /refund|money back/])],
  ] as const)("does not compare vectors with those of an embedder of %s", async ([, make], context) => {
    const { give, storage } = await openOn(context, kind, { embedder: topicEmbedder() });
    await give({ a: POLICY });
    const later = open({ storage, embedder: make() });
    expect(await later.find("money back")).toEqual([]);
    expect(await later.give({})).toMatchObject({ embedded: 2 });
    expect(await later.find("money back")).toEqual(["A refund takes five days."]);
  });

  it("shows one version of a document while two processes replace it", async (context) => {
    const first = await openOn(context, kind, { embedder: topicEmbedder() });
    const second = open({ storage: first.storage, embedder: topicEmbedder() });
    const version = (n) => ({ a: Array.from({ length: 5 }, (_, part) => `# ${part}\nrefund v${n}`).join("\n") });
    await first.give(version(0));
    let isWriting = true;
    const writing = Promise.all(
      [first, second].map(async ({ give }, who) => {
        for (let n = 1; n < 15; n++) await give(version(2 * n + who));
      }),
    ).finally(() => (isWriting = false));
    while (isWriting) expect(new Set(await first.find("refund")).size).toBeLessThan(2);
    await writing;
    expect(await sql(first.storage, "SELECT size FROM @partitions")).toEqual([{ size: 5 }]);
  });

  it("finds the new version of a document that is replaced during a search", async (context) => {
    const writer = await openOn(context, kind);
    await writer.give({ a: "Old refund." });
    async function embed([query]) {
      if (query !== "refund") return [[1]];
      // By the end of another search, this one has found the old version by its text.
      await reader.find("refunds");
      await writer.give({ a: "New refund." });
      return [[1]];
    }
    const reader = open({ storage: writer.storage, embedder: { id: "e", embed } });
    expect(await reader.find("refund")).toEqual(["New refund."]);
  });

  it("keeps the old version if the write fails in its middle", async (context) => {
    const { give, find, storage } = await openOn(context, kind);
    await give({ a: "Old refund." });
    await sql(storage, "CREATE UNIQUE INDEX one_each ON @passages (document)");
    await expect(give({ a: POLICY })).rejects.toMatchObject({ code: "store_error" });
    expect(await find("refund")).toEqual(["Old refund."]);
    expect(await give({ a: "Old refund." })).toMatchObject({ unchanged: 1 });
  });

  it("refuses a later format", async (context) => {
    const { give, storage } = await openOn(context, kind);
    await give({});
    await sql(storage, "UPDATE @format SET version = 2");
    await expect(open({ storage }).find("x")).rejects.toMatchObject({ code: "store_format" });
  });

  it("opens format 1", async (context) => {
    const fixture = (ending) => new URL(`fixtures/format-1.${ending}`, import.meta.url);
    let storage = join(scratchDir(), "knowledge.db");
    if (kind === "sqlite") copyFileSync(fixture("db"), storage);
    else {
      const { url, query } = await postgres(context);
      await query(readFileSync(fixture("sql"), "utf8"));
      storage = url;
    }
    const { docs, give, find } = open({ storage, embedder: topicEmbedder() });
    expect(await find("insured")).toEqual(["Each parcel is insured."]);
    expect(await find("money back")).toEqual(["A refund takes five days."]);
    expect(await docs.search({ tenant, query: "发票" })).toMatchObject([{ document: "发票.md", shared: true }]);
    expect(await give({ "policy.md": POLICY })).toMatchObject({ unchanged: 1, embedded: 0 });
    expect(await give({ "policy.md": `${POLICY} Always.` })).toMatchObject({ embedded: 1 });
  });
});

it.for(["sqlite", "postgres", "pgvector"])(
  "%s finds the nearest among more than it shortlists",
  async (kind, context) => {
    function vectorOf(n) {
      const below = seeded(n * 7919);
      return Array.from({ length: 100 }, () => below(201) - 100);
    }
    const embed = async (texts) => texts.map((text) => vectorOf(Number(/\d+/.exec(text)?.[0] ?? 0)));
    const { give, find } = await openOn(context, kind, { embedder: { id: "random", embed } });
    await give({ a: Array.from({ length: 2_000 }, (_, n) => `# h\np${n}`).join("\n") });
    for (const n of [3, 700, 1_400, 1_999]) expect((await find(`q${n}`))[0]).toBe(`p${n}`);
  },
);

it("erasing leaves no text or token in the SQLite file", async () => {
  const { docs, give, storage } = open();
  await give({ b: POLICY }, { tenant: "bolt" });
  await give({ "merger.md": "# Zanzibar\nThe quokka deal." });
  const [{ tokens }] = await sql(storage, "SELECT tokens FROM @passages WHERE heading = 'Zanzibar'");
  // The index has its tokens in small letters, and leaves out the start that one shares with the last.
  const traces = ["merger", "Zanzibar", "quokka", ...JSON.parse(tokens).map((token) => token.toLowerCase().slice(2))];
  const left = () => traces.filter((trace) => bytesOf(storage).includes(trace));
  await docs.close();
  expect(left()).toEqual(traces);
  await docs.erase({ tenant });
  expect(left()).toEqual([]);
});

it("close stops an index that waits for the embedder, and a search does not wait long for one", async () => {
  const asked = deferred();
  const embed = () => new Promise(() => asked.resolve());
  const { docs, give, find } = open({ embedder: { id: "silent", embed }, embedTimeoutMs: 1 });
  const stopped = expect(give({ a: POLICY })).rejects.toThrow("was closed");
  await asked.promise;
  await docs.close();
  await stopped;
  expect(await find("refund")).toHaveLength(1);
});

it.each([
  ["index", { documents: [] }, "either tenant or shared"],
  ["index", { tenant, shared: true, documents: [] }, "either tenant or shared"],
  ["index", { tenant }, "either folder or documents"],
  ["index", { tenant, documents: [{ name: "a" }] }, "either text or bytes"],
  ["index", { tenant, documents: Array(2).fill({ name: "a", text: "" }) }, 'Two documents are named "a"'],
  ["remove", { tenant }, "names of remove"],
  ["erase", { tenant, names: ["a"] }, '"names" is not a setting'],
  ["search", { query: "x" }, "tenant of search"],
])("%s refuses %j", async (method, request, message) => {
  await expect(open().docs[method](request)).rejects.toThrow(message);
});

it.each([
  [":memory:", "needs a file"],
  ["mysql://localhost/db", "postgres://"],
])("the storage %s is refused", (storage, message) => {
  expect(() => open({ storage })).toThrow(message);
});
