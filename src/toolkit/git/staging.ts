import type { IndexUpdate } from "../changes/log.js";
import type { Project } from "./project.js";
import { mixedChanges, type Selection } from "./selection.js";
import { blobId, entriesOf, LINK, merged, nulTerminated, type TreeEntry } from "./trees.js";

export interface Difference {
  readonly name: string;
  readonly old: TreeEntry | undefined;
  readonly now: TreeEntry | undefined;
}

function textOf(entry: TreeEntry | undefined): string {
  return entry ? `${entry.mode} ${entry.id}` : "";
}

/** How the index must change, so that it has a commit's changes and still has what the user staged. */
export async function planIndex(
  project: Project,
  differences: readonly Difference[],
  selection: Selection,
): Promise<IndexUpdate[]> {
  const { git, folder } = project;
  const index = await entriesOf(git, folder);
  const blob = ({ id }: TreeEntry): Promise<Buffer> => git.bytes(["cat-file", "blob", id]);
  const updates: IndexUpdate[] = [];
  for (const { name, old, now } of differences) {
    const staged = index.get(name);
    const from = textOf(staged);
    // `git add -N` leaves an empty file in the index.
    const isAnnounced = !old && staged?.id === blobId(git, Buffer.alloc(0));
    if (from === textOf(old) || from === textOf(now) || isAnnounced || selection.covers(name, staged?.id ?? "")) {
      updates.push({ name, from, to: textOf(now) });
      continue;
    }
    const isText = old && staged && now && ![old, staged, now].some(({ mode }) => mode === LINK);
    const input = isText ? await merged(git, await blob(old), await blob(staged), await blob(now)) : undefined;
    if (!isText || !input) throw mixedChanges([project.inWorkspace(name)]);
    const id = await git.text(["hash-object", "-w", "--no-filters", "--stdin"], { input });
    updates.push({ name, from, to: textOf({ mode: staged.mode === old.mode ? now.mode : staged.mode, id }) });
  }
  return updates;
}

/** It may be repeated: an entry that has changed since the plan was made is left alone. */
export async function updateIndex({ git, folder }: Project, updates: readonly IndexUpdate[]): Promise<void> {
  const index = await entriesOf(git, folder);
  const removed = `0 ${blobId(git, Buffer.alloc(0))}`;
  const due = updates.filter(({ name, from, to }) => from !== to && textOf(index.get(name)) === from);
  const input = nulTerminated(due.map(({ name, to }) => `${to || removed}\t${name}`));
  if (due.length > 0) await git.bytes(["update-index", "-z", "--index-info"], { input });
}
