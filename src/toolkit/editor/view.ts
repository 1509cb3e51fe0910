import { lstat } from "node:fs/promises";
import { TSManusError } from "../../core/errors.js";
import { readStart } from "../workspace/disk.js";
import { type WalkEntry, walk } from "../workspace/walk.js";
import { type Location, nameIn, type Workspace } from "../workspace/workspace.js";
import { plainText } from "./edits.js";
import { countLines, numberLines } from "./lines.js";
import { decode, describeOther, MAX_FILE_BYTES, MAX_FILE_SIZE } from "./text-file.js";

/** With its notes, a page stays under the 10,000 characters at which the runtime would cut out its middle. */
const PAGE_CHARS = 9000;
const MAX_LISTED_ENTRIES = 200;

export async function view(workspace: Workspace, target: Location, range?: readonly number[]): Promise<string> {
  return (await lstat(target.path)).isDirectory() ? viewFolder(workspace, target) : viewFile(target, range);
}

async function viewFile(file: Location, range: readonly number[] = []): Promise<string> {
  const { bytes, stats } = await readStart(file, MAX_FILE_BYTES);
  const partial = stats.size > MAX_FILE_BYTES;
  const content = decode(bytes, partial);
  if (content === undefined) return describeOther(file.name, bytes, stats.size);
  const text = plainText(content);
  if (text === "") return `${file.name} is empty.`;
  const total = countLines(text);
  const size = partial
    ? `${stats.size} bytes. Only the ${total} lines of its first ${MAX_FILE_SIZE} can be viewed; use python_execute for the rest`
    : `${total} ${total === 1 ? "line" : "lines"}`;

  const [from = 1, to = -1] = range;
  const first = from === 0 ? 1 : from;
  const last = to === -1 ? total : Math.min(to, total);
  if (first < 1 || first > last) {
    const advice = "Give [first, last], counted from 1, with -1 as last for the end.";
    throw new TSManusError("invalid_input", `view_range [${range}] does not fit: ${file.name} has ${size}. ${advice}`);
  }
  const page = numberLines(text, first, last, PAGE_CHARS);
  const more = page.last < last ? `\n[To read on, view with view_range [${page.last + 1}, ${to}].]` : "";
  return `${file.name} (${size}):\n${page.text}${more}`;
}

async function viewFolder(workspace: Workspace, folder: Location): Promise<string> {
  const { entries, complete } = await walk(workspace, folder.path, { depth: 2, entries: MAX_LISTED_ENTRIES });
  const title = folder.name === "." ? "The workspace" : `${folder.name}/`;
  if (entries.length === 0) return `${title} is empty.`;
  const rows = await Promise.all(entries.map((entry) => describeEntry(workspace, entry)));
  let room = PAGE_CHARS;
  const shown = rows.filter((row) => {
    room -= row.length + 1;
    return room >= 0;
  });
  const more = complete && room >= 0 ? "" : "\n[There is more. View a subfolder, or list it with python_execute.]";
  return `${title}, two levels deep:\n${shown.sort().join("\n")}${more}`;
}

async function describeEntry(workspace: Workspace, { path, kind }: WalkEntry): Promise<string> {
  const name = nameIn(workspace, path);
  // A line end in a name must not pass for a further entry.
  const shown = /\p{Cc}/u.test(name) ? JSON.stringify(name) : name;
  if (kind === "folder") return `${shown}/`;
  if (kind !== "file") return `${shown} (${kind === "link" ? "link" : "special file"})`;
  const stats = await lstat(path).catch(() => undefined);
  return stats ? `${shown} (${stats.size} bytes)` : shown;
}
