import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../core/errors.js";
import { STARTER_SET } from "./packages/starter-set.js";
import { findBubblewrap } from "./process/bubblewrap/sandbox.js";
import { sandboxFinder } from "./process/find-sandbox.js";
import type { Image, Launcher, Sandbox } from "./process/sandbox.js";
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
  if (typeof options.sandbox === "object") return { ok: true, detail: `That of the image ${options.sandbox.image}` };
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
  if (typeof options.sandbox === "object")
    return diagnoseContainer((await sandboxFinder(options.sandbox)()) as Sandbox);
  const found = await findBubblewrap();
  if (!found.works) return { ok: false, detail: `${oneLine(found.problem)} ${NEEDS_APPROVAL}`, remedy: found.remedy };
  const interpreter = await findInterpreter(options.python).catch(() => undefined);
  if (!interpreter) return { ok: true, detail: `${found.sandbox.name}, not tried with Python` };
  return tryWithNetwork(interpreter, found.sandbox).catch((error: unknown) => ({
    ok: false,
    detail: `${interpreter.executable} does not run in the sandbox: ${oneLine(error)}`,
    remedy:
      "Name another interpreter in generalAgent's `python` option, or set `sandbox: false` and approve each call.",
  }));
}

async function diagnoseContainer(sandbox: Sandbox): Promise<Diagnosis> {
  try {
    const image = (await sandbox.image?.()) as Image;
    return await tryWithNetwork(image.interpreter, sandbox);
  } catch (error) {
    return { ok: false, detail: `${sandbox.name} does not work, so no code can run.`, remedy: oneLine(error) };
  }
}

async function tryWithNetwork(interpreter: Interpreter, sandbox: Sandbox): Promise<Diagnosis> {
  const network = await sandbox.openNetwork((connection) => connection.destroy());
  await tryOut(interpreter, network ?? sandbox).finally(() => network?.close());
  if (network) {
    return { ok: true, detail: `${sandbox.name}: no network but for allowed hosts, only the workspace is writable` };
  }
  return {
    ok: false,
    detail: `${sandbox.name} works, but code can reach neither allowed hosts nor its own background servers.`,
    remedy: "Install nsenter (`sudo apt install util-linux`), and use a bubblewrap that is not setuid.",
  };
}

/** Installs nothing. */
export async function diagnosePackages(options: MachineOptions = {}): Promise<Diagnosis> {
  if (typeof options.sandbox === "object") return { ok: true, detail: "Code has the packages of the image." };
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

async function tryOut(interpreter: Interpreter, sandbox: Launcher | false): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "tsmanus-doctor-"));
  try {
    const code = "import csv, json\nopen('check.txt', 'w').close()";
    const exit = await runPython({
      interpreter,
      sandbox,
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
