import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDir } from "../support/environment.js";
import { put } from "../toolkit/support.js";
import { agentIn, repository } from "./support.js";

const MONOREPO = {
  "AGENTS.md": "Use tabs.",
  "packages/api/AGENTS.md": "Use pytest.",
  "packages/web/AGENTS.md": "Use vite.",
};

test("a package gets the repository's instructions and then its own, once, and again when they change", async () => {
  const repo = repository(MONOREPO);
  put(join(repo.top, "../AGENTS.md"), "Outside.");
  const agent = agentIn(join(repo.top, "packages/api"));
  const first = await agent.briefing();
  expect(first).toMatch(/git_commit.*from \.\.\/\.\.\/AGENTS.md.*Use tabs\..*from AGENTS.md.*Use pytest\./s);
  expect(first).not.toMatch(/vite|Outside/);
  expect(await agent.briefing()).not.toMatch(/Use |git_commit/);
  repo.write("packages/api/AGENTS.md", "Use unittest.");
  expect(await agent.briefing()).toContain("Use unittest.");
});

test("from the top, a package's instructions come if the goal names it, and are otherwise listed", async () => {
  const briefing = await agentIn(repository(MONOREPO).top).briefing("Tidy packages/api.");
  expect(briefing).toMatch(/Use tabs\..*Use pytest\..*follow them: packages\/web\/AGENTS.md/s);
  expect(briefing).not.toContain("vite");
});

test.each([
  ["a BOM and CRLF", Buffer.from("\ufeff请先运行测试，然后再提交代码。\r\nok\r\n")],
  ["UTF-16", Buffer.from("\ufeff请先运行测试，然后再提交代码。\nok", "utf16le")],
  ["GBK", Buffer.from("c7ebcfc8d4cbd0d0b2e2cad4a3acc8bbbaf3d4d9cce1bdbbb4fac2eba1a30a6f6b", "hex")],
])("a file with %s is read, outside a repository too", async (_name, bytes) => {
  const workspace = scratchDir();
  put(join(workspace, "AGENTS.md"), bytes);
  const briefing = await agentIn(workspace).briefing();
  expect(briefing).toContain("otherwise:\n请先运行测试，然后再提交代码。\nok");
  expect(briefing).not.toContain("git_commit");
});

test("a link reaches nothing hidden or outside, a long file is cut, and a session's own folder has none", async () => {
  const repo = repository({ "AGENTS.md": "x".repeat(40_000), "a/.env": "secret", "b/x": "", secret: "secret" });
  symlinkSync(".env", join(repo.top, "a/AGENTS.md"));
  symlinkSync("../secret", join(repo.top, "b/AGENTS.md"));
  for (const name of ["a", "b"]) {
    const briefing = await agentIn(join(repo.top, name)).briefing();
    expect(briefing).toMatch(/\nx{32000}\n\[Cut: the file has 40000 characters.\]\n\nAGENTS.md cannot be read/);
    expect(briefing).not.toContain("secret");
  }
  const own = join(repo.write(".tsmanus/workspaces/default/s/file", ""), "..");
  expect(await agentIn(own).briefing()).not.toMatch(/AGENTS|git/);
});
