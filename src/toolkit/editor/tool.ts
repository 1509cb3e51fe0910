import { z } from "zod";
import { defineTool } from "../../core/define-tool.js";
import { TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import type { Tool } from "../../core/tool.js";
import { refusingBadInput } from "../refusals.js";
import { errnoOf } from "../workspace/disk.js";
import { type Location, locate, type Workspace, type WorkspaceOf } from "../workspace/workspace.js";
import { Authorship } from "./authorship.js";
import { createFile, editFile, undoEdit } from "./commands.js";
import { insertAfter, replaceUnique } from "./edits.js";
import { MAX_FILE_BYTES } from "./text-file.js";
import { UndoHistory } from "./undo-history.js";
import { view } from "./view.js";

const DESCRIPTION = `View, create and edit text files in the workspace.
- view: show a file with line numbers, or list a folder ("." is the workspace).
- create: write file_text as the whole file.
- str_replace: replace old_str, which must occur exactly once, with new_str.
- insert: add new_str after line insert_line.
- undo_edit: take back the last edit of the file.
Give only the arguments that the command needs, as in {"command": "create", "path": "a.txt", "file_text": "Hi"}.`;

const lineNumber = z.int().min(-1).max(MAX_FILE_BYTES);

const editorInput = z.object({
  command: z.enum(["view", "create", "str_replace", "insert", "undo_edit"]),
  path: z.string().describe("Relative to the workspace, such as report.md."),
  file_text: z.string().optional().describe("For create."),
  old_str: z.string().optional().describe("For str_replace: the exact text, without line numbers."),
  new_str: z.string().optional().describe("For str_replace and insert."),
  insert_line: lineNumber.optional().describe("For insert: 0 is the top of the file."),
  view_range: z.array(lineNumber).max(2).optional().describe("For view: [first, last] line. Last may be -1."),
});

/** Without `new_str` the match is deleted, which cannot be meant if the new text came under another name. */
function checkNewText(input: unknown, ctx: z.RefinementCtx): unknown {
  if (!isRecord(input) || input.command !== "str_replace" || typeof input.new_str === "string") return input;
  const known = ["command", "path", "old_str", "new_str"];
  const stray = Object.keys(input).find(
    (name) => !known.includes(name) && typeof input[name] === "string" && input[name],
  );
  if (stray) ctx.addIssue(`str_replace needs new_str, not ${stray}. To delete the text, give an empty new_str.`);
  return input;
}

type EditorInput = z.output<typeof editorInput>;

const NOT_A_FOLDER = "goes through a file as if it were a folder. Check the path.";
const NO_PERMISSION = "cannot be used in this way: permission denied. Use another path.";

/** Failures that the call's path explains. Any other, such as a full disk, is the tool's error. */
const PATH_PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: 'does not exist. View "." to list the files, or use create to make it.',
  ENOTDIR: NOT_A_FOLDER,
  EEXIST: NOT_A_FOLDER,
  EISDIR: "is a folder. Give the path of a file.",
  ENAMETOOLONG: "has too long a name. Use a shorter one.",
  ELOOP: "was replaced by a link just now. Try again.",
  EACCES: NO_PERMISSION,
  EPERM: NO_PERMISSION,
  EROFS: NO_PERMISSION,
};

/** The last edit that is queued in each workspace. Runs may share one, and no edit may be based on stale content. */
const queues = new Map<string, Promise<unknown>>();

/** `undoDir` must be hidden from the model's tools. */
export function editorTool(workspaceOf: WorkspaceOf, undoDir: string): Tool {
  return defineTool({
    name: "str_replace_editor",
    description: DESCRIPTION,
    input: z.preprocess(checkNewText, editorInput),
    effect: ({ command }) => (command === "view" ? "read" : "write"),
    execute: (input, ctx) =>
      refusingBadInput(ctx, async () => {
        const workspace = await workspaceOf(ctx);
        const authorship = Authorship.of(ctx, workspace, undoDir);
        try {
          if (input.command === "view") {
            const target = await locate(workspace, input.path, "read");
            const show = (): Promise<string> => view(workspace, target, input.view_range);
            return await (authorship?.viewing(target, show) ?? show());
          }
          return await inTurn(workspace.root, async () => {
            ctx.signal.throwIfAborted();
            const file = await fileToChange(workspace, input);
            const edit = (): Promise<string> => change(file, new UndoHistory(undoDir, workspace.root), input);
            return authorship?.editing(file, input.command !== "str_replace", edit) ?? edit();
          });
        } catch (cause) {
          const problem = PATH_PROBLEMS[errnoOf(cause) ?? ""];
          throw problem ? new TSManusError("invalid_input", `${input.path} ${problem}`, { cause }) : cause;
        }
      }),
  });
}

async function fileToChange(workspace: Workspace, input: EditorInput): Promise<Location> {
  if (input.path.endsWith("/")) throw new TSManusError("invalid_input", `${input.path} ${PATH_PROBLEMS.EISDIR}`);
  const file = await locate(workspace, input.path, "write");
  if (file.path === workspace.root) throw new TSManusError("invalid_input", "path must name a file in the workspace.");
  return file;
}

async function change(file: Location, history: UndoHistory, input: EditorInput): Promise<string> {
  switch (input.command) {
    case "create":
      return createFile(file, history, input.file_text ?? missing("create", "file_text, the whole text of the file"));
    case "str_replace": {
      const oldText = input.old_str || missing("str_replace", "old_str, the text to replace. To add text, use insert");
      return editFile(file, history, (content) => replaceUnique(content, oldText, input.new_str ?? ""));
    }
    case "insert": {
      const line = input.insert_line ?? -1;
      if (line < 0) missing("insert", "insert_line, the line after which to insert (0 for the top)");
      const newText = input.new_str ?? missing("insert", "new_str, the text to insert");
      return editFile(file, history, (content) => insertAfter(content, line, newText));
    }
    default:
      return undoEdit(file, history);
  }
}

function missing(command: string, argument: string): never {
  throw new TSManusError("invalid_input", `${command} needs ${argument}.`);
}

async function inTurn(root: string, work: () => Promise<string>): Promise<string> {
  const turn = (queues.get(root) ?? Promise.resolve()).then(work, work);
  queues.set(root, turn);
  try {
    return await turn;
  } finally {
    if (queues.get(root) === turn) queues.delete(root);
  }
}
