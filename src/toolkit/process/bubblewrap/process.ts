import type { ChildProcess } from "node:child_process";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Limits } from "../limits.js";
import { isRunning, type Started, signalGroup } from "../run-process.js";
import type { Confined } from "../sandbox.js";
import { Inspector } from "./inspector.js";

const MAX_PAUSE_TRIES = 1000;

/** Bubblewrap, started with `--json-status-fd 3`. */
export class BubblewrapProcess implements Confined {
  readonly child: ChildProcess;
  readonly ended: Promise<number>;
  readonly #limits: Limits;
  readonly #tempFolders: readonly string[];
  /** Its status, as lines of JSON. */
  #report = "";
  #inspector: Inspector | undefined;
  #pausedState: string | undefined;

  constructor({ child, ended }: Started, limits: Limits, tempFolders: readonly string[]) {
    this.child = child;
    this.ended = ended;
    this.#limits = limits;
    this.#tempFolders = tempFolders;
    child.stdio[3]?.on("data", (chunk: Buffer) => {
      this.#report += chunk.toString();
    });
  }

  /** Bubblewrap reports an exit code only for a program that it started. A signal may stop it from reporting. */
  failedToStart(): boolean {
    return this.child.exitCode === 1 && !this.#report.includes('"exit-code"');
  }

  hasLostMount(): boolean {
    return this.#inspect()?.hasLostMount() ?? false;
  }

  async exceeded(): Promise<keyof Limits | undefined> {
    return this.#inspect()?.exceeded(this.#limits, this.#tempFolders);
  }

  async pause(): Promise<boolean> {
    signalGroup(this.child, "SIGSTOP");
    for (let tries = 0; tries < MAX_PAUSE_TRIES && isRunning(this.child); tries++) {
      const earlier = this.#pausedState;
      this.#pausedState = this.#inspect()?.stoppedState();
      if (earlier !== undefined && earlier === this.#pausedState) return true;
      await (this.#pausedState ? setImmediate() : sleep(1));
    }
    return false;
  }

  async resume(): Promise<void> {
    this.#pausedState = undefined;
    signalGroup(this.child, "SIGCONT");
  }

  /** Code can wake itself, with a timer that sends SIGCONT. */
  hasWoken(): boolean {
    return this.#pausedState !== undefined && this.#pausedState !== this.#inspect()?.stoppedState();
  }

  #inspect(): Inspector | undefined {
    if (!isRunning(this.child)) return undefined;
    const pid = /"child-pid": *(\d+)/.exec(this.#report)?.[1];
    if (pid) this.#inspector ??= Inspector.of(Number(pid));
    return this.#inspector;
  }
}
