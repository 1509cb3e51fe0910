import { readFileSync } from "node:fs";

const PACKAGE_ROOT = new URL("../../", import.meta.url);

interface Manifest {
  readonly version: string;
}

export const MANIFEST = JSON.parse(readFileSync(new URL("package.json", PACKAGE_ROOT), "utf8")) as Manifest;
