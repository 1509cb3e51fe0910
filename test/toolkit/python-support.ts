import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { findSandbox } from "../../src/toolkit/process/sandbox.js";
import { findInterpreter } from "../../src/toolkit/python/interpreter.js";
import { requires } from "../support/environment.js";
import { until } from "../support/until.js";

/** The real program, so that each test does not pay for a shim. */
export const executable = (await findInterpreter().catch(() => undefined))?.executable;
const sandboxWorks = (await findSandbox()).works;

export function requiresPython(context, sandbox: "auto" | false = "auto") {
  requires(context, executable, "Python 3");
  if (sandbox) requires(context, sandboxWorks, "a working bubblewrap");
}

/** Starts a process that holds a lock on `name` for as long as it lives, and goes on once it has the lock. */
export function lockHolder(name, newSession = false) {
  return `
import subprocess, sys
holder = "import fcntl, time; f = open('${name}', 'w'); fcntl.flock(f, fcntl.LOCK_EX); open('${name}.held', 'w'); time.sleep(100)"
subprocess.Popen([sys.executable, "-c", holder], start_new_session=${newSession ? "True" : "False"})
import os, time
while not os.path.exists("${name}.held"): time.sleep(0.01)
`;
}

export function untilHeld(root, name) {
  return until(() => expect(existsSync(join(root, `${name}.held`))).toBe(true), 30_000);
}

/** Process ids mean nothing outside a sandbox, but a lock is released exactly when its holder dies. */
export function untilHolderIsDead(root, name) {
  const take = `import fcntl; fcntl.flock(open("${name}"), fcntl.LOCK_EX)`;
  execFileSync(executable, ["-c", take], { cwd: root, timeout: 15_000 });
}
