import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { generalAgent } from "tsmanus/manus";
import { longTermMemory, sqliteMemoryStorage } from "tsmanus/memory";
import { sqliteStore } from "tsmanus/sqlite";
import { memoryStore } from "tsmanus/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { scratchDir } from "../support/environment.js";
import { call, collect, setUp, tool } from "../support/runtime.js";

const ann = { tenant: "acme", user: "ann" };
const bo = { tenant: "acme", user: "bo" };
const admin = { tenant: "acme", user: "root", roles: ["admin"] };
const elsewhere = { tenant: "other", user: "ann" };
const DAY = 86_400_000;

/** Sessions s1 and s2 of Ann's, s3 of Bo's, and s1 in another tenant. Each leaves one memory. */
async function populated() {
  const dir = scratchDir();
  const path = join(dir, "store.db");
  const memory = longTermMemory({ store: sqliteMemoryStorage(path) });
  const pay = vi.fn(({ order }) => `receipt for ${order}`);
  const tools = [
    tool("pay", pay, { effect: "external", businessKey: ({ order }) => order }),
    tool("ask", (_, ctx) => ctx.ask("?")),
  ];
  const script = ({ messages }) => {
    const order = messages.findLast((message) => message.role === "user" && !message.fromRuntime).content;
    return messages.at(-1).role === "tool" ? messages.at(-1).content : call(order === "ask" ? "ask" : "pay", { order });
  };
  const setup = setUp(script, tools, { store: sqliteStore(path), agent: { memory } });
  for (const [who, sessionId, word] of [
    [ann, "s1", "aardvark"],
    [ann, "s2", "bumblebee"],
    [bo, "s3", "cormorant"],
    [elsewhere, "s1", "dragonfly"],
  ] as const) {
    await setup.runtime
      .as(who)
      .run("a", word, { sessionId, idempotencyKey: sessionId, memories: [{ text: `Likes the ${word}` }] });
  }
  const bytes = () =>
    readdirSync(dir)
      .map((name) => readFileSync(join(dir, name), "latin1"))
      .join("");
  const left = () =>
    ["aardvark", "bumblebee", "cormorant", "dragonfly"]
      .flatMap((word) => (bytes().includes(word) ? word[0] : []))
      .join("");
  return { ...setup, pay, left, bytes };
}

describe("erasing", () => {
  it.each([
    [ann, { sessionId: "s1" }, 1, "bcd"],
    [ann, { user: "ann" }, 2, "cd"],
    [admin, { user: "bo" }, 1, "abd"],
    [admin, { tenant: "acme" }, 3, "d"],
    [undefined, { tenant: "other" }, 1, "abc"],
    [bo, { sessionId: "s1" }, 0, "abcd"],
  ])("by %j of %j leaves no byte of it in the file", async (who, scope, count, rest) => {
    const { runtime, left } = await populated();
    expect(await (who ? runtime.as(who) : runtime).erase(scope)).toEqual({
      sessions: count,
      memories: count,
      missingAgents: [],
    });
    expect(left()).toBe(rest);
  });

  it("leaves no byte of sessions that were written side by side with others", async () => {
    const { runtime, bytes } = await populated();
    const inputOf = (user, index) => `${user}-secret ${index} `.repeat(1 + ((index * 7) % 90));
    for (let round = 0; round < 3; round++) {
      const indexes = Array.from({ length: 60 }, (_, index) => index);
      await Promise.all(
        indexes.flatMap((index) =>
          [ann, bo].map((who) =>
            runtime.as(who).run("a", inputOf(who.user, index + round * 60), { sessionId: `${who.user}${index}` }),
          ),
        ),
      );
    }
    await runtime.as(ann).erase({ user: "ann" });
    expect([bytes().includes("ann-secret"), bytes().includes("bo-secret")]).toEqual([false, true]);
  });

  it.each([
    [bo, { user: "ann" }, "forbidden"],
    [ann, { tenant: "acme" }, "forbidden"],
    [admin, { tenant: "other" }, "forbidden"],
    [admin, {}, "invalid_input"],
    [admin, { tenant: "acme", user: undefined }, "invalid_input"],
    [ann, { user: "ann" }, "session_busy"],
  ])("by %j of %j is refused whole", async (who, scope, code) => {
    const { runtime, left } = await populated();
    await runtime.as(ann).run("a", "ask", { sessionId: "s2" });
    await expect(runtime.as(who).erase(scope as any)).rejects.toMatchObject({ code });
    expect([left(), (await runtime.as(admin).runs()).length]).toEqual(["abcd", 4]);
  });

  it("keeps a business key taken, and frees the session's id and idempotency key", async () => {
    const { runtime, pay } = await populated();
    await runtime.as(ann).erase({ user: "ann" });
    const again = await runtime.as(ann).run("a", "aardvark", { sessionId: "s1", idempotencyKey: "s1" });
    expect(again.text).toMatch(/carried out earlier/);
    expect(pay).toHaveBeenCalledTimes(4);
  });

  it.each([
    ["its own workspace", undefined, false],
    ["no folder that the user named", "mine", true],
  ])("a session of the general agent removes %s", async (_, workspace, stays) => {
    const [dir, before] = [scratchDir(), process.cwd()];
    process.chdir(dir);
    onTestFinished(() => process.chdir(before));
    const write = (text) => call("str_replace_editor", { command: "create", path: "a.txt", file_text: text });
    const { another, model } = setUp([write("old secret"), write("new secret"), "done"]);
    const runtime = another({ agents: [generalAgent({ model, workspace })] });
    await runtime.run("manus", "go", { sessionId: "s" });
    const files = () =>
      readdirSync(dir, { recursive: true, withFileTypes: true }).filter(
        (entry) => entry.isFile() && entry.name !== ".gitignore",
      );
    expect(files()).toHaveLength(3);
    await runtime.erase({ sessionId: "s" });
    expect([files().length, existsSync("mine/a.txt")]).toEqual([stays ? 3 : 0, stays]);
  });
});

it("pruning erases idle, finished sessions, and memories only when asked to", async () => {
  const { runtime, left } = await populated();
  await runtime.as(bo).run("a", "ask", { sessionId: "s3" });
  vi.setSystemTime(Date.now() + 10 * DAY);
  onTestFinished(() => void vi.useRealTimers());
  await runtime.as(ann).run("a", "again", { sessionId: "s2" });
  expect(await runtime.prune({ olderThanMs: 5 * DAY })).toMatchObject({ sessions: 2, memories: 0 });
  expect(await runtime.prune({ olderThanMs: 5 * DAY, memoriesOlderThanMs: 11 * DAY })).toMatchObject({
    sessions: 0,
    memories: 0,
  });
  expect(await runtime.prune({ olderThanMs: 5 * DAY, memoriesOlderThanMs: 9 * DAY })).toMatchObject({
    sessions: 0,
    memories: 4,
  });
  expect(left()).not.toMatch(/d/);
  await expect(runtime.prune({} as any)).rejects.toThrow(/olderThanMs/);
});

it("an export has a user's journals and memories as JSON Lines, and nobody else's", async () => {
  const { runtime } = await populated();
  const text = (await collect(runtime.as(ann).export({ user: "ann" }))).join("");
  const rows = text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(rows.filter((row) => row.type === "run.started").map((row) => [row.sessionId, row.input])).toEqual([
    ["s1", "aardvark"],
    ["s2", "bumblebee"],
  ]);
  expect(rows.filter((row) => row.kind === "memory")).toHaveLength(2);
  expect(text).not.toMatch(/cormorant|dragonfly/);
});

it.each([
  ["a prune", (runtime) => runtime.prune({ olderThanMs: 0 })],
  ["a search", (runtime) => runtime.runs({ search: "absent" })],
])("%s of a store that answers at once lets other work go on", async (_, work) => {
  const store = memoryStore();
  const { runtime } = setUp(() => "Done.", [], { store });
  for (let count = 0; count < 30; count++) await runtime.run("a", "Go");
  // Each look at the clock finds that much time has passed.
  let now = performance.now();
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 20));
  let turns = 0;
  let next = setImmediate(function count() {
    turns++;
    next = setImmediate(count);
  });
  await work(runtime).finally(() => clock.mockRestore());
  clearImmediate(next);
  expect(turns).toBeGreaterThanOrEqual(30);
});
