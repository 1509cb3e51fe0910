import { modulesIn, WELL_KNOWN } from "../packages/inventory.js";
import { bwrapFinder, type FindBwrap } from "../process/code-tool.js";
import { findInterpreter, type Interpreter } from "./interpreter.js";

export interface MachineOptions {
  readonly python?: string;
  readonly sandbox?: "auto" | false;
}

/** What an agent's Python and its shell share, so that neither can change what is protected from the other. */
export class Machine {
  readonly findBwrap: FindBwrap;
  readonly #python: string | undefined;
  #interpreter: Interpreter | undefined;
  #absence: unknown;

  constructor({ python, sandbox }: MachineOptions) {
    this.findBwrap = bwrapFinder(sandbox);
    this.#python = python;
  }

  async interpreter(): Promise<Interpreter> {
    if (this.#absence) throw this.#absence;
    this.#interpreter ??= await findInterpreter(this.#python);
    return this.#interpreter;
  }

  /**
   * For code that can run without Python. Looking for an interpreter runs it outside the sandbox, and such code could
   * put one where it is looked for. So one that was named must work, and a search that failed is not made again.
   */
  async interpreterIfAny(): Promise<Interpreter | undefined> {
    try {
      return await this.interpreter();
    } catch (error) {
      if (this.#python) throw error;
      this.#absence = error;
      return undefined;
    }
  }

  /** A few short lines for the model: its Python, the packages that it can import, and what it cannot do. Never throws. */
  async describe(): Promise<string> {
    const interpreter = await this.interpreterIfAny().catch(() => undefined);
    const lines = [interpreter ? await this.#describePython(interpreter) : "Python is not installed."];
    if (await this.findBwrap()) lines.push("Code has no network, and can write only in the workspace.");
    return lines.join("\n");
  }

  async #describePython({ version, needs }: Interpreter): Promise<string> {
    const modules = await modulesIn(needs.libraries);
    const known = WELL_KNOWN.filter((name) => modules.has(name));
    const python = `Python ${version.split(".", 2).join(".")}`;
    return known.length > 0
      ? `${python} with ${known.join(", ")}.`
      : `${python} without pandas: use its standard library.`;
  }
}
