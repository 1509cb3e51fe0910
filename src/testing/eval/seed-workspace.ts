import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { withAttachments } from "../../core/attachments.js";
import { copyIntoWorkspace } from "../../toolkit/files.js";
import type { EvalCase } from "./suite.js";

/** Puts a case's files into an empty workspace. Gives the run's input, which names them as `tsmanus run --file` does. */
export async function seedWorkspace({ input, files = {}, attach }: EvalCase, workspace: string): Promise<string> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(workspace, path)), { recursive: true });
    await writeFile(join(workspace, path), text);
  }
  const names = [...Object.keys(files), ...(attach ? await copyIntoWorkspace(workspace, attach) : [])];
  return withAttachments(input, names);
}
