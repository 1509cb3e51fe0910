import { TSManusError } from "../../core/errors.js";
import { errnoOf } from "../workspace/disk.js";
import { nearestHint } from "../workspace/nearest.js";
import { type Location, locate, type Workspace } from "../workspace/workspace.js";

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

/** Makes `invalid_input` of a failure that `path` explains. */
export async function explainingPath<Result>(
  workspace: Workspace,
  path: string,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    const hint = errnoOf(cause) === "ENOENT" && (await nearestHint(workspace, path));
    const problem = hint ? `does not exist. ${hint}` : PATH_PROBLEMS[errnoOf(cause) ?? ""];
    throw problem ? new TSManusError("invalid_input", `${path} ${problem}`, { cause }) : cause;
  }
}

export async function fileToChange(workspace: Workspace, path: string): Promise<Location> {
  if (path.endsWith("/")) throw new TSManusError("invalid_input", `${path} ${PATH_PROBLEMS.EISDIR}`);
  const file = await locate(workspace, path, "write");
  if (file.path === workspace.root) throw new TSManusError("invalid_input", "path must name a file in the workspace.");
  return file;
}
