import { fileURLToPath } from "node:url";
import { messageOf, TSManusError } from "../../core/errors.js";
import { PACKAGE_ROOT, readManifest } from "../package.js";

/** Imports a user's module, in JavaScript or TypeScript. A name or a relative path is looked up from the file `from`. */
export async function importModule(specifier: string, from: string): Promise<Record<string, unknown>> {
  const { createJiti } = await import("jiti");
  // No cache on disk, since a module may hold keys.
  const jiti = createJiti(from, { alias: ownEntryPoints(), fsCache: false });
  try {
    return await jiti.import(specifier);
  } catch (cause) {
    const problem = messageOf(cause).split("\nRequire stack:")[0];
    throw new TSManusError("invalid_config", `Cannot load ${specifier}: ${problem}`, { cause });
  }
}

/** Lets a module import this package from a folder where it is not installed. */
function ownEntryPoints(): Record<string, string> {
  const { name, exports } = readManifest();
  return Object.fromEntries(
    Object.entries(exports).map(([subpath, target]) => [
      name + subpath.slice(1),
      fileURLToPath(new URL(typeof target === "string" ? target : target.default, PACKAGE_ROOT)),
    ]),
  );
}
