import { readFileSync } from "node:fs";

/** This file is two folders deep, here and in the build. */
export const PACKAGE_ROOT = new URL("../../", import.meta.url);

interface Manifest {
  readonly name: string;
  readonly version: string;
  readonly exports: Readonly<Record<string, string | { readonly default: string }>>;
}

export function readManifest(): Manifest {
  return JSON.parse(readFileSync(new URL("package.json", PACKAGE_ROOT), "utf8")) as Manifest;
}
