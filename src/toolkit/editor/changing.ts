import type { ToolContext } from "../../core/tool.js";
import type { Location, Workspace } from "../workspace/workspace.js";
import { Authorship } from "./authorship.js";
import { explainingPath, fileToChange } from "./paths.js";
import { UndoHistory } from "./undo-history.js";

/** The last change that is queued in each workspace. Runs may share one, and no edit may be based on stale content. */
const queues = new Map<string, Promise<unknown>>();

export interface Change {
  readonly workspace: Workspace;
  readonly undoDir: string;
  readonly path: string;
  /** The change does not name the text that it replaces. */
  readonly isBlind: boolean;
}

/** The way by which a tool changes a file: in its turn, where the path is allowed, and not over another task's work. */
export function changingFile(
  ctx: ToolContext,
  { workspace, undoDir, path, isBlind }: Change,
  change: (file: Location, history: UndoHistory) => Promise<string>,
): Promise<string> {
  return explainingPath(workspace, path, () =>
    inTurn(workspace.root, async () => {
      ctx.signal.throwIfAborted();
      const file = await fileToChange(workspace, path);
      const edit = (): Promise<string> => change(file, new UndoHistory(undoDir, workspace.root));
      return Authorship.of(ctx, workspace, undoDir)?.editing(file, isBlind, edit) ?? edit();
    }),
  );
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
