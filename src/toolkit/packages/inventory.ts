import { readdir } from "node:fs/promises";

/** What the model is told about, by the name that it imports. */
export const WELL_KNOWN: readonly string[] = [
  ...["pandas", "numpy", "scipy", "sklearn", "statsmodels", "matplotlib", "seaborn", "openpyxl"],
  ...["polars", "duckdb", "docx", "pptx", "pypdf"],
];

/** The names that can be imported from these folders, found without running any of their code. */
export async function modulesIn(folders: readonly string[]): Promise<Set<string>> {
  const names = await Promise.all(folders.map((folder) => readdir(folder).catch(() => [])));
  return new Set(names.flat().flatMap((name) => /^(\w+)(\.py|(\..+)?\.(so|pyd))?$/.exec(name)?.[1] ?? []));
}
