import { join } from "node:path";
import { messageOf, TSManusError } from "../../core/errors.js";
import { makeFolder } from "../../stores/state-folder.js";
import { followLinks, isWithin } from "../workspace/paths.js";
import { STATE_FOLDER } from "../workspace/protection.js";
import type { Workspace } from "../workspace/workspace.js";
import { type Mount, mountArguments, type Needs, systemMounts, workspaceMounts } from "./mounts.js";
import { type Exit, findProgram, type Job, runProcess } from "./run-process.js";
import { findSettings, restoreSettings, type Settings } from "./settings-watch.js";

const PROBE_TIMEOUT_MS = 15_000;

/** No `--new-session`: the job has no terminal to guard, and must stay in the process group that gets killed. */
const ISOLATION: readonly string[] = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent"];

export type Sandbox =
  | { readonly works: true; readonly bwrap: string }
  | { readonly works: false; readonly problem: string; readonly remedy: string };

export interface SandboxedExit extends Exit {
  /** What the sandbox did afterwards, for the model to read. */
  readonly notes: readonly string[];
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
    const job = { program: "/bin/sh", args: ["-c", ":"], cwd: "/", env: {}, timeoutMs: PROBE_TIMEOUT_MS };
    const { code, output } = await runBubblewrap(bwrap, await systemMounts(), job);
    if (code !== 0) throw new Error(`A shell in the sandbox ended with code ${code}. ${output}`.trim());
    return { works: true, bwrap };
  } catch (error) {
    const remedy = "Allow bwrap to make user namespaces: in AppArmor, or in the container's seccomp profile.";
    return { works: false, problem: messageOf(error), remedy };
  }
}

/** Throws if the sandbox cannot be set up. The job never runs without it. */
export async function runSandboxed(
  bwrap: string,
  workspace: Workspace,
  needs: Needs,
  job: Job,
): Promise<SandboxedExit> {
  const key = JSON.stringify([workspace.root, workspace.protect, needs]);
  const shared = layouts.get(key) ?? { layout: findLayout(workspace, needs), jobs: 0 };
  layouts.set(key, shared);
  shared.jobs++;
  try {
    const { mounts, settings } = await shared.layout;
    const notes: string[] = [];
    const exit = await runBubblewrap(bwrap, mounts, job).finally(async () => {
      notes.push(...(await restoreSettings(workspace, settings)));
    });
    return { ...exit, notes };
  } finally {
    if (--shared.jobs === 0) layouts.delete(key);
  }
}

async function findLayout(workspace: Workspace, needs: Needs): Promise<Layout> {
  // Only what exists can be hidden, and code must not be the one to make the folder of the next command's journal.
  const state = join(process.cwd(), STATE_FOLDER);
  if (isWithin(workspace.root, state)) makeFolder(state);
  const links = (await followLinks(needs.program)).links.filter(({ path }) => isWithin(workspace.root, path));
  return { mounts: await workspaceMounts(workspace, needs), settings: await findSettings(workspace, links) };
}

async function runBubblewrap(bwrap: string, mounts: readonly Mount[], job: Job): Promise<Exit> {
  const args = [...ISOLATION, ...mountArguments(mounts), "--chdir", job.cwd, "--json-status-fd", "3"];
  const exit = await runProcess(
    { ...job, program: bwrap, args: [...args, "--", job.program, ...job.args], cwd: "/" },
    { report: true },
  );
  // Bubblewrap reports an exit code only for a program that it started. A signal may stop it from reporting.
  if (exit.code > 128 || exit.report.includes('"exit-code"')) return exit;
  throw new TSManusError("missing_dependency", `The sandbox failed to start, so nothing ran: ${exit.output.trim()}`);
}
