import { TSManusError } from "tsmanus";
import { expect, it, vi } from "vitest";
import { skipAhead } from "../support/clock.js";
import { deferred, never } from "../support/runtime.js";
import { entriesIn, memoryWith, storageAt } from "./support.js";

const TOPICS = [/dog|pet/i, /tea|drink/i, /Oslo|home/i, /Peru/];

/** A scripted embedder with a dimension for each topic. `bias` raises the cosine of unrelated texts. */
function topical({ id = "topics", bias = 0, before = (_texts): unknown => undefined } = {}) {
  const seen: string[] = [];
  async function embed(texts) {
    await before(texts);
    seen.push(...texts);
    return texts.map((text) => {
      const topics = TOPICS.map((topic) => Number(topic.test(text)));
      return [...topics, Number(!topics.includes(1)), bias];
    });
  }
  return { id, embed, seen, close: vi.fn() };
}

it.each([0, 3])("recalls by meaning and not at random, whatever the model's scale (bias %d)", async (bias) => {
  const ann = memoryWith({ embedder: topical({ bias }) }).as("ann");
  for (const text of ["Has a dog", "Likes tea", "Badge 7731"]) await ann.remember(text);
  expect(await ann.recall("my pet")).toEqual(["Has a dog"]);
  expect(await ann.recall("the capital of Peru")).toEqual([]);
  expect(await ann.recall("7731")).toEqual(["Badge 7731"]);
});

it("takes a fixed floor where one is set", async () => {
  const ann = memoryWith({ embedder: topical({ bias: 3 }), minSimilarity: 0.5 }).as("ann");
  await ann.remember("Has a dog");
  expect(await ann.recall("the capital of Peru")).toEqual(["Has a dog"]);
});

it("puts first what both searches found", async () => {
  const ann = memoryWith({ embedder: topical() }).as("ann");
  for (const text of ["Has a dog", "Insurance", "Dog insurance, tea included"]) await ann.remember(text);
  const found = await ann.recall("pet insurance");
  expect([found[0], found.length]).toEqual(["Dog insurance, tea included", 3]);
});

it("sends the embedder nothing for a user without memories, and a memory only once", async () => {
  const embedder = topical();
  const { as } = memoryWith({ embedder });
  await as("bob").brief("my pet");
  expect(embedder.seen).toEqual([]);
  for (let i = 0; i < 3; i++) await as("ann").brief("my pet", [{ text: "Has a dog" }]);
  expect(embedder.seen.filter((text) => text === "Has a dog")).toHaveLength(1);
  expect(await as("bob").brief("my pet", [{ text: "Likes tea" }])).not.toContain("dog");
});

it("goes by text while the embedder is down, leaves it alone for a while, then catches up", async () => {
  const before = vi.fn().mockRejectedValue(new TSManusError("model_error", "down", { retryable: true }));
  const onError = vi.fn(() => {
    throw new Error("a listener's fault");
  });
  const ann = memoryWith({ embedder: topical({ before }), onError }).as("ann");
  await ann.remember("Has a dog");
  expect(await ann.recall("dog")).toEqual(["Has a dog"]);
  before.mockClear();
  expect(await ann.recall("my pet")).toEqual([]);
  expect(before).not.toHaveBeenCalled();
  expect(onError).toHaveBeenCalledWith(expect.objectContaining({ message: "down" }));
  before.mockResolvedValue(undefined);
  skipAhead(31_000);
  expect(await ann.recall("my pet")).toEqual(["Has a dog"]);
});

it.each([
  ["never answers", never, /did not answer/],
  ["returns too few vectors", async () => [], /did not return/],
  ["returns NaN", async (texts) => texts.map(() => [Number.NaN]), /did not return/],
])("goes by text when the embedder %s", async (_what, embed, message) => {
  const errors: any[] = [];
  const options = { embedder: { id: "e", embed }, embedTimeoutMs: 200, onError: (error) => errors.push(error) };
  const brief = await memoryWith(options)
    .as("ann")
    .brief("", [{ text: "Likes tea" }]);
  const ann = memoryWith(options).as("ann");
  await ann.remember("Has a dog");
  expect([entriesIn(brief).length, await ann.recall("dog")]).toEqual([1, ["Has a dog"]]);
  expect(errors.at(-1).message).toMatch(message);
});

it("stops waiting when the run is cancelled, without blaming the embedder", async () => {
  const stop = new AbortController();
  const onError = vi.fn();
  const before = (texts) => texts[0] === "my pet" && (stop.abort(new Error("cancelled")) ?? never());
  const { as } = memoryWith({ embedder: topical({ before }), onError });
  await as("ann").remember("Has a dog");
  await expect(as("ann", { signal: stop.signal }).brief("my pet")).rejects.toThrow("cancelled");
  expect(await as("ann").recall("a pet")).toEqual(["Has a dog"]);
  expect(onError).not.toHaveBeenCalled();
});

it("embeds what was stored with no embedder, and again for another model", async () => {
  const { as, path } = memoryWith();
  await as("ann").remember("Has a dog");
  for (let i = 0; i < 300; i++) await as("ann").remember(`Fact ${i}`);
  for (const id of ["first", "second"]) {
    const embedder = topical({ id });
    const later = memoryWith({ embedder }, path);
    await later.as("ann").recall("anything");
    const { vectors } = storageAt(path);
    await expect
      .poll(() => vectors!.missing({ tenant: "t", user: "ann" }, `${id}/6`, 1), { timeout: 30_000 })
      .toEqual([]);
    expect(await later.as("ann").recall("my pet")).toEqual(["Has a dog"]);
    expect(embedder.seen).toContain("Has a dog");
  }
});

it("passes over one text that the provider refuses, but not over all when the key is refused", async () => {
  let refused = /^(?!my pet)/;
  let requests = 0;
  const before = vi.fn((texts) => {
    if (requests++ > 1 && texts.some((text) => refused.test(text))) throw new TSManusError("model_error", "refused");
  });
  const { as, path } = memoryWith();
  for (const text of ["Forbidden words", "Has a dog"]) await as("ann").remember(text);
  const ann = memoryWith({ embedder: topical({ before }) }, path).as("ann");
  expect(await ann.recall("my pet")).toEqual([]);
  refused = /Forbidden/;
  expect(await ann.recall("my pet")).toEqual(["Has a dog"]);
  before.mockClear();
  expect(await ann.recall("words")).toEqual(["Forbidden words"]);
  expect(before.mock.calls).toEqual([[["words"]]]);
});

it("does not bring back a memory erased while it was being embedded", async () => {
  const [asked, answer] = [deferred(), deferred()];
  const before = (texts) => texts[0] === "Has a dog" && (asked.resolve() ?? answer.promise);
  const { as, memory } = memoryWith({ embedder: topical({ before }) });
  await as("ann").remember("Has a dog");
  await asked.promise;
  await memory.erase({ tenant: "t" });
  await as("ann").remember("Likes tea");
  answer.resolve();
  expect([await as("ann").recall("my pet"), await as("ann").recall()]).toEqual([[], ["Likes tea"]]);
});

it("closes with work under way, and can be used again", async () => {
  const asked = deferred();
  let stuck = true;
  const embedder = topical({ before: (texts) => stuck && texts[0] === "Has a dog" && (asked.resolve() ?? never()) });
  const { as, memory } = memoryWith({ embedder });
  await as("ann").remember("Has a dog");
  await asked.promise;
  await memory.close();
  expect(embedder.close).toHaveBeenCalledOnce();
  stuck = false;
  expect(await as("ann").recall("my pet")).toEqual(["Has a dog"]);
});
