import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { constants as os } from "node:os";
import { basename, delimiter, isAbsolute, join, resolve } from "node:path";
import { CappedOutput } from "./capped-output.js";

const WINDOWS = process.platform === "win32";

/** How long to go on reading after the exit, where a process that left the group still holds the output open. */
const DRAIN_MS = 1000;

export interface Job {
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd: string;
  /** The whole environment: nothing is inherited. */
  readonly env: Readonly<Record<string, string>>;
  readonly stdin?: string;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

export interface Exit {
  /** Standard output and standard error, capped. */
  readonly output: string;
  /** As in a shell: 128 plus the signal's number, where one ended the process. */
  readonly code: number;
  readonly timedOut: boolean;
  /** What the program wrote to descriptor 3, if that was asked for. */
  readonly report: string;
}

/** Runs a program in a process group of its own, which does not outlive the call. Rejects if `signal` aborts. */
export async function runProcess(job: Job, options: { readonly report?: boolean } = {}): Promise<Exit> {
  job.signal?.throwIfAborted();
  const child = spawn(job.program, job.args, {
    cwd: job.cwd,
    env: job.env,
    detached: !WINDOWS,
    windowsHide: true,
    stdio: ["pipe", "pipe", "pipe", options.report ? "pipe" : "ignore"],
  });
  if (child.pid === undefined) throw (await once(child, "error"))[0];

  const output = new CappedOutput();
  const report: Buffer[] = [];
  child.stdout?.on("data", (chunk: Buffer) => output.add(chunk));
  child.stderr?.on("data", (chunk: Buffer) => output.add(chunk));
  child.stdio[3]?.on("data", (chunk: Buffer) => report.push(chunk));
  const closed = new Promise((done) => child.once("close", done));

  const kill = (): void => killGroup(child);
  let timedOut = false;
  let timer = setTimeout(() => {
    timedOut = true;
    kill();
  }, job.timeoutMs);
  job.signal?.addEventListener("abort", kill);
  let watchdog: ChildProcess | undefined;
  try {
    watchdog = watchOver(child.pid);
    // A program may exit without reading its input.
    child.stdin?.on("error", () => undefined).end(job.stdin ?? "");
    await once(child, "exit");
  } finally {
    clearTimeout(timer);
    job.signal?.removeEventListener("abort", kill);
    kill();
    watchdog?.kill("SIGKILL");
  }
  timer = setTimeout(() => setImmediate(closeStreams, child), DRAIN_MS);
  await closed;
  clearTimeout(timer);
  job.signal?.throwIfAborted();
  const code = child.exitCode ?? 128 + os.signals[child.signalCode ?? "SIGKILL"];
  return { output: output.text(), code, timedOut, report: Buffer.concat(report).toString() };
}

export function killGroup(child: ChildProcess): void {
  try {
    if (WINDOWS) child.kill("SIGKILL");
    else if (child.pid !== undefined) process.kill(-child.pid, "SIGKILL");
  } catch {
    // The group is already empty.
  }
}

/** A shell that kills the group when its input closes, which the kernel sees to however this process dies. */
export function watchOver(group: number): ChildProcess | undefined {
  if (WINDOWS) return undefined;
  const args = ["-c", 'read _; kill -s KILL -- "-$0"', String(group)];
  const watchdog = spawn("/bin/sh", args, { cwd: "/", env: {}, detached: true, stdio: ["pipe", "ignore", "ignore"] });
  return watchdog.on("error", () => undefined);
}

function closeStreams(child: ChildProcess): void {
  for (const stream of child.stdio) stream?.destroy();
}

/** A name is looked up in the absolute entries of PATH only, since a relative one could lead into a workspace. */
export async function findProgram(name: string): Promise<string | undefined> {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  const file = WINDOWS && !name.endsWith(".exe") ? `${name}.exe` : name;
  for (const path of basename(name) === name ? folders.map((folder) => join(folder, file)) : [resolve(name)]) {
    try {
      await access(path, constants.X_OK);
      if ((await stat(path)).isFile()) return path;
    } catch {
      // Not in this folder.
    }
  }
  return undefined;
}

/** Those of this process's variables that are named and set. */
export function inherit(names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])));
}
