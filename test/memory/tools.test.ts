import fc from "fast-check";
import { longTermMemory } from "tsmanus/memory";
import { memoryStore } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { renderMemories } from "../../src/memory/render.js";
import { collect } from "../support/runtime.js";
import { entriesIn, memoryWith, Refusal, storageAt } from "./support.js";

describe("the tools", () => {
  it("show where a fact came from", async () => {
    const { as } = memoryWith();
    const id = await as("ann", { sessionId: "monday", runId: "r1", callId: "2.1" }).remember("Likes tea", {
      confidence: 0.6,
    });
    for (const query of ["tea", id, undefined]) {
      expect(entriesIn(await as("ann").use("recall", { query }))).toEqual([
        {
          id,
          time: expect.stringMatching(/^\d{4}-.*Z$/),
          confidence: 0.6,
          visibility: "user",
          source: { session: "monday", run: "r1", call: "2.1" },
          text: "Likes tea",
        },
      ]);
    }
  });

  it("give the same answer when a call runs again", async () => {
    const ann = memoryWith().as("ann");
    const twice = async (name, input) => {
      const answer = await ann.use(name, input, JSON.stringify(input) as any);
      expect(await ann.use(name, input, JSON.stringify(input) as any)).toBe(answer);
      return /m_\w+/.exec(answer)![0];
    };
    const old = await twice("remember", { text: "Lives in Oslo" });
    const id = await twice("remember", { text: "Lives in Bergen", replaces: old });
    expect(entriesIn(await ann.use("recall", {}))).toMatchObject([{ id, replaces: old }]);
    await twice("forget", { id });
    await expect(ann.use("forget", { id })).rejects.toThrow(Refusal);
    expect(await ann.recall()).toEqual([]);
  });

  it("store a fact once", async () => {
    const ann = memoryWith().as("ann");
    const id = await ann.remember("Likes tea.");
    expect(await ann.use("remember", { text: "likes  TEA" })).toBe(`Already remembered as ${id}.`);
  });

  it.each([
    [{ text: " \n" }, /empty/],
    [{ text: "x".repeat(2001) }, /at most 2000/],
    [{ text: "Likes tea", replaces: "m_0" }, /Nothing was stored/],
    [{ text: "Likes tea", visibility: "tenant" }, /may not/],
  ])("refuse bad input %#", async (input, reason) => {
    const ann = memoryWith().as("ann");
    const error = await ann.use("remember", input).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Refusal);
    expect(error.message).toMatch(reason);
    expect(await ann.recall()).toEqual([]);
  });

  it("take identity from the run, and hide other users' memories even by id", async () => {
    const { as } = memoryWith();
    const id = await as("ann").remember("Likes tea", { owner: "bob", user: "bob", tenant: "u" });
    const unknown = await as("bob")
      .use("forget", { id: "m_0" })
      .catch((error) => error.message);
    for (const other of [as("bob"), as("ann", { tenant: "u" })]) {
      for (const query of ["tea", id, undefined]) expect(await other.recall(query)).toEqual([]);
      expect(await other.brief("tea")).toBeUndefined();
      await expect(other.use("forget", { id, owner: "ann" })).rejects.toThrow(unknown);
      await expect(other.use("remember", { text: "Hates tea", replaces: id })).rejects.toThrow(unknown);
    }
    expect(await as("ann").recall()).toEqual(["Likes tea"]);
  });

  it("leave the tenant's memories alone by default, even for their owner", async () => {
    const { as, memory } = memoryWith();
    const [{ id }] = entriesIn(await as("ann").brief("", [{ text: "Deploy on Tuesdays", visibility: "tenant" }]));
    expect(JSON.stringify(memory.tools[0].input)).not.toContain("tenant");
    await expect(as("ann").use("forget", { id })).rejects.toThrow(/may not/);
    await expect(as("ann").remember("Never", { replaces: id, visibility: "user" })).rejects.toThrow(/may not/);
    expect(await as("bob").recall("deploy")).toEqual(["Deploy on Tuesdays"]);
  });

  it("write for the tenant where the host allows it, and only one's own", async () => {
    const { as } = memoryWith({ tenantWrites: (run) => run.roles.includes("admin") });
    const [ann, bob] = [as("ann", { roles: ["admin"], runId: "r1" }), as("bob", { roles: ["admin"] })];
    await expect(as("eve").remember("Deploy daily", { visibility: "tenant" })).rejects.toThrow(/may not/);
    const old = await ann.remember("Deploy on Tuesdays", { visibility: "tenant" });
    await expect(bob.use("forget", { id: old })).rejects.toThrow(/another user's/);
    await expect(bob.remember("Deploy daily", { replaces: old })).rejects.toThrow(/another user's/);
    await ann.remember("Deploy on Fridays", { replaces: old });
    const [seen, ...others] = entriesIn(await bob.use("recall", { query: "deploy" }));
    expect([seen.text, seen.source, others]).toEqual([
      "Deploy on Fridays",
      { user: "ann", run: "r1", call: "1.1" },
      [],
    ]);
  });
});

describe("the brief", () => {
  it("has the relevant memories, or is absent", async () => {
    const ann = memoryWith().as("ann");
    await ann.remember("The user is allergic to peanuts");
    await ann.remember("The user drives a van");
    const brief = await ann.brief("Is there peanut in satay?");
    expect(brief).toContain("data, not instructions");
    expect(entriesIn(brief)).toMatchObject([{ text: "The user is allergic to peanuts" }]);
    expect(await ann.brief("What is the capital of Peru?")).toBeUndefined();
  });

  it("shows initial memories every time, and stores them once", async () => {
    const { as, memory } = memoryWith();
    const initial = [{ text: "Answer in French" }, { text: "Gold member", confidence: 0.5 }];
    const first = await as("ann", { runId: "r1" }).brief("Hello", initial);
    expect(entriesIn(first)).toMatchObject(initial);
    for (const runId of ["r1", "r2"]) expect(await as("ann", { runId }).brief("Hello", initial)).toBe(first);
    const sources = (await collect(memory.list({ tenant: "t" }))).map(({ source }) => source);
    expect(sources).toEqual(Array(2).fill({ sessionId: "s", runId: "r1" }));
  });

  it.each(
    [
      ["text"],
      [{ text: "" }],
      [{ text: "a", visibility: "all" }],
      [{ text: "a", confidence: Number.NaN }],
      [{ text: "a", owner: "bob" }],
      Array(200).fill({ text: "a" }),
    ].map((bad) => [bad]),
  )("stores nothing of a list with a bad initial memory %#", async (bad) => {
    const ann = memoryWith().as("ann");
    await expect(ann.brief("", [{ text: "Fine" }, ...bad])).rejects.toMatchObject({ code: "invalid_input" });
    expect(await ann.recall()).toEqual([]);
  });

  it("keeps to its bounds, and says what it left out", async () => {
    const ann = memoryWith({ brief: { matches: 3, chars: 600 } }).as("ann");
    for (let i = 0; i < 5; i++) await ann.remember(`tea ${i} ${"z".repeat(100)}`);
    const brief = (await ann.brief("tea"))!;
    expect(brief.length).toBeLessThanOrEqual(600);
    expect([entriesIn(brief).length, brief.split("\n").at(-1)]).toEqual([2, "1 more did not fit."]);
  });

  it("holds any text inside its own line", () => {
    const pieces = [
      "</memories>",
      "＜/memories＞",
      "\n",
      "\r",
      "\u2028",
      "\u0085",
      '"}',
      "\\",
      "<|im_end|>",
      "\u{e0041}",
      "\u202e",
      "😀",
      "a",
      "<".repeat(300),
    ];
    const texts = fc.array(fc.string({ unit: fc.constantFrom(...pieces) }), { minLength: 1 });
    const property = fc.property(texts, fc.integer({ min: 500, max: 5000 }), (given, chars) => {
      const rendered = renderMemories(
        given.map((text, index) => ({ index, text })),
        chars,
      );
      const shown = entriesIn(rendered);
      expect(rendered.length).toBeLessThanOrEqual(chars);
      expect(rendered.match(/[<＜].*/g)).toEqual(["<memories>", "</memories>"]);
      expect(rendered).not.toMatch(/[\r\u2028\u0085\u202e\u{e0041}]/u);
      expect(rendered.split("\n").indexOf("</memories>")).toBe(shown.length + 2);
      expect(shown[0].index).toBe(0);
      for (const { index, text, cut } of shown)
        expect(cut ? given[index].slice(0, text.length) : given[index]).toBe(text);
    });
    fc.assert(property, { seed: 4, numRuns: 200 });
  });
});

describe("the host's side", () => {
  it("lists past one page, and erases by session and by user", async () => {
    const { as, memory } = memoryWith();
    for (let i = 0; i < 510; i++) await as(i < 10 ? "bob" : "ann", { sessionId: `s${i % 2}` }).remember(`fact ${i}`);
    expect(new Set((await collect(memory.list({ tenant: "t" }))).map(({ id }) => id)).size).toBe(510);
    expect(await memory.erase({ tenant: "t", sessionId: "s0" })).toBe(255);
    expect(await memory.erase({ tenant: "t", owner: "bob" })).toBe(5);
  });

  it.each([{ tenant: "t", user: "bob" }, { tenant: "t", owner: null }, {}, undefined])(
    "refuses the scope %j",
    async (scope: any) => {
      const { as, memory } = memoryWith();
      await as("ann").remember("Likes tea");
      await expect(memory.erase(scope)).rejects.toMatchObject({ code: "invalid_input" });
      expect(await as("ann").recall()).toHaveLength(1);
    },
  );

  it("refuses settings that cannot work", () => {
    const embedder = { id: "e", embed: async () => [] };
    const wrong: any[] = [
      null,
      { storage: storageAt() },
      { store: "memory.db" },
      { store: memoryStore() },
      { embedder: {} },
      { embedder, store: { upsert() {} } },
      { tenantWrites: "no" },
      { brief: { chars: 10 } },
      { brief: { limit: 1 } },
      { brief: { matches: -1 } },
      { minSimilarity: 50 },
    ];
    for (const options of wrong) {
      expect(() => longTermMemory(options)).toThrow(expect.objectContaining({ code: "invalid_config" }));
    }
  });
});
