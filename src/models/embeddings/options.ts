import { TSManusError } from "../../core/errors.js";
import { checkNames } from "../../core/settings.js";
import { sha256 } from "../../core/text.js";

/** Some models are trained with a fixed phrase before each text, such as `query: ` and `passage: `. */
export interface Prefixes {
  readonly queryPrefix?: string;
  readonly memoryPrefix?: string;
}

/** `types` gives each setting's `typeof`. Messages never repeat a value, since it may be a key. */
export function checkTypes(owner: string, options: unknown, types: Readonly<Record<string, string>>): void {
  if (typeof options !== "object" || options === null) {
    throw new TSManusError("invalid_config", `The options of ${owner} must be an object.`);
  }
  const all: Record<string, string> = { ...types, queryPrefix: "string", memoryPrefix: "string" };
  checkNames(owner, options, Object.keys(all));
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || typeof value === all[name]) continue;
    throw new TSManusError("invalid_config", `${name} of ${owner} must be of type ${all[name]}.`);
  }
}

export function prefixed(texts: readonly string[], purpose: "query" | "memory", prefixes: Prefixes): string[] {
  const prefix = (purpose === "query" ? prefixes.queryPrefix : prefixes.memoryPrefix) ?? "";
  return texts.map((text) => prefix + text);
}

/** Another prefix makes other vectors. */
export function embedderId(model: string, { memoryPrefix }: Prefixes): string {
  return memoryPrefix ? `${model}+${sha256(memoryPrefix).slice(0, 8)}` : model;
}
