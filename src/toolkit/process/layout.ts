import { join } from "node:path";
import { TSManusError } from "../../core/errors.js";
import { makeFolder } from "../../stores/state-folder.js";
import { followLinks, isWithin } from "../workspace/paths.js";
import { STATE_FOLDER } from "../workspace/protection.js";
import { MAX_SURVEYED_ENTRIES, type Survey, survey } from "../workspace/survey.js";
import type { Workspace } from "../workspace/workspace.js";
import { gitView } from "./git/view.js";
import { describeLimit, type Limits, MB, SPARE_MB } from "./limits.js";
import { type Mount, type Needs, workspaceMounts } from "./mounts.js";
import type { Launcher, SandboxPlan } from "./sandbox.js";
import { findSettings, guardAgainstCrash, restoreSettings, type Settings } from "./settings-watch.js";

/** Each takes a few mounts, and bubblewrap takes 9,000 arguments. */
const MAX_SECRETS = 500;

/** What one call's code is confined to. */
export interface Confinement {
  readonly sandbox: Launcher;
  readonly workspace: Workspace;
  readonly needs: Needs;
  readonly limits: Limits;
  /** A folder of this workspace's own, outside it, for the copies of git's files that the sandbox shows. */
  readonly gitCopies?: string;
}

/** How to start and watch a sandbox for one call. */
export interface SandboxSetup {
  readonly sandbox: Launcher;
  readonly plan: SandboxPlan;
  /** Measures the workspace, and describes the violation if it has grown too large. */
  readonly checkWorkspace: () => Promise<string | undefined>;
  /** Undoes changes to the settings files, and returns a note for each. */
  readonly restoreSettings: () => Promise<string[]>;
}

interface Layout {
  readonly mounts: readonly Mount[];
  readonly settings: Settings;
  readonly reserved: string | undefined;
}

/**
 * Jobs that overlap in a workspace share the layout that was found while none ran. Otherwise one job's code could
 * swap a path for a link just as it is mounted for another, or have its new settings file pass for the user's.
 */
const layouts = new Map<string, { readonly layout: Promise<Layout>; jobs: number }>();

/** A job that goes on between calls. */
interface Lasting {
  readonly root: string;
  readonly layout: Layout;
  readonly end: () => Promise<void>;
}

const lasting = new Set<Lasting>();

/**
 * Gives `use` the setup of a sandbox, and afterwards restores the settings files. By then `use` must have ended or
 * paused its code. `before` is the workspace as it is now.
 *
 * A job that outlasts its call gives `end`, which must resolve only after this function has. It is called when a later
 * job finds other paths to protect, so that no layout stays in use for longer than it is right.
 */
export async function inSandbox<Result>(
  confinement: Confinement,
  before: Survey,
  use: (setup: SandboxSetup) => Promise<Result>,
  end?: () => Promise<void>,
): Promise<{ result: Result; notes: string[] }> {
  const { workspace, needs } = confinement;
  checkSurvey(before);
  await endOutdated(confinement, before);
  const key = JSON.stringify([workspace.root, workspace.protect, needs]);
  const shared = layouts.get(key) ?? { layout: findLayout(confinement, before), jobs: 0 };
  layouts.set(key, shared);
  shared.jobs++;
  let endGuard: (() => void) | undefined;
  let job: Lasting | undefined;
  try {
    const layout = await shared.layout;
    const setup = setUp(confinement, layout, before);
    job = end && { root: workspace.root, layout, end };
    if (job) lasting.add(job);
    endGuard = guardAgainstCrash(workspace, layout.settings, layout.reserved);
    const notes: string[] = [];
    const result = await use(setup).finally(async () => notes.push(...(await setup.restoreSettings())));
    return { result, notes };
  } finally {
    endGuard?.();
    if (job) lasting.delete(job);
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

async function endOutdated(confinement: Confinement, now: Survey): Promise<void> {
  const { root } = confinement.workspace;
  const jobs = [...lasting].filter((job) => job.root === root);
  if (jobs.length === 0) return;
  const inside = ({ mounts }: Layout): string => JSON.stringify(mounts.filter(({ path }) => isWithin(root, path)));
  const fresh = inside(await findLayout(confinement, now));
  await Promise.all(jobs.filter(({ layout }) => inside(layout) !== fresh).map(({ end }) => end()));
}

function setUp({ sandbox, workspace, limits }: Confinement, layout: Layout, before: Survey): SandboxSetup {
  // The hard limit lies above the measured one, so that the measurement sees the violation and can name it.
  const fileMb = isFull(limits, before) ? 2 * SPARE_MB : limits.workspaceMb + SPARE_MB;
  return {
    sandbox,
    plan: { mounts: layout.mounts, limits, fileMb },
    checkWorkspace: async () => workspaceViolation(limits, before, await survey(workspace, true)),
    restoreSettings: () => restoreSettings(workspace, layout.settings),
  };
}

async function findLayout({ workspace, needs, gitCopies }: Confinement, { secrets }: Survey): Promise<Layout> {
  // Only what exists can be hidden, and code must not be the one to make the folder of the next command's journal.
  const state = join(process.cwd(), STATE_FOLDER);
  if (isWithin(workspace.root, state)) makeFolder(state);
  const links = needs.program ? (await followLinks(needs.program)).links : [];
  const git = await gitView(workspace, gitCopies);
  return {
    mounts: [...(await workspaceMounts(workspace, needs, secrets)), ...git.mounts],
    settings: await findSettings(
      workspace,
      links.filter(({ path }) => isWithin(workspace.root, path)),
    ),
    reserved: git.reserved,
  };
}
