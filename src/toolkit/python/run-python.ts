import { delimiter, dirname } from "node:path";
import { inherit, type Job, runProcess } from "../process/run-process.js";
import { runSandboxed, type SandboxedExit } from "../process/sandbox.js";
import type { Workspace } from "../workspace/workspace.js";
import type { Interpreter } from "./interpreter.js";
import { LAUNCHER } from "./scripts.js";

const PYTHON_SETTINGS: Readonly<Record<string, string>> = {
  LANG: "C.UTF-8",
  PYTHONUTF8: "1",
  PYTHONIOENCODING: "utf-8:backslashreplace",
  PYTHONUNBUFFERED: "1",
  PYTHONDONTWRITEBYTECODE: "1",
  MPLBACKEND: "Agg",
};

export interface PythonCall {
  readonly interpreter: Interpreter;
  /** The path of bubblewrap, or false to run with all the rights of this process. */
  readonly bwrap: string | false;
  readonly workspace: Workspace;
  readonly code: string;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

export async function runPython(call: PythonCall): Promise<SandboxedExit> {
  const { interpreter, bwrap, workspace } = call;
  const job: Job = {
    program: interpreter.executable,
    args: ["-c", LAUNCHER],
    cwd: workspace.root,
    env: codeEnvironment(interpreter, bwrap !== false),
    stdin: call.code,
    timeoutMs: call.timeoutMs,
    signal: call.signal,
  };
  return bwrap ? runSandboxed(bwrap, workspace, interpreter.needs, job) : { ...(await runProcess(job)), notes: [] };
}

/** All the variables that a model's code gets. The interpreter comes first on its PATH. */
export function codeEnvironment(interpreter: Interpreter | undefined, isSandboxed: boolean): Record<string, string> {
  const surroundings = isSandboxed
    ? { PATH: "/usr/local/bin:/usr/bin:/bin", HOME: "/tmp", USER: "manus" }
    : inherit(["PATH", "HOME", "TMPDIR", "SYSTEMROOT", "USERPROFILE", "TEMP"]);
  return {
    ...inherit(["TZ"]),
    ...surroundings,
    ...PYTHON_SETTINGS,
    ...interpreter?.env,
    PATH: [interpreter && dirname(interpreter.executable), surroundings.PATH].filter(Boolean).join(delimiter),
  };
}
