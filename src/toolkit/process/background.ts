import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../../core/clock.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { head } from "../../core/text.js";
import { survey } from "../workspace/survey.js";
import { type CodeExit, CodeProcess, LOST_MOUNT } from "./code-process.js";
import type { CodeResult } from "./code-tool.js";
import type { CodeHistory } from "./history.js";
import { inSandbox, type SandboxSetup } from "./layout.js";
import { limitsMet } from "./limit-hints.js";
import type { CodeSetting } from "./run-code.js";
import type { Job } from "./run-process.js";

const MAX_RUNNING = 8;
const MAX_HOURS = 24;
const POLL_MS = 100;
/** It is checked against the limits this many times less often than a call. */
const SLOWNESS = 5;
const MAX_COMMAND_CHARS = 60;
const MAX_NAMED_PORTS = 10;

const NO_EXIT: CodeExit = { output: "", code: 0, timedOut: false };

type Ports = () => Promise<readonly number[]>;
type Wait = Pick<Job, "timeoutMs" | "signal">;

/** One process that outlasts its call, in a sandbox of its own. */
class BackgroundProcess {
  /** Resolves once it runs, and rejects if it cannot. */
  readonly started: Promise<void>;
  readonly #ended: Promise<void>;
  /** Set when it has ended, and the workspace's settings are restored. */
  result: CodeResult | undefined;
  isEndTold = false;
  #process: CodeProcess | undefined;
  #stop: { readonly violation?: string } | undefined;

  constructor(job: Job, setting: CodeSetting) {
    let onStart = (): void => {};
    const hasStarted = new Promise<void>((resolve) => {
      onStart = resolve;
    });
    const running = this.#run(job, setting, onStart);
    this.started = Promise.race([hasStarted, running.then(() => undefined)]);
    this.#ended = running
      .catch((error: unknown) => ({ ...NO_EXIT, violation: messageOf(error), notes: [] }))
      .then((result) => {
        this.result = result;
      });
  }

  takeOutput(): string {
    return this.#process?.takeOutput() ?? "";
  }

  async stop(violation?: string): Promise<void> {
    if (this.#process?.isAlive !== false) this.#stop ??= { violation };
    await this.#process?.kill();
    await this.#ended;
  }

  async #run(job: Job, { sandbox, ...setting }: CodeSetting, onStart: () => void): Promise<CodeResult> {
    const use = async (setup: SandboxSetup | undefined): Promise<CodeExit> => {
      const process = await CodeProcess.startWithInput(job, setup);
      this.#process = process;
      if (this.#stop) await process.kill();
      onStart();
      return process.supervise({ timeoutMs: MAX_HOURS * 3_600_000, slowness: SLOWNESS }, setup);
    };
    const { result, notes } = sandbox
      ? await inSandbox({ ...setting, sandbox }, await survey(setting.workspace), use, () => this.stop(LOST_MOUNT))
      : { result: await use(undefined), notes: [] };
    if (this.#stop) return { ...NO_EXIT, ...this.#stop, output: result.output, notes };
    const violation = result.timedOut ? `A background process may run for ${MAX_HOURS} hours.` : result.violation;
    const met = sandbox && !violation ? limitsMet(result, setting.limits) : [];
    return { ...result, violation, notes: [...met, ...notes] };
  }
}

/** The background processes of one run. `history.ts` reads the remarks on their ends, so their first words are fixed. */
export class BackgroundProcesses {
  readonly #processes = new Map<number, BackgroundProcess>();
  /** Those that ended with an earlier owner of the session, until the model is told. */
  readonly #gone: Map<number, string>;
  #count: number;
  #isClosed = false;

  constructor({ started, running }: CodeHistory) {
    this.#count = started;
    this.#gone = new Map(running);
  }

  /** Their numbers. */
  get running(): number[] {
    return [...this.#processes].flatMap(([number, { result }]) => (result ? [] : number));
  }

  /** Each call for a background process takes one, whatever becomes of it, as the journal counts them. */
  nextNumber(): number {
    return ++this.#count;
  }

  /** Returns once it has ended or listens on a port, or after the job's `timeoutMs`. */
  async start(number: number, job: Job, setting: CodeSetting, ports: Ports): Promise<CodeResult> {
    const earlier = await ports();
    job.signal?.throwIfAborted();
    if (this.#isClosed || this.running.length >= MAX_RUNNING) {
      const problem = `A run may have ${MAX_RUNNING} background processes. Stop one of ${this.running.join(", ")} first.`;
      throw new TSManusError("invalid_input", problem);
    }
    const process = new BackgroundProcess(job, setting);
    this.#processes.set(number, process);
    await process.started.catch((error: unknown) => {
      this.#processes.delete(number);
      throw error;
    });
    let opened: readonly number[] = [];
    await until(job, async () => {
      opened = (await ports()).filter((port) => !earlier.includes(port));
      return opened.length > 0 || process.result !== undefined;
    });
    const listens = opened.length > 0 ? `, and listens on port ${opened.slice(0, MAX_NAMED_PORTS).join(", ")}` : "";
    const usage = `Call bash with "output": ${number} to read more, or "stop": ${number}.`;
    return this.#report(number, process, `${listens}. ${usage} It ends when you answer or wait for the user`);
  }

  /** What it has printed since the last time, after waiting up to `timeoutMs` for its end. */
  async read(number: number, wait: Wait): Promise<CodeResult> {
    const process = this.#processes.get(number);
    if (!process) return this.#absent(number);
    await until(wait, async () => process.result !== undefined);
    return this.#report(number, process, "");
  }

  async stop(number: number): Promise<CodeResult> {
    const process = this.#processes.get(number);
    if (!process || process.result) return this.read(number, { timeoutMs: 0 });
    await process.stop();
    return this.#report(number, process, "", "was stopped");
  }

  /** Tells of the ends that the model does not know yet. */
  takeRemarks(): string[] {
    const why = "background processes end when a run ends, waits or is restarted. Start it again if you need it";
    const remarks = Array.from(this.#gone, ([number, command]) => {
      return `Process ${number} is gone (${head(command.replace(/\s+/g, " "), MAX_COMMAND_CHARS)}): ${why}.`;
    });
    this.#gone.clear();
    for (const [number, process] of this.#processes) {
      if (!process.result || process.isEndTold) continue;
      process.isEndTold = true;
      const { violation, code, notes } = process.result;
      const how = [violation ?? `Its exit code is ${code}.`, ...notes].join(" ");
      remarks.push(`Process ${number} has ended. ${how} Call bash with "output": ${number} to read its last output.`);
    }
    return remarks;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#processes.values()].map((process) => process.stop()));
  }

  #report(number: number, process: BackgroundProcess, more: string, ending: string = "has ended"): CodeResult {
    const { result } = process;
    if (!result) return { ...NO_EXIT, output: process.takeOutput(), notes: [`Process ${number} is running${more}.`] };
    this.#processes.delete(number);
    return { ...result, notes: [`Process ${number} ${ending}.`, ...result.notes] };
  }

  #absent(number: number): CodeResult {
    if (number <= this.#count) {
      return { ...NO_EXIT, notes: this.#gone.has(number) ? [] : [`Process ${number} is gone: it ended earlier.`] };
    }
    throw new TSManusError(
      "invalid_input",
      `There is no process ${number}. Running: ${this.running.join(", ") || "none"}.`,
    );
  }
}

async function until({ timeoutMs, signal }: Wait, isMet: () => Promise<boolean>): Promise<void> {
  const deadline = systemClock.monotonic() + timeoutMs;
  while (!(await isMet()) && systemClock.monotonic() < deadline) await sleep(POLL_MS, undefined, { signal });
}
