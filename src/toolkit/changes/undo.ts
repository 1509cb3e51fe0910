import { lstat, mkdir, rm, rmdir, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { inFolder, makeFolders, removeFile, writeAtomically } from "../workspace/disk.js";
import { followLinks } from "../workspace/paths.js";
import type { ChangeLog, Edit, Undone } from "./log.js";
import { settle } from "./recorder.js";
import { hasCopy, isLink, isSame, MAX_COPY_BYTES, readEntry, type Version, versionIn } from "./versions.js";

/** Where the last undo has put the files that it replaced or removed. */
export function replacedFolder({ copies }: ChangeLog): string {
  return join(dirname(copies.folder), "undone");
}

/** The runs that have changed something and have not been undone. */
export async function undoableRuns(log: ChangeLog): Promise<Set<string>> {
  await settle(log);
  const runs = new Set<string>();
  for (const entry of await log.standing()) {
    if (entry.type === "changed") runs.add(entry.runId);
    else if (entry.type === "undone") runs.delete(entry.runId);
  }
  return runs;
}

/** Takes back a run's changes, except in the files that someone else has changed since. It may be repeated after a crash. */
export async function undoRun(log: ChangeLog, runId: string): Promise<Undone> {
  const { root } = log.workspace;
  const entries = (await log.standing()).flatMap((each) =>
    each.type === "changed" && each.runId === runId ? each : [],
  );
  const whole = new Map<string, Edit>();
  const changedSince = new Set<string>();
  for (const edit of entries.flatMap(({ edits }) => edits)) {
    const earlier = whole.get(edit.name);
    if (earlier && !isSame(earlier.after, edit.before)) changedSince.add(edit.name);
    whole.set(edit.name, { ...(earlier ?? edit), after: edit.after });
  }
  const due = [...whole.values()].filter(
    ({ name, before, after }) => !changedSince.has(name) && !isSame(before, after),
  );
  const done = { restored: [] as string[], removed: [] as string[], withoutCopy: [] as string[] };
  await rm(replacedFolder(log), { recursive: true, force: true });
  async function takeBack(edits: readonly Edit[]): Promise<void> {
    for (const edit of edits) {
      const outcome = await undoEdit(log, edit);
      if (outcome === "changedSince") changedSince.add(edit.name);
      else done[outcome].push(edit.name);
    }
  }
  // What the run made goes first, since it may stand where an old file or folder belongs.
  const made = due.filter(({ before }) => !before);
  // A deleted file that cannot be put back may live on in any new one: moved, packed or converted.
  if (due.some(({ before, after }) => before && !after && !hasCopy(before)))
    done.withoutCopy = made.map(({ name }) => name);
  else await takeBack(made);
  for (const name of entries.flatMap(({ madeFolders }) => madeFolders).sort((a, b) => b.length - a.length)) {
    const path = join(root, name);
    await inFolder(dirname(path), (parent) => rmdir(join(parent, basename(path)))).catch(() => undefined);
  }
  await takeBack(due.filter(({ before }) => before));
  const undone: Undone = {
    type: "undone",
    runId,
    restored: done.restored.sort(),
    removed: done.removed.sort(),
    withoutCopy: done.withoutCopy.sort(),
    changedSince: [...changedSince].sort(),
  };
  await log.append(undone);
  return undone;
}

async function undoEdit(
  log: ChangeLog,
  { name, before, after }: Edit,
): Promise<"restored" | "removed" | "withoutCopy" | "changedSince"> {
  const path = join(log.workspace.root, name);
  if ((await followLinks(dirname(path))).links.length > 0) return "changedSince";
  const found = await readEntry(path, after && !hasCopy(after) ? -1 : MAX_COPY_BYTES);
  const now = found && versionIn(found);
  if (isSame(now, before)) return before ? "restored" : "removed";
  // A folder, or a file in the place of a folder on the way.
  const isInTheWay = !found && (await lstat(path).then(Boolean, (error) => error.code !== "ENOENT"));
  if (!isSame(now, after) || isInTheWay) return "changedSince";
  const bytes = before && (await log.copies.read(before));
  if ((before && !bytes) || (found && !found.bytes)) return "withoutCopy";
  if (found?.bytes) {
    const copy = join(replacedFolder(log), name);
    await mkdir(dirname(copy), { recursive: true }).then(() => writeFile(copy, found.bytes as Buffer));
  }
  if (found && (!before || isLink(before.mode))) await removeFile(path);
  if (!before || !bytes) return "removed";
  await putBack(path, before, bytes, found?.stats);
  return "restored";
}

async function putBack(path: string, { mode }: Version, bytes: Buffer, owner = { uid: -1, gid: -1 }): Promise<void> {
  if (!isLink(mode)) return writeAtomically(path, bytes, { uid: owner.uid, gid: owner.gid, mode });
  await makeFolders(dirname(path));
  await inFolder(dirname(path), (folder) => symlink(bytes, join(folder, basename(path))));
}

/** What was undone since the session's last run began. A run that asks again, or its child, gets the same. */
export async function undoneBefore(log: ChangeLog, runId: string): Promise<Undone[]> {
  const entries = await log.standing();
  const from = entries.findLastIndex((entry) => entry.type === "told" && entry.runId !== runId);
  const news = entries.slice(from + 1).filter((entry) => entry.type === "undone");
  if (news.length > 0) await log.append({ type: "told", runId });
  return news;
}
