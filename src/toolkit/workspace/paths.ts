import { readlink } from "node:fs/promises";
import { dirname, isAbsolute, join, parse, relative, sep } from "node:path";
import { TSManusError } from "../../core/errors.js";

const MAX_LINKS = 40;

export interface Link {
  readonly path: string;
  readonly target: string;
}

export interface ResolvedPath {
  /** Where the path leads. It holds no link, and need not exist. */
  readonly real: string;
  readonly links: readonly Link[];
}

/** Whether `path` is `folder` or lies in it. Both are absolute. */
export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** The folders strictly between `folder` and a path in it, outermost first. */
export function foldersBetween(folder: string, path: string): string[] {
  const steps = relative(folder, path).split(sep).slice(0, -1);
  return steps.map((_, index) => join(folder, ...steps.slice(0, index + 1)));
}

/** Follows every link on an absolute path. Unlike `realpath`, it also follows one whose target is missing. */
export async function followLinks(path: string): Promise<ResolvedPath> {
  const links: Link[] = [];
  let real = parse(path).root;
  const ahead = path.slice(real.length).split(sep).reverse();
  for (let step = ahead.pop(); step !== undefined; step = ahead.pop()) {
    const next = join(real, step);
    const target = await readlink(next).catch(() => undefined);
    if (target === undefined) {
      real = next;
      continue;
    }
    if (links.push({ path: next, target }) > MAX_LINKS) {
      throw new TSManusError("invalid_input", `${path} leads into a loop of symbolic links.`);
    }
    const { root } = parse(target);
    real = root || dirname(next);
    ahead.push(...target.slice(root.length).split(sep).reverse());
  }
  return { real, links };
}
