import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { scratchDir } from "../support/environment.js";

it.each([
  ["alone", ["a starts", "write", "a ends"], /report.md \(written by task a\)/],
  ["after another", ["b starts", "b ends", "a starts", "write", "a ends"], /written by task a/],
  ["within another", ["b starts", "a starts", "write", "a ends", "b ends"], /^$/],
  ["around another", ["a starts", "b starts", "write", "b ends", "a ends"], /^$/],
])("a program on one worker is a file's author only if none on another overlapped it: %s", async (_, steps, remark) => {
  const [workspace, undoDir] = [await openWorkspace(scratchDir()), scratchDir()];
  const write = (text) => writeFileSync(join(workspace.root, "report.md"), text);
  /** With modules of its own, as on another worker. */
  async function start(taskId) {
    vi.resetModules();
    const { Authorship } = await import("../../src/toolkit/editor/authorship.js");
    return Authorship.of({ root: { runId: "r" }, taskId } as any, workspace, undoDir)!.watchProgram();
  }
  const ends = {};
  for (const [task, step] of steps.map((each) => each.split(" "))) {
    if (step === "starts") ends[task] = await start(task);
    else if (step === "ends") await ends[task]();
    else write("first");
  }
  const ended = await start("c");
  write("the second");
  expect((await ended()) ?? "").toMatch(remark);
});
