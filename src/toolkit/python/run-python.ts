import { delimiter, dirname } from "node:path";
import { GIT_ENVIRONMENT } from "../process/git/view.js";
import { type Limits, limitsOf } from "../process/limits.js";
import { type CodeOutcome, type CodeSetting, runCode } from "../process/run-code.js";
import { type Command, inherit } from "../process/run-process.js";
import { SYSTEM_PATH } from "../process/user-tools.js";
import type { Interpreter, Toolchain } from "./interpreter.js";
import { type Block, type BlockExit, Kernel } from "./kernel/kernel.js";
import { KERNEL } from "./kernel/script.js";

const PYTHON_SETTINGS: Readonly<Record<string, string>> = {
  LANG: "C.UTF-8",
  PYTHONUTF8: "1",
  PYTHONIOENCODING: "utf-8:backslashreplace",
  PYTHONUNBUFFERED: "1",
  PYTHONDONTWRITEBYTECODE: "1",
  MPLBACKEND: "Agg",
};

export interface PythonCall extends Block, Pick<CodeSetting, "sandbox" | "workspace" | "gitCopies"> {
  readonly interpreter: Interpreter;
  readonly limits?: Limits;
  /** Beside those that all code gets. */
  readonly env?: Readonly<Record<string, string>>;
  /** Holds the variables from call to call. Without one, the process ends with the call. */
  readonly kernel?: Kernel;
}

export async function runPython(call: PythonCall): Promise<BlockExit & CodeOutcome> {
  const { interpreter, sandbox, workspace, gitCopies, limits = limitsOf(), kernel = new Kernel() } = call;
  const command: Command = {
    program: interpreter.executable,
    args: ["-c", KERNEL, sandbox ? "sandboxed" : "free"],
    cwd: workspace.root,
    env: { ...codeEnvironment(interpreter, sandbox !== false), ...call.env },
  };
  const setting = { sandbox, workspace, limits, gitCopies, needs: interpreter.needs };
  try {
    return await kernel.inTurn(() => runCode(setting, (setup) => kernel.run(command, setup, call)));
  } finally {
    if (!call.kernel) await kernel.close();
  }
}

/** The variables that all of a model's code gets. */
export function codeEnvironment(
  { executable, env, path = SYSTEM_PATH, programs = [] }: Toolchain,
  isSandboxed: boolean,
): Record<string, string> {
  const surroundings = isSandboxed
    ? { PATH: path.join(delimiter), HOME: "/tmp", USER: "manus", ...GIT_ENVIRONMENT }
    : inherit(["PATH", "HOME", "TMPDIR", "SYSTEMROOT", "USERPROFILE", "TEMP"]);
  // The interpreter comes first, unless that would put the system's other programs before the user's own.
  const first = executable && !SYSTEM_PATH.includes(dirname(executable)) && dirname(executable);
  return {
    ...inherit(["TZ"]),
    ...surroundings,
    ...PYTHON_SETTINGS,
    ...env,
    PATH: [first, surroundings.PATH, ...programs].filter(Boolean).join(delimiter),
  };
}
