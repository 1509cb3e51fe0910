import { mkdir, realpath, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { Additions } from "./additions.js";
import { installationsIn, keyOf, newInstallation, type PackageCache } from "./cache.js";
import { installModules } from "./npm.js";
import { makeStartup, NODE_STARTUP_FILE, startupOf } from "./startup.js";

/** Whose installations these are. Tenants that share a workspace do not share them. */
export interface Owner {
  readonly tenant: string;
  /** The workspace's folder, with links followed. */
  readonly root: string;
}

/** The folder of all that is kept for one workspace. It is erased with it. */
export function keptFor(cache: PackageCache, root: string): string {
  return join(cache.root, "workspaces", keyOf(root));
}

/** The folder of what `install_packages` has installed for one owner. */
export function extrasOf(cache: PackageCache, { tenant, root }: Owner): string {
  return join(keptFor(cache, root), keyOf(tenant));
}

/** Makes the folder, since a sandbox that is running cannot be shown a new one. */
export async function openExtras(cache: PackageCache, extras: string): Promise<Additions> {
  await mkdir(extras, { recursive: true, mode: 0o700 });
  await makeStartup(cache);
  const startup = startupOf(cache);
  const projects = (await installationsIn(join(extras, "node"))).toReversed();
  return {
    folders: [startup, extras, process.execPath],
    programs: [dirname(process.execPath), ...projects.map((project) => join(project, "node_modules", ".bin"))],
    env: {
      TSMANUS_NODE_MODULES: join(extras, "node"),
      NODE_OPTIONS: `--require ${JSON.stringify(join(startup, NODE_STARTUP_FILE))}`,
    },
  };
}

export function installForNode(
  cache: PackageCache,
  extras: string,
  names: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  return cache.make(newInstallation(join(extras, "node")), (draft) => installModules(draft, names, signal));
}

/** Removes what was installed for a workspace, which must still be there. */
export async function eraseExtras(cache: PackageCache, workspace: string): Promise<void> {
  const root = await realpath(workspace).catch(() => resolve(workspace));
  await rm(keptFor(cache, root), { recursive: true, force: true });
}
