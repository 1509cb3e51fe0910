import { join } from "node:path";
import { messageOf, TSManusError } from "../../core/errors.js";
import { makeFolder } from "../../stores/state-folder.js";
import { followLinks, isWithin } from "../workspace/paths.js";
import { STATE_FOLDER } from "../workspace/protection.js";
import { MAX_SURVEYED_ENTRIES, type Survey, survey } from "../workspace/survey.js";
import type { Workspace } from "../workspace/workspace.js";
import { describeLimit, type Limits, MB, underLimits } from "./limits.js";
import { type Mount, mountArguments, type Needs, systemMounts, TEMP_FOLDERS, workspaceMounts } from "./mounts.js";
import { findProgram, runProcess } from "./run-process.js";
import { findSettings, guardAgainstCrash, restoreSettings, type Settings } from "./settings-watch.js";

const PROBE_TIMEOUT_MS = 15_000;
const SPARE_MB = 1;
/** Each takes a few mounts, and bubblewrap takes 9,000 arguments. */
const MAX_SECRETS = 500;

/** No `--new-session`: the job has no terminal to guard, and must stay in the process group that gets killed. */
const ISOLATION: readonly string[] = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent"];

export type Sandbox =
  | { readonly works: true; readonly bwrap: string }
  | { readonly works: false; readonly problem: string; readonly remedy: string };

/** What one call's code is confined to. */
export interface Confinement {
  /** The path of bubblewrap. */
  readonly bwrap: string;
  readonly workspace: Workspace;
  readonly needs: Needs;
  readonly limits: Limits;
}

/** How to start and watch a sandbox for one call. */
export interface SandboxSetup {
  readonly bwrap: string;
  /** Bubblewrap's arguments, up to the program. */
  readonly args: readonly string[];
  readonly limits: Limits;
  readonly tempFolders: readonly string[];
  /** Measures the workspace, and describes the violation if it has grown too large. */
  readonly checkWorkspace: () => Promise<string | undefined>;
  /** Undoes changes to the settings files, and returns a note for each. */
  readonly restoreSettings: () => Promise<string[]>;
}

interface Layout {
  readonly mounts: readonly Mount[];
  readonly settings: Settings;
}

/**
 * Jobs that overlap in a workspace share the layout that was found while none ran. Otherwise one job's code could
 * swap a path for a link just as it is mounted for another, or have its new settings file pass for the user's.
 */
const layouts = new Map<string, { readonly layout: Promise<Layout>; jobs: number }>();

const sizeSupport = new Map<string, boolean>();

/** Tries bubblewrap on a program that does nothing. */
export async function findSandbox(): Promise<Sandbox> {
  if (process.platform !== "linux") {
    const remedy = "Run on Linux or in WSL 2, with bubblewrap installed.";
    return { works: false, problem: `There is no sandbox for ${process.platform}.`, remedy };
  }
  const bwrap = await findProgram("bwrap");
  if (!bwrap) {
    const remedy = "Install it, for example with `apt install bubblewrap` or `dnf install bubblewrap`.";
    return { works: false, problem: "bubblewrap (bwrap) is not on the PATH.", remedy };
  }
  try {
    const args = [...ISOLATION, ...mountArguments(await systemMounts()), "/bin/sh", "-c", ":"];
    const { code, output } = await runProcess({ program: bwrap, args, cwd: "/", env: {}, timeoutMs: PROBE_TIMEOUT_MS });
    if (code !== 0) throw new Error(`A shell in the sandbox ended with code ${code}. ${output}`.trim());
    return { works: true, bwrap };
  } catch (error) {
    const remedy = "Allow bwrap to make user namespaces: in AppArmor, or in the container's seccomp profile.";
    return { works: false, problem: messageOf(error), remedy };
  }
}

/**
 * Gives `use` the setup of a sandbox, and afterwards restores the settings files. By then `use` must have ended or
 * paused its code. `before` is the workspace as it is now.
 */
export async function inSandbox<Result>(
  confinement: Confinement,
  before: Survey,
  use: (setup: SandboxSetup) => Promise<Result>,
): Promise<{ result: Result; notes: string[] }> {
  const { workspace, needs } = confinement;
  checkSurvey(before);
  const key = JSON.stringify([workspace.root, workspace.protect, needs]);
  const shared = layouts.get(key) ?? { layout: findLayout(workspace, needs, before), jobs: 0 };
  layouts.set(key, shared);
  shared.jobs++;
  let endGuard: (() => void) | undefined;
  try {
    const layout = await shared.layout;
    const setup = await setUp(confinement, layout, before);
    endGuard = guardAgainstCrash(workspace, layout.settings);
    const notes: string[] = [];
    const result = await use(setup).finally(async () => notes.push(...(await setup.restoreSettings())));
    return { result, notes };
  } finally {
    endGuard?.();
    if (--shared.jobs === 0) layouts.delete(key);
  }
}

/** A workspace that was too large from the start may still grow a little, so that work in it can go on. */
export function workspaceViolation(limits: Limits, before: Survey, now: Survey): string | undefined {
  if (!now.complete) return `Sandbox limit: ${MAX_SURVEYED_ENTRIES} files and folders in the workspace.`;
  const allowed = isFull(limits, before) ? before.bytes + SPARE_MB * MB : limits.workspaceMb * MB;
  return now.bytes > allowed ? describeLimit(limits, "workspaceMb") : undefined;
}

function isFull({ workspaceMb }: Limits, { bytes }: Survey): boolean {
  return bytes > workspaceMb * MB;
}

function checkSurvey({ complete, secrets }: Survey): void {
  if (complete && secrets.length <= MAX_SECRETS) return;
  const excess = complete
    ? `${MAX_SECRETS} .env files and locked folders`
    : `${MAX_SURVEYED_ENTRIES} files and folders`;
  const problem = `The workspace has more than ${excess}, so its keys cannot be hidden and nothing ran.`;
  throw new TSManusError("missing_dependency", `${problem} Use a smaller folder as the workspace.`);
}

async function setUp(confinement: Confinement, { mounts, settings }: Layout, before: Survey): Promise<SandboxSetup> {
  const { bwrap, workspace, limits } = confinement;
  // Each hard limit lies above the measured one, so that the measurement sees the violation and can name it.
  const canSize = Number.isFinite(limits.tempMb) && (await takesSize(bwrap));
  const tempBytes = canSize ? Math.ceil((limits.tempMb + SPARE_MB) * MB) : undefined;
  const fileMb = isFull(limits, before) ? 2 * SPARE_MB : limits.workspaceMb + SPARE_MB;
  return {
    bwrap,
    args: [
      ...ISOLATION,
      ...mountArguments(mounts, tempBytes),
      ...["--chdir", workspace.root, "--json-status-fd", "3", "--"],
      ...underLimits(limits, fileMb),
    ],
    limits,
    tempFolders: TEMP_FOLDERS.filter((folder) => !isWithin(workspace.root, folder)),
    checkWorkspace: async () => workspaceViolation(limits, before, await survey(workspace, true)),
    restoreSettings: () => restoreSettings(workspace, settings),
  };
}

/** `--size` came with bubblewrap 0.7. */
async function takesSize(bwrap: string): Promise<boolean> {
  if (!sizeSupport.has(bwrap)) {
    const help = await runProcess({ program: bwrap, args: ["--help"], cwd: "/", env: {}, timeoutMs: PROBE_TIMEOUT_MS });
    sizeSupport.set(bwrap, help.output.includes("--size"));
  }
  return sizeSupport.get(bwrap) === true;
}

async function findLayout(workspace: Workspace, needs: Needs, { secrets }: Survey): Promise<Layout> {
  // Only what exists can be hidden, and code must not be the one to make the folder of the next command's journal.
  const state = join(process.cwd(), STATE_FOLDER);
  if (isWithin(workspace.root, state)) makeFolder(state);
  const links = (await followLinks(needs.program)).links.filter(({ path }) => isWithin(workspace.root, path));
  return { mounts: await workspaceMounts(workspace, needs, secrets), settings: await findSettings(workspace, links) };
}
