import { dirname, join, relative, sep } from "node:path";
import { createContext, Script } from "node:vm";
import { legacyHookDecode } from "@exodus/bytes/encoding.js";
import ignore, { type Ignore } from "ignore";
import { TSManusError } from "../../core/errors.js";
import { findRepository } from "../git/repository.js";
import { readStart } from "../workspace/disk.js";
import { foldersBetween } from "../workspace/paths.js";
import type { WalkEntry } from "../workspace/walk.js";

const MAX_RULES_BYTES = 1024 * 1024;
/** For so many names. A rule with many stars can take any time, and holds up the process meanwhile. */
const MAX_MATCH_MS = 1000;
const NAMES_AT_ONCE = 200;
const CALL = new Script("work()");

/** The rules of one file, which apply below its folder. */
interface Layer {
  readonly folder: string;
  readonly rules: Ignore;
}

/** Applies the `.gitignore` files of a repository or, outside one, of the workspace. */
export class IgnoreRules {
  /** Whether anything was left out. */
  hasIgnored = false;
  /** For each folder that was entered, the deepest first. */
  readonly #layers = new Map<string, readonly Layer[]>();
  readonly #context = createContext({});

  /** `start` itself is searched, even if it is ignored. */
  static async from(root: string, start: string): Promise<IgnoreRules> {
    const repository = await findRepository(root);
    const top = repository?.top ?? root;
    const rules = new IgnoreRules();
    const excluded = repository ? await layersIn(join(repository.commonDir, "info", "exclude"), top) : [];
    rules.#layers.set(top, [...(await layersIn(join(top, ".gitignore"), top)), ...excluded]);
    for (const folder of [...foldersBetween(top, start), start]) await rules.#enter(folder);
    return rules;
  }

  /** The entries of a folder that are not ignored. Its parent must have come before it. */
  async filter(folder: string, entries: readonly WalkEntry[]): Promise<readonly WalkEntry[]> {
    const layers = await this.#enter(folder);
    if (layers.length === 0) return entries;
    const kept: WalkEntry[] = [];
    for (let at = 0; at < entries.length; at += NAMES_AT_ONCE) {
      const some = entries.slice(at, at + NAMES_AT_ONCE);
      kept.push(...(await this.#inTime(() => some.filter((entry) => !isIgnored(layers, entry)))));
    }
    this.hasIgnored ||= kept.length < entries.length;
    return kept;
  }

  async #enter(folder: string): Promise<readonly Layer[]> {
    const known = this.#layers.get(folder);
    if (known) return known;
    // Where another file's rule lets the folder in, this one's must not go on ignoring all that is in it.
    const admitting = (layer: Layer): Layer => {
      const name = nameFor(layer, { path: folder, kind: "folder" });
      if (!layer.rules.ignores(name)) return layer;
      return {
        ...layer,
        rules: newRules()
          .add(layer.rules)
          .add(`!/${name.replace(/[\\*?[\]]/g, "\\$&")}`),
      };
    };
    const above = await this.#inTime(() => (this.#layers.get(dirname(folder)) ?? []).map(admitting));
    const layers = [...(await layersIn(join(folder, ".gitignore"), folder)), ...above];
    this.#layers.set(folder, layers);
    return layers;
  }

  async #inTime<Result>(work: () => Result): Promise<Result> {
    await new Promise((done) => setImmediate(done));
    this.#context.work = work;
    try {
      return CALL.runInContext(this.#context, { timeout: MAX_MATCH_MS }) as Result;
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw cause;
      throw new TSManusError("invalid_input", "A rule of .gitignore has too many stars to be applied.", { cause });
    }
  }
}

function newRules(): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true });
}

async function layersIn(path: string, folder: string): Promise<Layer[]> {
  const file = await readStart({ path, name: ".gitignore" }, MAX_RULES_BYTES).catch(() => undefined);
  return file ? [{ folder, rules: newRules().add(legacyHookDecode(file.bytes, "utf-8")) }] : [];
}

function nameFor({ folder }: Layer, { path, kind }: WalkEntry): string {
  return relative(folder, path).split(sep).join("/") + (kind === "folder" ? "/" : "");
}

function isIgnored(layers: readonly Layer[], entry: WalkEntry): boolean {
  for (const layer of layers) {
    const { ignored, unignored } = layer.rules.test(nameFor(layer, entry));
    if (ignored || unignored) return ignored;
  }
  return false;
}
