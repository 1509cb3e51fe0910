import { lstat } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { foldersBetween, followLinks, isWithin } from "../workspace/paths.js";
import { findProtected, type ProtectedPath } from "../workspace/protection.js";
import type { Workspace } from "../workspace/workspace.js";

const PROGRAM_FOLDERS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"];

/** Not all of /usr and /etc: applications live in /usr/src/app, and /etc holds passwords. */
const SYSTEM_PATHS: readonly string[] = [
  ...["", "/usr", "/usr/local"].flatMap((prefix) => PROGRAM_FOLDERS.map((name) => `${prefix}/${name}`)),
  ...[
    ...["alternatives", "ld.so.cache", "localtime", "timezone", "os-release", "hosts", "nsswitch.conf"],
    ...["fonts", "matplotlibrc", "mime.types", "ssl/certs", "ssl/openssl.cnf"],
  ].map((name) => `/etc/${name}`),
  "/nix/store",
];

/** What a program needs to read beyond the system's own files. */
export interface Needs {
  /** The program's installation. It is read-only even where it lies in the workspace. */
  readonly installation: readonly string[];
  /** Folders of libraries. One that would open up the home folder or the current directory is left out. */
  readonly libraries: readonly string[];
}

/**
 * - `show`, `link`: bring in a path of the host, read-only. `veil`: take out a private folder that came with one.
 * - `pin`: make a folder of the workspace a mount point, so that it cannot be renamed with what is protected in it.
 */
export type Mount =
  | { readonly kind: "show" | "veil" | "workspace" | "pin" | "read-only"; readonly path: string }
  | { readonly kind: "hidden"; readonly path: string; readonly folder: boolean }
  | { readonly kind: "link"; readonly path: string; readonly target: string };

type Access = "none" | "read" | "write";

/** What a mount leaves at its path, and over what it has any point. */
const RULES: Readonly<Record<Mount["kind"], { readonly gives: Access; readonly over: readonly Access[] }>> = {
  link: { gives: "none", over: ["none"] },
  show: { gives: "read", over: ["none"] },
  veil: { gives: "none", over: ["read"] },
  workspace: { gives: "write", over: ["none", "read"] },
  pin: { gives: "write", over: ["write"] },
  "read-only": { gives: "read", over: ["write"] },
  hidden: { gives: "none", over: ["read", "write"] },
};

export async function systemMounts(): Promise<Mount[]> {
  return (await Promise.all(SYSTEM_PATHS.map(show))).flat();
}

/** The whole file system of a sandbox. */
export async function workspaceMounts(workspace: Workspace, needs: Needs): Promise<Mount[]> {
  const { root } = workspace;
  const inside = ({ path }: Mount): boolean => isWithin(root, path);
  const personal = [(await followLinks(homedir())).real, process.cwd(), dirname(root)];
  const opensPersonal = ({ path }: Mount): boolean => personal.some((folder) => isWithin(path, folder));

  const installation = (await Promise.all(needs.installation.map(show))).flat();
  // Code can replace what is in the workspace with a link, so a library that is reached through it is not followed.
  const libraries = (await Promise.all(needs.libraries.map(show)))
    .filter((route) => !route.some(inside) && !route.some(opensPersonal))
    .flat();
  const shown = (mounts: Mount[]): string[] => mounts.filter(({ kind }) => kind === "show").map(({ path }) => path);
  const protectedPaths: ProtectedPath[] = [
    ...shown(installation.filter(inside)).map((path) => ({ path, protection: "read-only" as const })),
    ...workspace.protectedPaths,
    ...(await findProtected(shown(libraries), [])),
  ];
  return [
    ...(await systemMounts()),
    ...installation,
    ...libraries,
    ...personal.map((path) => ({ kind: "veil" as const, path })),
    { kind: "workspace", path: root },
    ...(await Promise.all(protectedPaths.map((entry) => protect(root, entry)))).flat(),
  ];
}

async function show(path: string): Promise<Mount[]> {
  const route = await followLinks(path).catch(() => undefined);
  if (!route || !(await lstat(route.real).catch(() => undefined))) return [];
  return [...route.links.map((link) => ({ kind: "link" as const, ...link })), { kind: "show", path: route.real }];
}

async function protect(root: string, { path, protection }: ProtectedPath): Promise<Mount[]> {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats) return [];
  const pins = isWithin(root, path) ? foldersBetween(root, path) : [];
  return [
    ...pins.map((folder) => ({ kind: "pin" as const, path: folder })),
    protection === "hidden" ? { kind: "hidden", path, folder: stats.isDirectory() } : { kind: "read-only", path },
  ];
}

/** Bubblewrap's arguments for the mounts, outermost first, without those that would change nothing or undo another. */
export function mountArguments(mounts: readonly Mount[]): string[] {
  const made: Mount[] = [];
  for (const mount of mounts.toSorted((a, b) => a.path.length - b.path.length)) {
    const cover = made.findLast(({ path }) => isWithin(path, mount.path));
    if (cover?.path === mount.path && ["link", "veil", "pin"].includes(mount.kind)) continue;
    if (RULES[mount.kind].over.includes(cover ? RULES[cover.kind].gives : "none")) made.push(mount);
  }
  const emptied = made.filter((mount) => mount.kind === "veil" || (mount.kind === "hidden" && mount.folder));
  return [
    ...["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
    ...made.flatMap(argumentsOf),
    ...emptied.flatMap(({ path }) => ["--remount-ro", path]),
    ...["--remount-ro", "/"],
  ];
}

function argumentsOf(mount: Mount): string[] {
  switch (mount.kind) {
    case "link":
      return ["--symlink", mount.target, mount.path];
    case "show":
    case "read-only":
      return ["--ro-bind", mount.path, mount.path];
    case "workspace":
    case "pin":
      return ["--bind", mount.path, mount.path];
    case "veil":
      return ["--tmpfs", mount.path];
    case "hidden":
      return mount.folder ? ["--tmpfs", mount.path] : ["--ro-bind", "/dev/null", mount.path];
  }
}
