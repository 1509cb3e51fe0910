import { resolve } from "node:path";
import { messageOf } from "../../core/errors.js";
import { type Additions, withAdditions } from "../packages/additions.js";
import { defaultPackageCache, PackageCache } from "../packages/cache.js";
import { inventoryOf, WELL_KNOWN } from "../packages/inventory.js";
import { minorOf, PythonEnvironment } from "../packages/python-environment.js";
import { eraseExtras, extrasOf, installForNode, type Owner, openExtras } from "../packages/workspace-packages.js";
import { bwrapFinder, type FindBwrap } from "../process/code-tool.js";
import { findInterpreter, type Interpreter, type Toolchain } from "./interpreter.js";

export interface PackageOptions {
  /** Defaults to `tsmanus/packages` in the user's cache folder. */
  readonly cacheDir?: string;
  /** Gets a line of text for each step of an installation. */
  readonly onProgress?: (line: string) => void;
}

export interface MachineOptions {
  readonly python?: string;
  readonly sandbox?: "auto" | false;
  readonly packages?: boolean | PackageOptions;
  /** Further folders that sandboxed code may read and not write, at their own paths. */
  readonly readOnly?: readonly string[];
}

const NO_ADDITIONS: Additions = { folders: [], programs: [], env: {} };

/** What an agent's Python and its shell share, so that neither can change what is protected from the other. */
export class Machine {
  readonly findBwrap: FindBwrap;
  readonly mayInstall: boolean;
  readonly cache: PackageCache;
  readonly #python: string | undefined;
  readonly #readOnly: Additions;
  readonly #report: (line: string) => void;
  #interpreter: Interpreter | undefined;
  #environment: Promise<PythonEnvironment> | undefined;
  #swept: Promise<void> | undefined;
  #absence: unknown;

  constructor({ python, sandbox, packages = false, readOnly = [] }: MachineOptions) {
    const { cacheDir, onProgress } = typeof packages === "object" ? packages : ({} as PackageOptions);
    this.findBwrap = bwrapFinder(sandbox);
    this.mayInstall = packages !== false;
    this.cache = new PackageCache(resolve(cacheDir ?? defaultPackageCache()));
    this.#python = python;
    this.#readOnly = { ...NO_ADDITIONS, folders: readOnly.map((folder) => resolve(folder)) };
    this.#report = (line) => onProgress?.(line);
  }

  /** With the starter set, the fonts and the owner's packages. Where the cache cannot be written, it has none. */
  async interpreter(owner?: Owner): Promise<Interpreter> {
    const interpreter = await this.#own();
    const environment = await this.environment();
    this.#swept ??= this.cache.sweep();
    await this.#swept;
    const extras = this.mayInstall && owner ? extrasOf(this.cache, owner) : undefined;
    const additions = await environment.additions(extras).catch(() => NO_ADDITIONS);
    return [additions, await this.#extras(owner), this.#readOnly].reduce(withAdditions, interpreter);
  }

  /** For a shell, which can run without Python. */
  async forShell(program: string, owner: Owner): Promise<Toolchain> {
    if (await this.#ownIfAny()) return this.interpreter(owner);
    const needs = { program, prefixes: [], installation: [], libraries: [] };
    return [await this.#extras(owner), this.#readOnly].reduce<Toolchain>(withAdditions, { needs, env: {} });
  }

  /** Throws `missing_dependency` without Python. */
  async environment(): Promise<PythonEnvironment> {
    const settings = { interpreter: await this.#own(), bwrap: await this.findBwrap(), report: this.#report };
    const { cache, mayInstall } = this;
    this.#environment ??= PythonEnvironment.open({ ...settings, cache, mayInstall });
    return this.#environment;
  }

  /** Installs what these modules need of the starter set and the fonts. Returns why that failed, if it did. */
  async provide(modules: ReadonlySet<string>, signal: AbortSignal): Promise<string | undefined> {
    if (modules.size === 0) return undefined;
    try {
      await (await this.environment()).provide(modules, signal);
      return undefined;
    } catch (error) {
      signal.throwIfAborted();
      return messageOf(error);
    }
  }

  /** Whether the user's interpreter or the starter set has this module now. */
  async has(module: string): Promise<boolean> {
    const environment = await this.environment().catch(() => undefined);
    return (await environment?.inventory())?.modules.has(module) === true;
  }

  async install(owner: Owner, kind: "python" | "node", names: readonly string[], signal: AbortSignal): Promise<void> {
    const extras = extrasOf(this.cache, owner);
    if (kind === "python") return (await this.environment()).install(extras, names, signal);
    this.#report(`Installing ${names.join(", ")}`);
    await installForNode(this.cache, extras, names, signal);
  }

  /** Removes what was installed for a workspace. Call it before the folder is removed. */
  erasePackages(workspace: string): Promise<void> {
    return eraseExtras(this.cache, workspace);
  }

  /** A few short lines for the model: its Python, the packages that it can import, and what it cannot do. Never throws. */
  async describe(): Promise<string> {
    const interpreter = await this.#ownIfAny().catch(() => undefined);
    const lines = [interpreter ? await this.#describePython(interpreter) : "Python is not installed."];
    if (await this.findBwrap()) lines.push("Code has no network, and can write only in the workspace.");
    return lines.join("\n");
  }

  async #describePython(interpreter: Interpreter): Promise<string> {
    const environment = await this.environment().catch(() => undefined);
    const { modules } = await (environment?.inventory() ?? inventoryOf(interpreter.needs.libraries));
    const state = await environment?.starterState().catch(() => undefined);
    const coming = state === "on-first-need" ? environment?.lacked.map(({ module }) => module) : [];
    const known = WELL_KNOWN.filter((name) => modules.has(name) || coming?.includes(name));
    return [
      `Python ${minorOf(interpreter)}${known.length > 0 ? ` with ${known.join(", ")}` : ""}.`,
      state === "offline" && "Offline: no package can be installed.",
      !known.includes("pandas") && "There is no pandas: use the standard library.",
    ]
      .filter(Boolean)
      .join(" ");
  }

  async #extras(owner: Owner | undefined): Promise<Additions> {
    if (!this.mayInstall || !owner) return NO_ADDITIONS;
    return openExtras(this.cache, extrasOf(this.cache, owner)).catch(() => NO_ADDITIONS);
  }

  /**
   * Looking for an interpreter runs it outside the sandbox, and code that runs without one could put one where it is
   * looked for. So one that was named must work, and a search that failed is not made again.
   */
  async #ownIfAny(): Promise<Interpreter | undefined> {
    try {
      return await this.#own();
    } catch (error) {
      if (this.#python) throw error;
      this.#absence = error;
      return undefined;
    }
  }

  async #own(): Promise<Interpreter> {
    if (this.#absence) throw this.#absence;
    this.#interpreter ??= await findInterpreter(this.#python);
    return this.#interpreter;
  }
}
