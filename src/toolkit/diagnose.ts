import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../core/errors.js";
import { STARTER_SET } from "./packages/starter-set.js";
import { findSandbox } from "./process/sandbox.js";
import { findInterpreter, type Interpreter } from "./python/interpreter.js";
import { Machine, type MachineOptions } from "./python/machine.js";
import { runPython } from "./python/run-python.js";
import { openWorkspace } from "./workspace/workspace.js";

const NEEDS_APPROVAL = "Each Python call needs approval.";

export interface Diagnosis {
  readonly ok: boolean;
  readonly detail: string;
  readonly remedy?: string;
}

export async function diagnosePython(options: MachineOptions = {}): Promise<Diagnosis> {
  try {
    const interpreter = await findInterpreter(options.python);
    await tryOut(interpreter, false);
    return { ok: true, detail: `Python ${interpreter.version} at ${interpreter.executable}` };
  } catch (error) {
    const remedy = "Install Python 3 and put it on the PATH, or name an interpreter in generalAgent's `python` option.";
    return { ok: false, detail: oneLine(error), remedy };
  }
}

/** Runs the user's own interpreter in the sandbox, if there is one: that is what a call will do. */
export async function diagnoseSandbox(options: MachineOptions = {}): Promise<Diagnosis> {
  if (options.sandbox === false) {
    const remedy = "Remove `sandbox: false` from generalAgent's options.";
    return { ok: false, detail: `The sandbox is switched off. ${NEEDS_APPROVAL}`, remedy };
  }
  const sandbox = await findSandbox();
  if (!sandbox.works)
    return { ok: false, detail: `${oneLine(sandbox.problem)} ${NEEDS_APPROVAL}`, remedy: sandbox.remedy };
  const interpreter = await findInterpreter(options.python).catch(() => undefined);
  if (!interpreter) return { ok: true, detail: `bubblewrap at ${sandbox.bwrap}, not tried with Python` };
  try {
    await tryOut(interpreter, sandbox.bwrap);
    return { ok: true, detail: `bubblewrap at ${sandbox.bwrap}: no network, only the workspace is writable` };
  } catch (error) {
    const remedy =
      "Name another interpreter in generalAgent's `python` option, or set `sandbox: false` and approve each call.";
    return { ok: false, detail: `${interpreter.executable} does not run in the sandbox: ${oneLine(error)}`, remedy };
  }
}

/** Installs nothing. */
export async function diagnosePackages(options: MachineOptions = {}): Promise<Diagnosis> {
  const machine = new Machine(options);
  const environment = await machine.environment();
  const { modules, versions } = await environment.inventory();
  const present = STARTER_SET.filter(({ module }) => modules.has(module));
  const absent = STARTER_SET.flatMap(({ name, module }) => (modules.has(module) ? [] : name)).join(", ");
  const has = present.map(({ name }) => `${name} ${versions.get(name) ?? ""}`.trim()).join(", ");
  const saying = (text: string): string => (has ? `Has ${has}. ${text}` : text);
  switch (await environment.starterState()) {
    case "ready":
      return { ok: true, detail: saying(`What is added to your Python is in ${environment.folder}`) };
    case "on-first-need":
      return {
        ok: true,
        detail: saying(`The index answers. On first need, ${absent} will go in ${environment.folder}`),
      };
    case "offline": {
      const remedy = "Check the network and pip's index (pip.conf or PIP_INDEX_URL), or install them yourself.";
      return { ok: false, detail: saying(`No index with ${absent} can be reached.`), remedy };
    }
    case "off": {
      const detail = saying(`Installing is switched off${absent && `, and Python lacks ${absent}`}.`);
      return absent
        ? { ok: false, detail, remedy: "Unset TSMANUS_PACKAGES, or install them yourself." }
        : { ok: true, detail };
    }
  }
}

async function tryOut(interpreter: Interpreter, bwrap: string | false): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "tsmanus-doctor-"));
  try {
    const code = "import csv, json\nopen('check.txt', 'w').close()";
    const exit = await runPython({
      interpreter,
      bwrap,
      code,
      workspace: await openWorkspace(folder),
      timeoutMs: 15_000,
    });
    if (exit.code !== 0) throw new Error(`A short script ended with code ${exit.code}. ${exit.output}`);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function oneLine(problem: unknown): string {
  return messageOf(problem).trim().replace(/\s+/g, " ");
}
