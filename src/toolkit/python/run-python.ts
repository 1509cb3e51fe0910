import { delimiter, dirname } from "node:path";
import { type Limits, limitsOf } from "../process/limits.js";
import { type CodeOutcome, type CodeSetting, runCode } from "../process/run-code.js";
import { type Command, inherit } from "../process/run-process.js";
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

export interface PythonCall extends Block, Pick<CodeSetting, "bwrap" | "workspace"> {
  readonly interpreter: Interpreter;
  readonly limits?: Limits;
  /** Holds the variables from call to call. Without one, the process ends with the call. */
  readonly kernel?: Kernel;
}

export async function runPython(call: PythonCall): Promise<BlockExit & CodeOutcome> {
  const { interpreter, bwrap, workspace, limits = limitsOf(), kernel = new Kernel() } = call;
  const command: Command = {
    program: interpreter.executable,
    args: ["-c", KERNEL, bwrap ? "sandboxed" : "free"],
    cwd: workspace.root,
    env: codeEnvironment(interpreter, bwrap !== false),
  };
  const setting = { bwrap, workspace, limits, needs: interpreter.needs };
  try {
    return await kernel.inTurn(() => runCode(setting, (setup) => kernel.run(command, setup, call)));
  } finally {
    if (!call.kernel) await kernel.close();
  }
}

/** All the variables that a model's code gets. The interpreter comes first on its PATH. */
export function codeEnvironment(
  { executable, env, programs = [] }: Toolchain,
  isSandboxed: boolean,
): Record<string, string> {
  const surroundings = isSandboxed
    ? { PATH: "/usr/local/bin:/usr/bin:/bin", HOME: "/tmp", USER: "manus" }
    : inherit(["PATH", "HOME", "TMPDIR", "SYSTEMROOT", "USERPROFILE", "TEMP"]);
  return {
    ...inherit(["TZ"]),
    ...surroundings,
    ...PYTHON_SETTINGS,
    ...env,
    PATH: [executable && dirname(executable), surroundings.PATH, ...programs].filter(Boolean).join(delimiter),
  };
}
