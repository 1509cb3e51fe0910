import { lstat } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import type { BriefingRequest } from "../core/agent-hooks.js";
import type { Briefing } from "../core/entries.js";
import { head } from "../core/text.js";
import { ChangeLog, type Undone } from "../toolkit/changes/log.js";
import { undoneBefore } from "../toolkit/changes/undo.js";
import { readText } from "../toolkit/documents/text.js";
import { Project } from "../toolkit/git/project.js";
import { listOf } from "../toolkit/git/selection.js";
import { ifMissing, readStart } from "../toolkit/workspace/disk.js";
import { foldersBetween } from "../toolkit/workspace/paths.js";
import { locate, nameIn, type Workspace } from "../toolkit/workspace/workspace.js";
import type { Actions } from "./prompt.js";
import type { FindWorkspace } from "./workspaces.js";

const AGENTS = "AGENTS.md";
/** Of all such files together. The nearest come first. */
const MAX_INSTRUCTION_CHARS = 32_000;
const MAX_INSTRUCTION_BYTES = 1024 * 1024;

const HOW_TO_COMMIT: Readonly<Record<Actions, string>> = {
  tools: "The workspace is in a git repository. Commit only if the user asks, and with git_commit.",
  code: "The workspace is in a git repository. Only if the user asks for a commit, make it last, with this block:\n```git_commit\nTHE MESSAGE\n```",
};

/** Adds what the model must know of a project, unless it has been told: its instructions, git, and what was undone. */
export async function withProject(
  briefing: Briefing,
  request: BriefingRequest,
  { findWorkspace, undoDir, actions }: { findWorkspace: FindWorkspace; undoDir: string; actions: Actions },
): Promise<Briefing> {
  const { run, input, signal, hasTold } = request;
  // The briefing has said why a workspace cannot be read.
  const workspace = await findWorkspace(run).catch(() => undefined);
  if (!workspace) return briefing;
  const project = await Project.of(workspace, signal).catch(() => undefined);
  const standing = [...(project ? [HOW_TO_COMMIT[actions]] : []), ...(await instructions(workspace, project, input))];
  const undone = await undoneBefore(new ChangeLog(workspace, undoDir, run), (run.root ?? run).runId).catch(() => []);
  // The briefing's last lines may say how to begin, so they stay last.
  const [facts, ...rest] = briefing.text.split("\n\n");
  const added = [...undone.map(undoText), ...standing.filter((text) => !hasTold(text))];
  return { ...briefing, text: [facts, ...added, ...rest].join("\n\n") };
}

/** Those of the workspace, of the folders above it in its repository, and of the folders in it that the goal names. */
async function instructions(workspace: Workspace, project: Project | undefined, goal: string): Promise<string[]> {
  const { root } = workspace;
  const top = project?.git.repository.top ?? root;
  const above = top === root ? [] : [top, ...foldersBetween(top, root)];
  const nested = ((await project?.files().catch(() => [])) ?? []).filter((name) => name.endsWith(`/${AGENTS}`)).sort();
  const named = nested.filter((name) => goal.includes(posix.dirname(name)));
  const paths = [...[...above, root].map((folder) => join(folder, AGENTS)), ...named.map((name) => join(root, name))];
  const texts: string[] = [];
  let room = MAX_INSTRUCTION_CHARS;
  for (const path of paths.reverse()) {
    const name = nameIn(workspace, path);
    // A link leads only where the agent could read anyway or, above the workspace, into the repository.
    const text = await textOf(above.includes(dirname(path)) ? { ...workspace, root: top } : workspace, path);
    if (text === undefined) texts.unshift(`${name} cannot be read.`);
    if (!text) continue;
    const cut = text.length > room ? `\n[Cut: the file has ${text.length} characters.]` : "";
    const title = `The project's instructions, from ${name}. Follow them, unless the user or a nearer ${AGENTS} says otherwise:`;
    texts.unshift(`${title}\n${head(text, room)}${cut}`);
    room = Math.max(0, room - text.length);
  }
  const others = nested.filter((name) => !named.includes(name));
  if (others.length === 0) return texts;
  return [
    ...texts,
    `Before you work in one of these folders, read its instructions and follow them: ${listOf(others)}`,
  ];
}

/** Empty where there is no such file. */
async function textOf(within: Workspace, path: string): Promise<string | undefined> {
  try {
    if (!(await lstat(path).catch(ifMissing))) return "";
    const { bytes } = await readStart(await locate(within, path, "read"), MAX_INSTRUCTION_BYTES);
    return (await readText(bytes))?.text.replace(/\r\n?/g, "\n").trim();
  } catch {
    return undefined;
  }
}

function undoText({ restored, removed, changedSince, withoutCopy }: Undone): string {
  const groups = {
    "As they were before that turn": restored,
    Removed: removed,
    "Not undone": [...changedSince, ...withoutCopy],
  };
  const lists = Object.entries(groups).flatMap(([label, names]) =>
    names.length > 0 ? `${label}: ${listOf(names)}.` : [],
  );
  return ["The user has undone your file changes of an earlier turn. Do not make them again unasked.", ...lists].join(
    " ",
  );
}
