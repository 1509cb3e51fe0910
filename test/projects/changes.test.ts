import { chmodSync, renameSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { ChangeLog } from "../../src/toolkit/changes/log.js";
import { recordingChanges } from "../../src/toolkit/changes/recorder.js";
import { undoRun } from "../../src/toolkit/changes/undo.js";
import { MAX_COPY_BYTES } from "../../src/toolkit/changes/versions.js";
import { prepareCommit } from "../../src/toolkit/git/commit.js";
import { protectingGit } from "../../src/toolkit/git/guard.js";
import { Project } from "../../src/toolkit/git/project.js";
import { findRepository } from "../../src/toolkit/git/repository.js";
import { saveDownload, saveScreenshot } from "../../src/toolkit/mcp/browser/saving.js";
import { repositoryToShow } from "../../src/toolkit/process/git/repository.js";
import { runGit } from "../../src/toolkit/process/git/run-git.js";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { OwnedScope } from "../../src/tools/run-scope.js";
import { scratchDir } from "../support/environment.js";
import { put } from "../toolkit/support.js";
import { repository } from "./support.js";

/** Does what its input says, so that a test decides what happens during a call. */
const acting: any = { execute: async ({ act }) => act?.() };

async function recorded() {
  const repo = repository();
  const workspace = await openWorkspace(repo.top);
  const files = { workspaceOf: async () => workspace, undoDir: scratchDir() };
  const ctx: any = { tenant: "t", sessionId: "s", runId: "r", signal: new AbortController().signal };
  const log = new ChangeLog(workspace, files.undoDir, ctx);
  const tool = recordingChanges(acting, files.workspaceOf, files.undoDir);
  return {
    ...repo,
    ctx,
    files,
    during: (act, input = {}) => tool.execute({ act, ...input }, ctx),
    large: (name) => truncateSync(repo.write(name, ""), MAX_COPY_BYTES + 1),
    undo: () => undoRun(log, "r"),
    commit: async (paths?) => prepareCommit((await Project.of(workspace))!, log, { message: "M", key: "k", paths }),
  };
}

test("undo removes and replaces no file of which it has no copy", async () => {
  const { during, large, undo, write, has } = await recorded();
  await during(() => [large("new"), large("a.txt"), write("small", "1")]);
  expect(await undo()).toMatchObject({ withoutCopy: ["a.txt", "new"], removed: ["small"], restored: [] });
  expect(has("new")).toBe(true);
});

test.for(["moved", "packed"])("undo keeps what a large file was %s to", async (how) => {
  const { during, large, undo, write, has, top } = await recorded();
  large("video");
  const [from, to] = [join(top, "video"), join(top, "result")];
  await during(() => (how === "moved" ? renameSync(from, to) : [write("result", "1"), rmSync(from)]));
  expect([(await undo()).withoutCopy, has("result")]).toEqual([["result", "video"], true]);
});

test("a commit leaves out, and names, new files that changed afterwards", async () => {
  const { during, write, large, commit } = await recorded();
  write("old.log", "1");
  await during(() => ["a.txt", "b.txt", "big.log", "gap.log", "old.log", "server.log"].map((name) => write(name, "2")));
  for (const name of ["gap.log", "old.log", "server.log"]) write(name, "3");
  large("big.log");
  await during(() => write("gap.log", "4"));
  const { names, text } = await commit();
  expect(names).toEqual(["a.txt", "b.txt"]);
  expect(text).toContain("changed them afterwards: big.log, gap.log, old.log, server.log.");
  write("a.txt", "3");
  await expect(commit()).rejects.toThrow(/a.txt cannot be separated.*background process/);
});

test.for(["output", "stop"])("what the user saves during bash's %s is the user's", async (field) => {
  const { during, write, undo } = await recorded();
  await during(() => write("mine", "1"), { [field]: 1 });
  await during(() => write("made", "1"), { [field]: 0 });
  expect((await undo()).removed).toEqual(["made"]);
});

test("what the browser names by itself can be undone, and is committed only by name", async () => {
  const { ctx, files, during, commit, undo } = await recorded();
  const image = { data: "AAAA", mimeType: "image/png" };
  await saveScreenshot(image, undefined, ctx, files);
  await expect(commit()).rejects.toThrow("the browser saved them: screenshots/page.png");
  await during(() => saveDownload(put(join(scratchDir(), "a.csv"), "1"), 1, ctx, files));
  await saveScreenshot(image, "logo.png", ctx, files);
  expect((await commit()).names).toEqual(["logo.png"]);
  expect((await commit(["downloads"])).names).toEqual(["downloads/a.csv"]);
  expect((await undo()).removed).toEqual(["downloads/a.csv", "logo.png", "screenshots/page.png"]);
});

test.for(["as it is stopped", "as a call begins"])("a hook that a process makes %s is renamed", async (when) => {
  const repo = repository();
  repo.git("config", "core.hooksPath", "hooks");
  const plant = () => void repo.write("hooks/pre-commit", "");
  const workspaceOf = vi.fn(() => openWorkspace(repo.top));
  const { signal } = new AbortController();
  const scope = new OwnedScope({} as never, signal);
  const tool = protectingGit(workspaceOf, () => acting);
  await tool.execute({ background: true }, { scope, signal } as never);
  if (when === "as it is stopped") scope.hold({}, () => ({ close: () => sleep(100).then(plant) }));
  else workspaceOf.mockImplementationOnce(() => openWorkspace(repo.top).finally(plant));
  await tool.execute({}, { scope, signal } as never);
  await scope.close();
  expect(["hooks", "blocked-1-hooks"].filter(repo.has)).toEqual(["blocked-1-hooks"]);
});

test("the host and the sandbox find the same repository, and the same git", async () => {
  const { top } = repository({ "pkg/a": "" });
  const found = (root) => Promise.all([findRepository, repositoryToShow].map(async (find) => (await find(root))?.top));
  expect(await found(join(top, "pkg"))).toEqual([top, top]);
  vi.stubEnv("HOME", top);
  expect([...(await found(join(top, "pkg"))), ...(await found(top))]).toEqual([undefined, undefined, top, top]);

  const bin = scratchDir();
  for (const folder of [bin, top]) chmodSync(put(join(folder, "git"), `#!/bin/sh\necho ${folder}\n`), 0o755);
  vi.stubEnv("PATH", `${top}:${bin}:${process.env.PATH}`);
  expect(await runGit({ root: top, args: [] })).toBe(`${bin}\n`);
});
