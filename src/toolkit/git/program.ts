import { realpath } from "node:fs/promises";
import { delimiter, dirname, isAbsolute, join, sep } from "node:path";
import { TSManusError } from "../../core/errors.js";
import { findProgram } from "../process/run-process.js";
import { isWithin } from "../workspace/paths.js";

/** `npx` puts the project's own `node_modules/.bin` first on the PATH, where the agent could leave a `git`. */
export async function findGit(workspace: string): Promise<string> {
  for (const folder of [...(process.env.PATH ?? "").split(delimiter), "/usr/bin"]) {
    if (!isAbsolute(folder) || folder.split(sep).includes("node_modules")) continue;
    const found = await findProgram(join(folder, process.platform === "win32" ? "git.exe" : "git"));
    const places = found ? [folder, await realpath(folder), await realpath(found)] : [];
    if (found && !places.some((place) => isWithin(workspace, place))) return found;
  }
  throw new TSManusError("missing_dependency", "git is not on the PATH.");
}

/** The PATH to run that git with. */
export function pathFor(program: string): string {
  return [dirname(program), "/usr/bin", "/bin"].join(delimiter);
}
