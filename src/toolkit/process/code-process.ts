import type { ChildProcess } from "node:child_process";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import { CappedOutput } from "./capped-output.js";
import { Inspector } from "./inspector.js";
import { describeLimit, threadEnvironment } from "./limits.js";
import {
  type Command,
  type Exit,
  isRunning,
  type Job,
  killGroup,
  killingWhenLate,
  type Started,
  signalGroup,
  startProcess,
} from "./run-process.js";
import type { SandboxSetup } from "./sandbox.js";

const CHECK_MS = 50;
const FIRST_SIZE_CHECK_MS = 200;
/** Measuring a workspace takes at most one part in this many of a call's time. */
const SIZE_CHECK_SHARE = 10;
const MAX_PAUSE_TRIES = 1000;

const LOST_MOUNT = "Stopped, because a protected file was replaced while the code ran. Run it again.";

export interface CodeExit extends Exit {
  /** Why the sandbox ended the code. */
  readonly violation?: string;
}

/** A process that runs a model's code, in a sandbox if it is given one. It may serve several calls. */
export class CodeProcess {
  readonly child: ChildProcess;
  readonly ended: Promise<number>;
  /** The owner adds what the process prints. Each call takes what is there. */
  output = new CappedOutput();
  readonly #setup: SandboxSetup | undefined;
  /** Bubblewrap's status, as lines of JSON. */
  #report = "";
  #inspector: Inspector | undefined;
  #pausedState: string | undefined;
  #isKilled = false;

  static async start(command: Command, setup: SandboxSetup | undefined): Promise<CodeProcess> {
    if (!setup) return new CodeProcess(await startProcess(command), undefined);
    const args = [...setup.args, command.program, ...command.args];
    const env = { ...threadEnvironment(), ...command.env };
    return new CodeProcess(await startProcess({ program: setup.bwrap, args, cwd: "/", env }, { report: true }), setup);
  }

  private constructor({ child, ended }: Started, setup: SandboxSetup | undefined) {
    this.child = child;
    this.ended = ended;
    this.#setup = setup;
    child.stdio[3]?.on("data", (chunk: Buffer) => {
      this.#report += chunk.toString();
    });
  }

  get isAlive(): boolean {
    return !this.#isKilled && isRunning(this.child);
  }

  /** False once the process could reach what a new sandbox would protect. */
  fits(setup: SandboxSetup | undefined): boolean {
    return setup?.args.join("\0") === this.#setup?.args.join("\0") && !this.#inspect()?.hasLostMount();
  }

  /**
   * Holds the process to the call's limits until it exits, or until `done` gives an exit code in its place.
   * Rejects if the signal aborts, or if the sandbox could not be set up.
   */
  async supervise(
    job: Pick<Job, "timeoutMs" | "signal">,
    setup: SandboxSetup | undefined,
    done: Promise<number> = this.ended,
  ): Promise<CodeExit> {
    const finished = Promise.race([done, this.ended]);
    let violation: string | undefined;
    const stops = (setup ? this.#checks(setup) : []).map(([check, firstMs, share]) =>
      repeat(check, firstMs, share, (found) => {
        violation ??= found;
        void this.kill();
      }),
    );
    const timedOut = await killingWhenLate(this.child, job, finished);
    for (const stop of stops) stop();
    if (setup && this.isAlive) violation ??= await this.#violation(setup);
    if (timedOut || violation || job.signal?.aborted) await this.kill();
    job.signal?.throwIfAborted();
    const [code, output] = [await finished, this.output.text()];
    this.output = new CappedOutput();
    // Bubblewrap reports an exit code only for a program that it started. A signal may stop it from reporting.
    if (setup && this.child.exitCode === 1 && !this.#report.includes('"exit-code"')) {
      throw new TSManusError("missing_dependency", `The sandbox failed to start, so nothing ran: ${output.trim()}`);
    }
    return { output, code, timedOut, violation };
  }

  /** Stops every thread until `resume`. A sandbox in which something goes on running is killed. */
  async pause(): Promise<void> {
    if (!this.isAlive) return;
    signalGroup(this.child, "SIGSTOP");
    if (!this.#setup) return;
    for (let tries = 0; tries < MAX_PAUSE_TRIES && this.isAlive; tries++) {
      const earlier = this.#pausedState;
      this.#pausedState = this.#inspect()?.stoppedState();
      if (earlier !== undefined && earlier === this.#pausedState) return;
      await (this.#pausedState ? setImmediate() : sleep(1));
    }
    await this.kill();
  }

  /** Whether sandboxed code has run since `pause`, as it can with a timer that sends SIGCONT. */
  hasWoken(): boolean {
    return this.#pausedState !== undefined && this.isAlive && this.#pausedState !== this.#inspect()?.stoppedState();
  }

  resume(): void {
    this.#pausedState = undefined;
    if (this.isAlive) signalGroup(this.child, "SIGCONT");
  }

  async kill(): Promise<void> {
    if (this.isAlive) killGroup(this.child);
    this.#isKilled = true;
    await this.ended;
  }

  #checks(setup: SandboxSetup): [check: Check, firstMs: number, share: number][] {
    return [
      [() => this.#violation(setup), CHECK_MS, 1],
      [setup.checkWorkspace, FIRST_SIZE_CHECK_MS, SIZE_CHECK_SHARE],
    ];
  }

  async #violation({ limits, tempFolders }: SandboxSetup): Promise<string | undefined> {
    const inspector = this.#inspect();
    if (inspector?.hasLostMount()) return LOST_MOUNT;
    const exceeded = await inspector?.exceeded(limits, tempFolders);
    return exceeded && describeLimit(limits, exceeded);
  }

  #inspect(): Inspector | undefined {
    if (!this.isAlive) return undefined;
    const pid = /"child-pid": *(\d+)/.exec(this.#report)?.[1];
    if (pid) this.#inspector ??= Inspector.of(Number(pid));
    return this.#inspector;
  }
}

type Check = () => Promise<string | undefined>;

/** Repeats a check until it finds something, resting `share` times as long as it took. Returns a function that stops it. */
function repeat(check: Check, restMs: number, share: number, onFound: (found: string) => void): () => void {
  let isStopped = false;
  const run = async (): Promise<void> => {
    const started = systemClock.monotonic();
    const found = await check();
    if (isStopped) return;
    if (found) onFound(found);
    else timer = setTimeout(run, Math.max(restMs, (systemClock.monotonic() - started) * share));
  };
  let timer = setTimeout(run, restMs);
  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
}
