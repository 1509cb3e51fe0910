import { dirname, join } from "node:path";
import { readStart } from "../workspace/disk.js";
import { locate, type Workspace } from "../workspace/workspace.js";
import { STARTER_SET } from "./starter-set.js";

const MAX_FILES_TRIED = 200;
const MAX_FILE_BYTES = 200_000;

const IMPORT = /\b(?:import|from)[ \t]+((?:[\w.]+(?:[ \t]+as[ \t]+\w+)?[ \t]*,[ \t]*){0,30}[\w.]+)/g;
const IMPORT_BY_NAME = /(?:\b(?:__import__|import_module)\(\s*["']|\s-m[ \t]+)([\w.]+)/g;

/**
 * The modules of the starter set that Python or shell code is likely to use, itself or through the workspace's scripts
 * that it names. A guess from the text: what it misses is found from the code's error.
 */
export async function wantedBy(code: string, workspace: Workspace): Promise<Set<string>> {
  const wanted = new Set<string>();
  const tried = new Set<string>();
  const sources = [{ text: code, folder: "." }];
  for (const { text, folder } of sources) {
    const imported = importsOf(text);
    for (const { module, usedBy } of STARTER_SET) {
      if (usedBy?.test(text) || imported.some((name) => name.split(".")[0] === module)) wanted.add(module);
    }
    const folders = [folder, ...Array.from(text.matchAll(/\bcd[ \t]+["']?([^\s;&|"']+)/g), ([, to]) => to as string)];
    const scripts = text.split(/[\s;&|<>()[\],"'`=]+/).filter((word) => /\.(py|sh)$/.test(word));
    for (const name of [...scripts, ...imported.map((module) => `${module.replaceAll(".", "/")}.py`)]) {
      for (const path of [name, ...folders.map((start) => join(start, name))]) {
        if (tried.has(path)) continue;
        if (tried.add(path).size > MAX_FILES_TRIED) return wanted;
        const script = await readScript(workspace, path);
        if (script) sources.push(script);
      }
    }
  }
  return wanted;
}

function importsOf(text: string): string[] {
  const lists = [...text.matchAll(IMPORT), ...text.matchAll(IMPORT_BY_NAME)].map(([, list]) => list as string);
  return [...new Set(lists.flatMap((list) => list.split(",").map((part) => part.trim().split(/\s/)[0] as string)))];
}

async function readScript(workspace: Workspace, path: string): Promise<{ text: string; folder: string } | undefined> {
  try {
    const file = await locate(workspace, path, "read");
    return { text: (await readStart(file, MAX_FILE_BYTES)).bytes.toString(), folder: dirname(file.name) };
  } catch {
    return undefined;
  }
}

/** The module whose absence the output of some code reports, in Python's words or in those of pandas. */
export function missingModule(output: string): string | undefined {
  const reports = [
    /No module named '?(\w+)(?![\w.])/,
    /Missing optional dependency '(\w+)'/,
    /`Import (\w+)` failed/,
    /ImportError: (matplotlib) is required/,
  ];
  return reports.map((report) => report.exec(output)?.[1]).find(Boolean);
}
