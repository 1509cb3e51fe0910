import { readFileSync } from "node:fs";

export const PACKAGE_ROOT = new URL("../../", import.meta.url);

interface Manifest {
  readonly name: string;
  readonly version: string;
  readonly exports: Readonly<Record<string, string | { readonly default: string }>>;
}

export const MANIFEST = JSON.parse(readFileSync(new URL("package.json", PACKAGE_ROOT), "utf8")) as Manifest;
