import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { lstat, readFile, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { RunInfo } from "../../core/identity.js";
import type { Tool } from "../../core/tool.js";
import { type BashInput, startsNoCode } from "../bash/input.js";
import { Project } from "../git/project.js";
import { Turns } from "../turns.js";
import { foldersBetween } from "../workspace/paths.js";
import { type Location, nameIn, type Workspace, type WorkspaceOf } from "../workspace/workspace.js";
import { ChangeLog } from "./log.js";
import { changesBetween, loadSnapshot, type Snapshot, takeSnapshot } from "./snapshot.js";
import { isSame, MAX_COPY_BYTES, readEntry, type Version, versionIn } from "./versions.js";

/** For the first copy of a large project. */
const ALLOWANCE_MS = 300_000;

/** A time in which some code of the session runs. All that changes in it counts as the agent's work. */
interface Period {
  snapshot: Snapshot;
  runId: string;
  calls: number;
  readonly watchdog: ChildProcess;
}

/** By the log's folder. */
const periods = new Map<string, Period>();
const turns = new Turns();

/** Copying costs time and space, so changes are recorded only for a commit, or where the run's context asks for it. */
async function logFor(run: RunInfo, workspace: Workspace, undoDir: string): Promise<ChangeLog | undefined> {
  const isWanted = run.context?.undoable === true || (await Project.of(workspace).catch(unrecorded)) !== undefined;
  return isWanted ? new ChangeLog(workspace, undoDir, run) : undefined;
}

/** For a tool that runs code, and so may change any file. */
export function recordingChanges(tool: Tool, workspaceOf: WorkspaceOf, undoDir: string): Tool {
  const { timeoutMs } = tool;
  return {
    ...tool,
    timeoutMs: (input) => (typeof timeoutMs === "function" ? timeoutMs(input) : (timeoutMs ?? 0)) + ALLOWANCE_MS,
    async execute(input, ctx): Promise<unknown> {
      if (startsNoCode(input as BashInput)) return tool.execute(input, ctx);
      const log = await logFor(ctx, await workspaceOf(ctx), undoDir);
      const call = async (): Promise<unknown> => tool.execute(input, ctx);
      return log ? inPeriod(log, (ctx.root ?? ctx).runId, call) : call();
    },
  };
}

interface KnownChange {
  readonly workspace: Workspace;
  readonly undoDir: string;
  readonly file: Location;
  readonly isIncidental?: boolean;
}

/** For a change of one known file. What else changes meanwhile is not the agent's work. */
export async function recordingEdit<Result>(
  run: RunInfo,
  { workspace, undoDir, file, isIncidental }: KnownChange,
  edit: () => Promise<Result>,
): Promise<Result> {
  const log = await logFor(run, workspace, undoDir);
  if (!log) return edit();
  const { runId } = run.root ?? run;
  const result = await (periods.has(log.folder) ? inPeriod(log, runId, edit) : alone(log, runId, file, edit));
  if (isIncidental) await log.append({ type: "incidental", name: file.name }).catch(unrecorded);
  return result;
}

async function alone<Result>(
  log: ChangeLog,
  runId: string,
  file: Location,
  edit: () => Promise<Result>,
): Promise<Result> {
  const { workspace } = log;
  const look = async (): Promise<Version | undefined> => {
    await log.prepare();
    const entry = await readEntry(file.path, MAX_COPY_BYTES);
    const version = entry && versionIn(entry);
    if (version && entry.bytes) await log.copies.keep(version, entry.bytes);
    return version;
  };
  const missing = foldersBetween(workspace.root, file.path).filter((folder) => !existsSync(folder));
  const start = await settle(log)
    .then(look)
    .then((before) => ({ before }), unrecorded);
  const result = await edit();
  await look()
    .then(async (after) => {
      if (!start || isSame(start.before, after)) return;
      const edits = [{ name: file.name, before: start.before, after }];
      await log.append({ type: "changed", runId, edits, madeFolders: missing.map((path) => nameIn(workspace, path)) });
    })
    .catch(unrecorded);
  return result;
}

/** Brings the log up to date: after a crash, or a cancel whose call is still ending. */
export function settle(log: ChangeLog): Promise<void> {
  return turns.take(log.folder, () => {
    const period = periods.get(log.folder);
    return period ? record(log, period) : recover(log);
  });
}

/** A call does not fail for want of a record. Its changes then count as the user's, and are left alone. */
function unrecorded(): undefined {
  return undefined;
}

async function inPeriod<Result>(log: ChangeLog, runId: string, call: () => Promise<Result>): Promise<Result> {
  const period = await turns.take(log.folder, () => enter(log, runId)).catch(unrecorded);
  try {
    return await call();
  } finally {
    if (period) await turns.take(log.folder, () => leave(log, period)).catch(unrecorded);
  }
}

async function enter(log: ChangeLog, runId: string): Promise<Period> {
  let period = periods.get(log.folder);
  if (!period) {
    await log.prepare();
    await recover(log);
    const snapshot = await takeSnapshot(log, await loadSnapshot(log));
    await writeFile(markOf(log), runId);
    period = { snapshot, runId, calls: 0, watchdog: touchAtDeath(markOf(log)) };
    periods.set(log.folder, period);
  } else if (period.runId !== runId) {
    await record(log, period);
    period.runId = runId;
  }
  period.calls++;
  return period;
}

async function leave(log: ChangeLog, period: Period): Promise<void> {
  try {
    await record(log, period);
  } finally {
    if (--period.calls === 0) {
      periods.delete(log.folder);
      period.watchdog.kill("SIGKILL");
      await rm(markOf(log), { force: true });
    }
  }
}

async function record(log: ChangeLog, period: Period): Promise<void> {
  const snapshot = await takeSnapshot(log, period.snapshot);
  const { edits, madeFolders } = changesBetween(period.snapshot, snapshot);
  period.snapshot = snapshot;
  if (edits.length + madeFolders.length > 0)
    await log.append({ type: "changed", runId: period.runId, edits, madeFolders });
}

/** Exists during a period, and holds its run's id. */
function markOf({ folder }: ChangeLog): string {
  return join(folder, "running");
}

/** A shell's input closes however this process dies. The mark's time then says when the code stopped. */
function touchAtDeath(mark: string): ChildProcess {
  return spawn("/bin/sh", ["-c", 'read _; touch -c "$0"', mark], {
    cwd: "/",
    env: { PATH: "/usr/bin:/bin" },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  }).on("error", () => undefined);
}

/** Records what the code of a process that died had changed, and nothing that was changed after it. */
async function recover(log: ChangeLog): Promise<void> {
  const mark = await stat(markOf(log)).catch(() => undefined);
  if (!mark) return;
  const runId = await readFile(markOf(log), "utf8");
  const before = await loadSnapshot(log);
  const found = changesBetween(before, await takeSnapshot(log, before));
  // The time of a file that is gone is that of its folder.
  const timeOf = (path: string): Promise<number> =>
    lstat(path).then(
      ({ ctimeMs }) => ctimeMs,
      () => timeOf(dirname(path)),
    );
  const wasInTime = async (name: string): Promise<boolean> =>
    (await timeOf(join(log.workspace.root, name))) <= mark.mtimeMs;
  const edits = [];
  const madeFolders = [];
  for (const edit of found.edits) if (await wasInTime(edit.name)) edits.push(edit);
  for (const name of found.madeFolders) if (await wasInTime(name)) madeFolders.push(name);
  if (edits.length > 0 && before.folders.length > 0) await log.append({ type: "changed", runId, edits, madeFolders });
  await rm(markOf(log), { force: true });
}
