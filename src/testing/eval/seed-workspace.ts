import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { withAttachments } from "../../core/attachments.js";
import { attach } from "../../toolkit/workspace/attach.js";
import { seedRepository } from "./repository.js";
import type { EvalCase } from "./suite.js";

/**
 * Puts a case's files into an empty workspace. Gives the run's input, which names them as `tsmanus run --file` does,
 * unless they are a repository.
 */
export async function seedWorkspace({ input, files = {}, git, ...rest }: EvalCase, workspace: string): Promise<string> {
  await write(workspace, files);
  const attached = rest.attach ? (await attach(workspace, rest.attach)).names : [];
  if (!git) return withAttachments(input, [...Object.keys(files), ...attached]);
  await seedRepository(workspace);
  await write(workspace, git.uncommitted ?? {});
  return input;
}

async function write(workspace: string, files: Readonly<Record<string, string>>): Promise<void> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(workspace, path)), { recursive: true });
    await writeFile(join(workspace, path), text);
  }
}
