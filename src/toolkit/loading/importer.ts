import { join } from "node:path";
import { messageOf, TSManusError } from "../../core/errors.js";
import { nodeRequire, packageFolder, readManifest } from "../../packaging/location.js";

/** Imports a user's module, in JavaScript or TypeScript. A name or a relative path is looked up from the file `from`. */
export async function importModule(specifier: string, from: string): Promise<Record<string, unknown>> {
  const folder = packageFolder(`Loading ${specifier}`);
  // jiti finds its compiler by a relative path, so it cannot be bundled.
  const { createJiti } = nodeRequire(folder)("jiti") as typeof import("jiti");
  // No cache on disk, since a module may hold keys.
  const jiti = createJiti(from, { alias: ownEntryPoints(folder), fsCache: false });
  try {
    return await jiti.import(specifier);
  } catch (cause) {
    const problem = messageOf(cause).split("\nRequire stack:")[0];
    throw new TSManusError("invalid_config", `Cannot load ${specifier}: ${problem}`, { cause });
  }
}

/** Lets a module import this package from a folder where it is not installed. */
function ownEntryPoints(folder: string): Record<string, string> {
  const { name, exports } = readManifest(folder);
  return Object.fromEntries(
    Object.entries(exports).map(([subpath, target]) => [
      name + subpath.slice(1),
      join(folder, typeof target === "string" ? target : target.default),
    ]),
  );
}
