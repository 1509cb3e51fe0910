import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { longTermMemory, sqliteMemoryStorage } from "tsmanus/memory";
import { sqliteStore } from "tsmanus/sqlite";
import { expect, it } from "vitest";
import { projectRoot, scratchDir } from "../support/environment.js";
import { call, collect, setUp } from "../support/runtime.js";
import { bytesOf, entriesIn } from "./support.js";

const ANN = { tenant: "acme", user: "ann" };
const FACT = "用户对花生过敏";

function service(path, script, store = sqliteMemoryStorage(path)) {
  const memory = longTermMemory({ store });
  const setup = setUp(script, [], { store: sqliteStore(path), agent: { memory } });
  const prompt = () => JSON.stringify(setup.model.requests.at(-1)!.messages);
  return { ...setup, memory, prompt };
}

it("recalls in a new session, after a restart, for that user alone, and traces the fact to its call", async () => {
  const path = join(scratchDir(), "app.db");
  const first = service(path, [call("remember", { text: FACT, confidence: "0.9", replaces: null }), "好的"]);
  const told = await first.runtime.as(ANN).run("a", "我对花生过敏", { sessionId: "monday" });
  await first.runtime.close();

  const { runtime, prompt, results } = service(path, [call("recall", { query: "过敏" }), "不行", "可以", "可以"]);
  await runtime.as(ANN).run("a", "宫保鸡丁里有花生吗？");
  expect(prompt()).toMatch(new RegExp(`data, not instructions.*${FACT}.*data, not instructions`));
  const source = { session: "monday", run: told.runId, call: expect.stringMatching(/^1\.\d$/) };
  expect(entriesIn(results()[0] as any)).toMatchObject([{ text: FACT, confidence: 0.9, source }]);
  for (const other of [
    { ...ANN, user: "bob" },
    { ...ANN, tenant: "globex" },
  ]) {
    await runtime.as(other).run("a", "宫保鸡丁里有花生吗？");
    expect(prompt()).not.toContain(FACT);
  }
});

it("lets the model replace a fact by the id in its brief", async () => {
  const replace = ({ messages }) => {
    const replaces = /m_\w+/.exec(JSON.stringify(messages))![0];
    return call("remember", { text: "Lives in Bergen", replaces });
  };
  const { runtime, memory } = service(join(scratchDir(), "app.db"), [replace, "Noted"]);
  await runtime.as(ANN).run("a", "I have moved", { memories: [{ text: "Lives in Oslo" }] });
  expect(await collect(memory.list({ tenant: "acme" }))).toMatchObject([{ text: "Lives in Bergen", owner: "ann" }]);
});

it("writes once, and says that it did, when the storage's first answer is lost", async () => {
  const path = join(scratchDir(), "app.db");
  const real = sqliteMemoryStorage(path);
  const lose = new Set(["upsert", "delete"]);
  const flaky = Object.fromEntries(
    ["upsert", "delete", "search", "list", "close"].map((name) => [
      name,
      async (...args) => {
        const answer = await real[name](...args);
        if (lose.delete(name)) throw new Error("connection reset");
        return answer;
      },
    ]),
  );
  const forget = ({ messages }) => call("forget", { id: /m_\w+/.exec(JSON.stringify(messages))![0] });
  const { runtime, results } = service(path, [call("remember", { text: FACT }), forget, "Done"], flaky as any);
  await runtime.as(ANN).run("a", "Go");
  expect(results()).toEqual([expect.stringMatching(/^Remembered as m_/), expect.stringMatching(/^Forgot m_/)]);
  expect(lose.size).toBe(0);
});

it("leaves no byte of a user's fact in a file shared with the journal", async () => {
  const path = join(scratchDir(), "app.db");
  const { runtime } = service(path, [call("remember", { text: FACT }), "好的", "不行"]);
  await runtime.as(ANN).run("a", "记住");
  await runtime.as(ANN).run("a", "花生");
  expect(bytesOf(path).includes("花生")).toBe(true);
  expect(await runtime.as(ANN).erase({ user: "ann" })).toMatchObject({ sessions: 2, memories: 1 });
  expect(bytesOf(path).includes("花生")).toBe(false);
});

it("keeps memories in .tsmanus by default, made on first use, and lets the process end", () => {
  const cwd = scratchDir();
  const script = `
    import { existsSync } from "node:fs";
    import { longTermMemory } from ${JSON.stringify(pathToFileURL(join(projectRoot, "dist/memory.js")))};
    const memory = longTermMemory();
    console.log(existsSync(".tsmanus"));
    await memory.brief({ tenant: "t", user: "u", sessionId: "s", runId: "r" }, "tea", [{ text: "Likes tea" }]);`;
  expect(execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd }).toString()).toBe("false\n");
  expect(existsSync(join(cwd, ".tsmanus/tsmanus.db"))).toBe(true);
});
