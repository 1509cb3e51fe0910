import { TSManusError } from "./errors.js";

/** Throws unless each setting is absent or a number of at least `least`. */
export function checkCounts(owner: string, settings: Readonly<Record<string, unknown>>, least: number = 1): void {
  for (const [name, value] of Object.entries(settings)) {
    if (value === undefined || (typeof value === "number" && value >= least)) continue;
    const found = typeof value === "string" ? JSON.stringify(value) : String(value);
    throw new TSManusError(
      "invalid_config",
      `${name} of ${owner} must be a number of at least ${least}, not ${found}.`,
    );
  }
}

/** Throws on a setting that does not exist, since a misspelt guard would silently be off. */
export function checkNames(owner: string, settings: object, known: readonly string[]): void {
  const unknown = Object.keys(settings).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new TSManusError("invalid_config", `"${unknown}" is not a setting of ${owner}. It has: ${known.join(", ")}.`);
}
