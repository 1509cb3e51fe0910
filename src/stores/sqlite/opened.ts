import { realpathSync } from "node:fs";

const opened = new Set<string>();

/** Notes a file that holds runs or memories, so that an agent's tools are kept from it wherever it lies. */
export function noteOpened(path: string): void {
  if (path !== ":memory:") opened.add(realpathSync(path));
}

/** With links followed. */
export function openedFiles(): string[] {
  return [...opened];
}
