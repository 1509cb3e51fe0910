import { messageOf, TSManusError } from "../../core/errors.js";
import type { Extension } from "../../core/extension.js";
import { isRecord } from "../../core/json.js";
import { importModule } from "./importer.js";

/** An extension, the name or path of a module, or that with the options for the module's function. */
export type ExtensionEntry = Extension | string | readonly [module: string, options: unknown];

/**
 * Loads the entries that name a module, in order. Its default export is an extension, or a function of the options that
 * gives one. Modules are looked up from the file `from`, such as `import.meta.url`.
 */
export async function loadExtensions(entries: readonly ExtensionEntry[], from: string | URL): Promise<Extension[]> {
  if (!Array.isArray(entries) || !from) {
    throw new TSManusError(
      "invalid_config",
      "loadExtensions needs a list, and import.meta.url to look modules up from.",
    );
  }
  const extensions: Extension[] = [];
  const made: Extension[] = [];
  try {
    for (const entry of entries) {
      const isNamed = typeof entry === "string" || Array.isArray(entry);
      const extension = isNamed ? await load(typeof entry === "string" ? [entry] : entry, String(from)) : entry;
      extensions.push(extension);
      if (isNamed) made.push(extension);
    }
    return extensions;
  } catch (error) {
    // No runtime will close them, and one may hold a connection that keeps the process alive.
    await Promise.allSettled(made.map(async (extension) => extension.close?.()));
    throw error;
  }
}

async function load([name, options, ...rest]: readonly unknown[], from: string): Promise<Extension> {
  if (typeof name !== "string" || name === "" || rest.length > 0) {
    throw new TSManusError("invalid_config", 'Name an extension as "module" or as ["module", options].');
  }
  const wrong = (problem: string, cause?: unknown): TSManusError =>
    new TSManusError("invalid_config", `The extension ${name} ${problem}`, { cause });
  const exported = await importModule(name, from);
  let extension = exported.default ?? exported;
  if (typeof extension === "function") {
    try {
      extension = await extension(options ?? {});
    } catch (cause) {
      throw wrong(`failed to start: ${messageOf(cause)}`, cause);
    }
  } else if (options !== undefined) {
    throw wrong("takes no options: its default export is not a function.");
  }
  if (isRecord(extension) && typeof extension.name === "string") return extension as unknown as Extension;
  throw wrong("must export { name, tools?, wrapModel?, wrapTool? } as its default, or a function that gives that.");
}
