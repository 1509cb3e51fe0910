import type { Dirent } from "node:fs";
import { opendir } from "node:fs/promises";
import { join } from "node:path";
import { inFolder } from "./disk.js";
import { isEnvFile, isPythonEnvironment, protectionOf } from "./protection.js";
import type { Workspace } from "./workspace.js";

const GENERATED: ReadonlySet<string> = new Set([".git", ".tsmanus", "node_modules", "__pycache__"]);

export interface WalkEntry {
  readonly path: string;
  readonly kind: "file" | "folder" | "link" | "other";
}

export interface Walk {
  readonly entries: readonly WalkEntry[];
  /** False where the limit of entries cut it short. */
  readonly complete: boolean;
}

/** Lists a folder level by level. It leaves hidden paths out, and enters no link and no folder that a tool generates. */
export async function walk(
  workspace: Workspace,
  start: string,
  limits: { readonly depth: number; readonly entries: number },
): Promise<Walk> {
  const entries: WalkEntry[] = [];
  const queue = [{ folder: start, depth: 1 }];
  for (const { folder, depth } of queue) {
    const found = await readSome(folder, limits.entries - entries.length + 1).catch((error: unknown) => {
      if (folder === start) throw error;
      return [];
    });
    const complete = entries.length + found.length <= limits.entries;
    for (const entry of complete ? found : found.slice(0, -1)) {
      const path = join(folder, entry.name);
      if (protectionOf(workspace.protectedPaths, path) === "hidden") continue;
      if (!entry.isDirectory() && isEnvFile(entry.name)) continue;
      entries.push({ path, kind: kindOf(entry) });
      if (!entry.isDirectory() || depth >= limits.depth || GENERATED.has(entry.name)) continue;
      if (!(await isPythonEnvironment(path))) queue.push({ folder: path, depth: depth + 1 });
    }
    if (!complete) return { entries, complete };
  }
  return { entries, complete: true };
}

function readSome(folder: string, limit: number): Promise<Dirent[]> {
  return inFolder(folder, async (held) => {
    const found: Dirent[] = [];
    for await (const entry of await opendir(held)) if (found.push(entry) >= limit) break;
    return found;
  });
}

function kindOf(entry: Dirent): WalkEntry["kind"] {
  if (entry.isFile()) return "file";
  if (entry.isDirectory()) return "folder";
  return entry.isSymbolicLink() ? "link" : "other";
}
