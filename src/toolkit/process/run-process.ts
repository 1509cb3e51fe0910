import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { constants as os } from "node:os";
import { basename, delimiter, isAbsolute, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { CappedOutput } from "./capped-output.js";

const WINDOWS = process.platform === "win32";

/** How long to go on reading after the exit, where a process that left the group still holds the output open. */
const DRAIN_MS = 1000;

export interface Command {
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd: string;
  /** The whole environment: nothing is inherited. */
  readonly env: Readonly<Record<string, string>>;
}

export interface Job extends Command {
  readonly stdin?: string;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  /** Gets each line of standard output as it comes. Only for a program that is trusted to end its lines. */
  readonly onLine?: (line: string) => void;
}

export interface Exit {
  /** Standard output and standard error, capped. */
  readonly output: string;
  /** As in a shell: 128 plus the signal's number, where one ended the process. */
  readonly code: number;
  readonly timedOut: boolean;
}

export interface Started {
  readonly child: ChildProcess;
  /** The exit code, once the group is killed and its output is read. */
  readonly ended: Promise<number>;
}

interface Streams {
  /** Opens descriptor 3 as a further pipe. */
  readonly report?: boolean;
  /** Open files of this process, which the program gets from descriptor 4 on. */
  readonly descriptors?: readonly number[];
}

/** Starts a program in a process group of its own, which outlives neither the program nor this process. */
export async function startProcess(command: Command, options: Streams = {}): Promise<Started> {
  const child = spawn(command.program, command.args, {
    cwd: command.cwd,
    env: command.env,
    detached: !WINDOWS,
    windowsHide: true,
    stdio: ["pipe", "pipe", "pipe", options.report ? "pipe" : "ignore", ...(options.descriptors ?? [])],
  });
  if (child.pid === undefined) throw (await once(child, "error"))[0];
  // A program may exit without reading its input.
  child.stdin?.on("error", () => undefined);
  let watchdog: ChildProcess | undefined;
  let drain: NodeJS.Timeout | undefined;
  child.once("exit", () => {
    killGroup(child);
    watchdog?.kill("SIGKILL");
    drain = setTimeout(() => setImmediate(closeStreams, child), DRAIN_MS);
  });
  const ended = new Promise<number>((resolve) => {
    child.once("close", () => {
      clearTimeout(drain);
      resolve(child.exitCode ?? 128 + os.signals[child.signalCode ?? "SIGKILL"]);
    });
  });
  try {
    watchdog = watchOver(child.pid);
  } catch (error) {
    killGroup(child);
    throw error;
  }
  return { child, ended };
}

/** Runs a program to its end. `report` is what it wrote to descriptor 3, if asked for. Rejects if `signal` aborts. */
export async function runProcess(job: Job, options: Streams = {}): Promise<Exit & { readonly report: string }> {
  job.signal?.throwIfAborted();
  const { child, ended } = await startProcess(job, options);
  const output = new CappedOutput();
  for (const stream of [child.stdout, child.stderr]) stream?.on("data", (chunk: Buffer) => output.add(chunk));
  if (job.onLine && child.stdout) createInterface({ input: child.stdout }).on("line", job.onLine);
  const report: Buffer[] = [];
  child.stdio[3]?.on("data", (chunk: Buffer) => report.push(chunk));
  child.stdin?.end(job.stdin ?? "");
  const timedOut = await killingWhenLate(child, job, ended);
  const code = await ended;
  job.signal?.throwIfAborted();
  return { output: output.text(), code, timedOut, report: Buffer.concat(report).toString() };
}

/** Waits for `done`, and kills the group at the time limit or on an abort. Says whether it timed out. */
export async function killingWhenLate(
  child: ChildProcess,
  { timeoutMs, signal }: Pick<Job, "timeoutMs" | "signal">,
  done: Promise<unknown>,
): Promise<boolean> {
  let timedOut = false;
  const kill = (): void => {
    if (isRunning(child)) killGroup(child);
  };
  const timer = setTimeout(() => {
    timedOut = isRunning(child);
    kill();
  }, timeoutMs);
  if (signal?.aborted) kill();
  signal?.addEventListener("abort", kill);
  await done;
  clearTimeout(timer);
  signal?.removeEventListener("abort", kill);
  return timedOut;
}

export function isRunning(child: ChildProcess): boolean {
  return child.exitCode === null && child.signalCode === null;
}

export function killGroup(child: ChildProcess): void {
  if (WINDOWS) child.kill("SIGKILL");
  else signalGroup(child, "SIGKILL");
}

/** Does nothing on Windows, which has no process groups. */
export function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (!WINDOWS && child.pid !== undefined) process.kill(-child.pid, signal);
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
