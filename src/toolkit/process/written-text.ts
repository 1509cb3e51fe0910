import { readStart } from "../workspace/disk.js";
import { locate, type Workspace } from "../workspace/workspace.js";

const TEXT_FILE = /\.(md|txt|csv|tsv|json)$/i;
const MAX_FILES = 2;
const MAX_BYTES = 500;

/** The start of the text files among `paths`. A model that has not seen what its code wrote makes the figures up. */
export async function writtenText(workspace: Workspace, paths: readonly string[]): Promise<string[]> {
  const files = paths.filter((path) => TEXT_FILE.test(path)).sort();
  const remarks = files.slice(0, MAX_FILES).map((path) => remarkOn(workspace, path).catch(() => []));
  return (await Promise.all(remarks)).flat();
}

async function remarkOn(workspace: Workspace, path: string): Promise<string[]> {
  const file = await locate(workspace, path, "read");
  const { bytes, stats } = await readStart(file, MAX_BYTES);
  const isCut = stats.size > bytes.length;
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: isCut }).trim();
  if (text === "") return isCut ? [] : [`${file.name} is empty.`];
  return [isCut ? `${file.name} begins: ${text}…` : `${file.name} reads: ${text}`];
}
