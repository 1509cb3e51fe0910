import { readdir } from "node:fs/promises";

/** What the model is told about, by the name that it imports. */
export const WELL_KNOWN: readonly string[] = [
  ...["pandas", "numpy", "scipy", "sklearn", "statsmodels", "matplotlib", "seaborn", "openpyxl"],
  ...["polars", "duckdb", "docx", "pptx", "pypdf"],
];

/** The versions of Python distributions, by normalized name. */
export type Versions = ReadonlyMap<string, string>;

export interface Inventory {
  /** The names that can be imported. */
  readonly modules: ReadonlySet<string>;
  readonly versions: Versions;
}

const MODULE = /^(\w+)(\.py|(\..+)?\.(so|pyd))?$/;
const METADATA = /^([\w.]+)-(\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?(?:\.(?:post|dev)\d+)*)(?:[+-].*)?\.(?:dist|egg)-info$/;

/** What these folders of an import path hold, found without running any of their code. The first folder wins. */
export async function inventoryOf(folders: readonly string[]): Promise<Inventory> {
  const names = (await Promise.all(folders.map((folder) => readdir(folder).catch(() => [])))).flat();
  const versions = new Map<string, string>();
  for (const name of names.toReversed()) {
    const [, distribution, version] = METADATA.exec(name) ?? [];
    if (distribution && version) versions.set(normalize(distribution), version);
  }
  return { modules: new Set(names.flatMap((name) => MODULE.exec(name)?.[1] ?? [])), versions };
}

/** The distribution that a requirement names, spelled as an index spells it. */
export function normalize(requirement: string): string {
  return requirement
    .replace(/[^\w.-].*/, "")
    .replace(/[_.-]+/g, "-")
    .toLowerCase();
}
