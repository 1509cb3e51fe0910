import type { ChildProcess } from "node:child_process";
import { isDeepStrictEqual } from "node:util";
import { systemClock } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import { CappedOutput } from "./capped-output.js";
import type { SandboxSetup } from "./layout.js";
import { describeLimit, threadEnvironment } from "./limits.js";
import {
  type Command,
  type Exit,
  isRunning,
  type Job,
  killGroup,
  killingWhenLate,
  signalGroup,
  startProcess,
} from "./run-process.js";
import type { Confined } from "./sandbox.js";

const CHECK_MS = 50;
const FIRST_SIZE_CHECK_MS = 200;
/** Measuring a workspace takes at most one part in this many of a call's time. */
const SIZE_CHECK_SHARE = 10;

export const LOST_MOUNT = "Stopped, because a protected file was replaced or added while the code ran. Run it again.";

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
  readonly #process: Confined;
  #isKilled = false;

  static async start(command: Command, setup: SandboxSetup | undefined): Promise<CodeProcess> {
    if (!setup) return new CodeProcess(await startUnconfined(command), undefined);
    const env = { ...threadEnvironment(), ...command.env };
    return new CodeProcess(await setup.sandbox.start({ ...command, env }, setup.plan), setup);
  }

  /** For a program that reads all its input at once, and whose two streams are both plain output. */
  static async startWithInput(job: Job, setup: SandboxSetup | undefined): Promise<CodeProcess> {
    const process = await CodeProcess.start(job, setup);
    const { stdin, stdout, stderr } = process.child;
    for (const stream of [stdout, stderr]) stream?.on("data", (chunk: Buffer) => process.output.add(chunk));
    stdin?.end(job.stdin);
    return process;
  }

  private constructor(process: Confined, setup: SandboxSetup | undefined) {
    this.child = process.child;
    this.ended = process.ended;
    this.#process = process;
    this.#setup = setup;
  }

  get isAlive(): boolean {
    return !this.#isKilled && isRunning(this.child);
  }

  /** False once the process could reach what a new sandbox would protect. */
  fits(setup: SandboxSetup | undefined): boolean {
    const isSame = setup?.sandbox === this.#setup?.sandbox && isDeepStrictEqual(setup?.plan, this.#setup?.plan);
    return isSame && !this.#process.hasLostMount();
  }

  /** What it has printed since this was last asked. */
  takeOutput(): string {
    const text = this.output.text();
    this.output = new CappedOutput();
    return text;
  }

  /**
   * Holds the process to the call's limits until it exits, or until `done` gives an exit code in its place.
   * Rejects if the signal aborts, or if the sandbox could not be set up. `slowness` stretches the pauses between checks.
   */
  async supervise(
    job: Pick<Job, "timeoutMs" | "signal"> & { readonly slowness?: number },
    setup: SandboxSetup | undefined,
    done: Promise<number> = this.ended,
  ): Promise<CodeExit> {
    const finished = Promise.race([done, this.ended]);
    let violation: string | undefined;
    const { slowness = 1 } = job;
    const stops = (setup ? this.#checks(setup) : []).map(([check, firstMs, share]) =>
      repeat(check, firstMs * slowness, share * slowness, (found) => {
        violation ??= found;
        void this.kill();
      }),
    );
    const timedOut = await killingWhenLate(this.child, job, finished);
    for (const stop of stops) stop();
    if (setup && this.isAlive) violation ??= await this.#violation(setup);
    if (timedOut || violation || job.signal?.aborted) await this.kill();
    job.signal?.throwIfAborted();
    const [code, output] = [await finished, this.takeOutput()];
    if (this.#process.failedToStart()) {
      throw new TSManusError("missing_dependency", `The sandbox failed to start, so nothing ran: ${output.trim()}`);
    }
    return { output, code, timedOut, violation };
  }

  /** Stops every thread until `resume`. A sandbox in which something goes on running is killed. */
  async pause(): Promise<void> {
    if (this.isAlive && !(await this.#process.pause())) await this.kill();
  }

  /** Whether sandboxed code has run since `pause`. */
  hasWoken(): boolean {
    return this.isAlive && this.#process.hasWoken();
  }

  async resume(): Promise<void> {
    if (this.isAlive) await this.#process.resume();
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

  async #violation({ plan }: SandboxSetup): Promise<string | undefined> {
    if (!this.isAlive) return undefined;
    if (this.#process.hasLostMount()) return LOST_MOUNT;
    const exceeded = await this.#process.exceeded();
    return exceeded && describeLimit(plan.limits, exceeded);
  }
}

async function startUnconfined(command: Command): Promise<Confined> {
  const started = await startProcess(command);
  return {
    ...started,
    failedToStart: () => false,
    hasLostMount: () => false,
    hasWoken: () => false,
    exceeded: async () => undefined,
    async pause(): Promise<boolean> {
      signalGroup(started.child, "SIGSTOP");
      return true;
    },
    resume: async () => signalGroup(started.child, "SIGCONT"),
  };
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
