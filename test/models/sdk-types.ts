import { execFile } from "node:child_process";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { projectRoot, scratchDir } from "../support/environment.js";

/** Compiles a module that may import the project's packages. */
export async function expectToCompile(source) {
  const dir = scratchDir();
  symlinkSync(join(projectRoot, "node_modules"), join(dir, "node_modules"));
  writeFileSync(join(dir, "requests.mts"), source);
  const args = "--noEmit --strict --skipLibCheck --module nodenext requests.mts".split(" ");
  const compiled = promisify(execFile)(process.execPath, ["node_modules/typescript/bin/tsc", ...args], { cwd: dir });
  expect(await compiled.catch((error) => ({ stdout: error.stdout || String(error) }))).toMatchObject({ stdout: "" });
}
