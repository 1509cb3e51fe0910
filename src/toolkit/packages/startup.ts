import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { keyOf, type PackageCache } from "./cache.js";
import { FONT_SETUP } from "./font-script.js";

/**
 * Loaded by every Python that a model's code starts. Each entry of `sites` is a folder of installations.
 * - They come after the user's own packages, and are looked for again at each import, since Python may outlive a call.
 * - The `sitecustomize` that this one takes the place of still runs.
 */
const SITE_CUSTOMIZE = `
import os, sys
from importlib.machinery import PathFinder

HERE = os.path.dirname(__file__)
setting = lambda name: os.environ.get("TSMANUS_" + name, "")
sites = setting("SITES").split(os.pathsep) if setting("PYTHON") == "%d.%d" % sys.version_info[:2] else []
added = set()

def add_installations():
    for parent in filter(os.path.isdir, sites):
        for folder in [os.path.join(parent, name) for name in sorted(os.listdir(parent))]:
            if folder in added:
                continue
            added.add(folder)
            import site
            length = len(sys.path)
            site.addsitedir(folder)
            if HERE in sys.path:
                new, sys.path[length:] = sys.path[length:], []
                sys.path[sys.path.index(HERE):sys.path.index(HERE)] = new
${FONT_SETUP}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if path is None:
            add_installations()
        return font_manager_spec(path) if name == "matplotlib.font_manager" else None

sys.path[:] = [path for path in sys.path if path != HERE]
replaced = PathFinder.find_spec("sitecustomize")
sys.path.append(HERE)
add_installations()
sys.meta_path.insert(0, Finder)
if replaced and replaced.loader:
    from importlib.util import module_from_spec
    replaced.loader.exec_module(module_from_spec(replaced))
`;

/** Loaded by every Node that a model's code starts. What a script cannot find is looked for in the installations. */
const NODE_STARTUP = `
const { delimiter, join } = require("path");
const Module = require("module");
const parent = process.env.TSMANUS_NODE_MODULES;
const projects = require("fs").existsSync(parent) ? require("fs").readdirSync(parent).sort().reverse() : [];
if (projects.length > 0) {
  const { pathToFileURL } = require("url");
  const folders = projects.map((name) => join(parent, name, "node_modules"));
  process.env.NODE_PATH = [process.env.NODE_PATH, ...folders].filter(Boolean).join(delimiter);
  Module._initPaths();
  if (Module.register && require("worker_threads").isMainThread) {
    const data = folders.map((folder) => pathToFileURL(folder).href);
    Module.register("./resolve.mjs", pathToFileURL(__filename), { data });
  }
}
`;

const NODE_RESOLVE = `
let places;
export function initialize(data) {
  places = data;
}
export async function resolve(specifier, context, next) {
  let first;
  for (const parentURL of [context.parentURL, ...(/^[./]/.test(specifier) ? [] : places)]) {
    try {
      return await next(specifier, { ...context, parentURL });
    } catch (error) {
      if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
      first ??= error;
    }
  }
  throw first;
}
`;

export const NODE_STARTUP_FILE = "startup.cjs";

const FILES = { "sitecustomize.py": SITE_CUSTOMIZE, [NODE_STARTUP_FILE]: NODE_STARTUP, "resolve.mjs": NODE_RESOLVE };

/** The folder of the scripts that run when Python or Node starts. */
export function startupOf(cache: PackageCache): string {
  return join(cache.root, `startup-${keyOf(FILES)}`);
}

export function makeStartup(cache: PackageCache): Promise<void> {
  return cache.make(startupOf(cache), async (draft) => {
    for (const [name, text] of Object.entries(FILES)) await writeFile(join(draft, name), text);
    return draft;
  });
}
