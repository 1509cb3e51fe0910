import { join } from "node:path";
import { scratchDir } from "../support/environment.js";
import { put } from "../toolkit/support.js";

export const skillFile = (name, body = `How to do ${name}.`, description = `For ${name} tasks.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\n\n${body}\n`;

/** Writes the files into a folder, by default a new one, and gives its path. */
export function folderWith(files, folder = scratchDir()) {
  for (const [path, content] of Object.entries(files)) put(join(folder, path), content);
  return folder;
}
