import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { longTermMemory, sqliteMemoryStorage } from "tsmanus/memory";
import { expect, onTestFinished } from "vitest";
import { scratchDir } from "../support/environment.js";

export const { signal } = new AbortController();

export class Refusal extends Error {}

export function storageAt(path = join(scratchDir(), "memory.db")) {
  const storage = sqliteMemoryStorage(path);
  onTestFinished(() => storage.close());
  return storage;
}

/** A memory on a real file, and `as(user)`, which calls its tools and its brief with no runtime around them. */
export function memoryWith(options: any = {}, path = join(scratchDir(), "memory.db")) {
  const memory = longTermMemory({ store: sqliteMemoryStorage(path), ...options });
  onTestFinished(() => memory.close());

  function as(user, rest: any = {}) {
    const run = () => ({ tenant: "t", user, sessionId: "s", runId: crypto.randomUUID(), roles: [], ...rest });
    const use = (name, input, idempotencyKey = crypto.randomUUID()): Promise<string> => {
      const refuse = (reason) => {
        throw new Refusal(reason);
      };
      const ctx: any = { callId: "1.1", signal, ...run(), idempotencyKey, refuse };
      return memory.tools.find((tool) => tool.name === name)!.execute(input as never, ctx) as any;
    };
    return {
      use,
      remember: async (text, more = {}) => /m_\w+/.exec(await use("remember", { text, ...more }))![0],
      recall: async (query?) => entriesIn(await use("recall", { query })).map(({ text }) => text),
      brief: (input, initial: any = []) => memory.brief(run(), input, initial, rest.signal ?? signal),
    };
  }
  return { memory, as, path };
}

export function entriesIn(rendered: string | undefined): any[] {
  return (rendered ?? "").split("\n").flatMap((line) => (line.startsWith("{") ? [JSON.parse(line)] : []));
}

/** All that is on disk for a database. */
export function bytesOf(path) {
  const files = ["", "-wal", "-shm", "-journal"].map((suffix) => path + suffix).filter((file) => existsSync(file));
  return Buffer.concat(files.map((file) => readFileSync(file)));
}

export function seeded(seed) {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

/** Each storage's fixture holds the same three memories. This erases them. */
export async function expectFormat1(store) {
  const { as, memory } = memoryWith({ store });
  expect(await as("ann").recall("peanut allergies")).toEqual(["The user is allergic to peanuts."]);
  expect(await as("ann").recall("杭州")).toEqual(["用户住在杭州。"]);
  expect(await as("bob").recall()).toEqual(["Deploys happen on Tuesdays."]);
  expect(await as("ann").use("remember", { text: "用户住在杭州" })).toMatch(/^Already/);
  const nearest = await store.vectors!.search({ tenant: "t", user: "ann" }, "fixture/3", [0, 1, 0], 1);
  expect(nearest).toMatchObject([{ memory: { text: "用户住在杭州。" }, score: expect.closeTo(1) }]);
  expect(await memory.erase({ tenant: "t" })).toBe(3);
}
