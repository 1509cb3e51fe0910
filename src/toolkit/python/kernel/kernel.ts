import { systemClock } from "../../../core/clock.js";
import { type CodeExit, CodeProcess } from "../../process/code-process.js";
import type { SandboxSetup } from "../../process/layout.js";
import type { Command, Job } from "../../process/run-process.js";
import { Channel, type Reply } from "./channel.js";

/** Interpreters that wait for a call, in this process. Past that, the one that has waited longest is ended. */
export const MAX_IDLE_KERNELS = 32;
const IDLE_CHECK_MS = 1000;
const MAX_IDLE_MS = 30 * 60_000;

/** Longest waiting first. */
const idle = new Set<Kernel>();

export interface Block extends Pick<Job, "timeoutMs" | "signal"> {
  readonly code: string;
}

export interface BlockExit extends CodeExit {
  /** Absent if the process ended first. */
  readonly reply?: Reply;
  /** The block ran in a new process, which had no variables. */
  readonly isFresh: boolean;
}

interface Live {
  readonly process: CodeProcess;
  readonly channel: Channel;
  /** That of the last call. */
  setup: SandboxSetup | undefined;
}

/** One run's Python. It keeps a process from block to block, paused in between, and starts another when that is lost. */
export class Kernel {
  #live: Live | undefined;
  #timer: NodeJS.Timeout | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  get isAlive(): boolean {
    return this.#live?.process.isAlive ?? false;
  }

  /** Runs `work` once earlier work is over. A call does all its work in one turn, from before its sandbox is laid out. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(async () => {
      this.#stopWaiting();
      if (this.#live?.process.hasWoken()) await this.end();
      try {
        return await work();
      } finally {
        if (this.isAlive) this.#wait();
      }
    });
    this.#turn = result.catch(() => undefined);
    return result;
  }

  /** `command` starts the kernel's script, if there is no process that fits `setup`. */
  async run(command: Command, setup: SandboxSetup | undefined, block: Block): Promise<BlockExit> {
    if (!this.isAlive || !this.#live?.process.fits(setup)) await this.end();
    block.signal?.throwIfAborted();
    const isFresh = !this.#live;
    if (!this.#live) {
      const process = await CodeProcess.start(command, setup);
      this.#live = { process, channel: new Channel(process), setup };
    }
    const { process, channel } = this.#live;
    this.#live.setup = setup;
    if (this.#isClosed) await this.end();
    let reply: Reply | undefined;
    const done = channel.send(block.code).then((received) => {
      reply = received;
      return received.code;
    });
    await process.resume();
    const exit = await process.supervise(block, setup, done);
    await process.pause();
    return { ...exit, reply, isFresh };
  }

  /** Ends the process. The next block starts another. */
  async end(): Promise<void> {
    const live = this.#live;
    this.#live = undefined;
    this.#stopWaiting();
    const hasWoken = live?.process.hasWoken();
    await live?.process.kill();
    if (hasWoken) await live?.setup?.restoreSettings();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.end();
  }

  #wait(): void {
    const since = systemClock.monotonic();
    this.#timer = setInterval(() => {
      if (!this.isAlive || this.#live?.process.hasWoken() || systemClock.monotonic() - since > MAX_IDLE_MS)
        this.#evict();
    }, IDLE_CHECK_MS).unref();
    idle.add(this);
    for (const oldest of [...idle].slice(0, -MAX_IDLE_KERNELS)) oldest.#evict();
  }

  #stopWaiting(): void {
    clearInterval(this.#timer);
    idle.delete(this);
  }

  #evict(): void {
    this.#turn = Promise.allSettled([this.#turn, this.end()]);
  }
}
