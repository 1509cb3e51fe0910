import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sqliteStore } from "tsmanus/sqlite";
import { expect, it } from "vitest";
import { UndoHistory } from "../../src/toolkit/editor/undo-history.js";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { scratchDir } from "../support/environment.js";

const openStore = async (state) => {
  const store = sqliteStore(join(state, "tsmanus.db"));
  await store.getRun("none");
  await store.close?.();
};
const PARTS = {
  "the store": openStore,
  "a workspace": async (state) => {
    const { root } = await openWorkspace(join(state, "workspaces/default/s"));
    writeFileSync(join(root, "salaries.csv"), "1");
  },
  "the editor's history": (state) =>
    new UndoHistory(join(state, "undo"), state).record("a", Buffer.from("1"), Buffer.from("2")),
};

for (const [part, write] of Object.entries(PARTS)) {
  it.each(["new", "open"])(
    `is private and ignored by git when ${part} writes into a folder that is %s`,
    async (was) => {
      const dir = scratchDir();
      const state = join(dir, ".tsmanus");
      execFileSync("git", ["init", "-q"], { cwd: dir });
      if (was === "open") {
        mkdirSync(state);
        chmodSync(state, 0o755);
      }
      await write(state);
      expect(statSync(state).mode & 0o777).toBe(0o700);
      expect(execFileSync("git", ["status", "--porcelain"], { cwd: dir, encoding: "utf8" })).toBe("");
    },
  );
}

it("leaves other folders, and the user's own rules, as they are", async () => {
  const dir = scratchDir();
  chmodSync(dir, 0o755);
  mkdirSync(join(dir, ".tsmanus"));
  writeFileSync(join(dir, ".tsmanus/.gitignore"), "*.db\n");
  await openStore(dir);
  await openStore(join(dir, ".tsmanus"));
  expect(statSync(dir).mode & 0o777).toBe(0o755);
  expect(readFileSync(join(dir, ".tsmanus/.gitignore"), "utf8")).toBe("*.db\n");
});
