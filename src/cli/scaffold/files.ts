import { lstatSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../../core/errors.js";
import { wrongCall } from "../exit.js";

function exists(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch (cause) {
    throw wrongCall(`Nothing was written: cannot use ${path}: ${messageOf(cause)}.`, cause);
  }
}

export function refuseExisting(paths: readonly string[]): void {
  const taken = paths.filter(exists);
  if (taken.length > 0) throw wrongCall(`Nothing was written, because this is already there: ${taken.join(", ")}.`);
}

/** Writes all of the files or none, and replaces none. */
export function createFiles(files: Readonly<Record<string, string>>): string[] {
  refuseExisting(Object.keys(files));
  const written: string[] = [];
  try {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text, { flag: "wx" });
      written.push(path);
    }
    return written;
  } catch (cause) {
    for (const path of written) rmSync(path);
    throw wrongCall(`Nothing was written: ${messageOf(cause)}.`, cause);
  }
}
