import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { bashTool } from "../../src/toolkit/bash/tool.js";
import { findBubblewrap } from "../../src/toolkit/process/bubblewrap/sandbox.js";
import { CodeFailure } from "../../src/toolkit/process/code-tool.js";
import { findInterpreter } from "../../src/toolkit/python/interpreter.js";
import { Machine } from "../../src/toolkit/python/machine.js";
import { pythonTool } from "../../src/toolkit/python/tool.js";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { OwnedScope } from "../../src/tools/run-scope.js";
import { requires } from "../support/environment.js";
import { until } from "../support/until.js";
import { toolkit } from "./support.js";

/** The real program, so that each test does not pay for a shim. */
export const executable = (await findInterpreter().catch(() => undefined))?.executable;
const sandboxWorks = (await findBubblewrap()).works;

export function requiresPython(context, sandbox: "auto" | false = "auto") {
  requires(context, executable, "Python 3");
  if (sandbox) requires(context, sandboxWorks, "a working bubblewrap");
}

/** A Python with pandas and matplotlib. */
export function requiresDataLibraries(context) {
  const python = process.env.TSMANUS_TEST_PYTHON;
  requires(context, python, "a Python with pandas and matplotlib in TSMANUS_TEST_PYTHON");
  return python;
}

/** Python and bash as one run calls them, so that variables last. A failure gives its text. */
export function pythonRun({ limits, ...options }: any = {}) {
  const kit = toolkit();
  const machine = new Machine({ python: executable, ...options });
  const { signal } = new AbortController();
  const state: any = {};
  const scope = new OwnedScope(state, signal);
  onTestFinished(() => scope.close());
  const caller =
    (tool, field, prefix) =>
    async (text, rest = {}) => {
      try {
        return await tool.execute({ [field]: text, ...rest }, { signal, scope });
      } catch (error) {
        if (error instanceof CodeFailure) return prefix + error.message;
        throw error;
      } finally {
        state.executed = [...(state.executed ?? []), tool.name];
      }
    };
  const workspaceOf = () => openWorkspace(kit.root);
  return {
    ...kit,
    python: caller(pythonTool(workspaceOf, machine, limits), "code", ""),
    bash: caller(bashTool(workspaceOf, machine, limits), "command", "FAILED "),
  };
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
