import { readdirSync, readFileSync, readlinkSync, statfsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { type Limits, MB } from "../limits.js";

/** What the operating system holds in memory for an empty file. */
const BYTES_PER_FILE = 1024;

/** Looks into a running sandbox through its own `/proc`, which lists its processes and no others. */
export class Inspector {
  readonly #root: string;
  readonly #mounts: string;

  /** `pid` is the host's number for the sandbox's first process. Absent until the sandbox is set up. */
  static of(pid: number): Inspector | undefined {
    try {
      const isSetUp = readlinkSync(`/proc/${pid}/root/proc/1/ns/pid`) === readlinkSync(`/proc/${pid}/ns/pid`);
      return isSetUp ? new Inspector(`/proc/${pid}/root`) : undefined;
    } catch {
      return undefined;
    }
  }

  private constructor(root: string) {
    this.#root = root;
    this.#mounts = this.#read("1/mountinfo");
  }

  /** Replacing or moving a protected file on the host takes away the mount that covers it. */
  hasLostMount(): boolean {
    const now = this.#read("1/mountinfo");
    return now !== "" && now !== this.#mounts;
  }

  /** `tempFolders` are paths in the sandbox. */
  async exceeded(limits: Limits, tempFolders: readonly string[]): Promise<keyof Limits | undefined> {
    const pids = this.#list("");
    if (pids.length > limits.processes) return "processes";
    const statuses = pids.map((pid) => this.#read(`${pid}/status`));
    if (sum(statuses.map((status) => field(status, "Threads"))) > limits.processes) return "processes";
    if (sum(tempFolders.map((folder) => this.#usedBytes(folder))) > limits.tempMb * MB) return "tempMb";

    const resident = statuses.map((status) => field(status, "RssAnon") + field(status, "RssShmem"));
    if (sum(resident) <= limits.memoryMb * 1024) return undefined;
    // Forked processes share pages. Counting each page once is slow, so it only confirms a violation.
    const shares = pids.map(async (pid, index) => {
      const rollup = await readFile(`${this.#root}/proc/${pid}/smaps_rollup`, "utf8").catch(() => "");
      if (rollup) return field(rollup, "Pss") - field(rollup, "Pss_File");
      return this.#read(`${pid}/status`).includes("RssAnon") ? (resident[index] ?? 0) : 0;
    });
    return sum(await Promise.all(shares)) > limits.memoryMb * 1024 ? "memoryMb" : undefined;
  }

  /** Absent unless every thread is stopped. The value changes whenever one of them has run. */
  stoppedState(): string | undefined {
    const threads = this.#list("").flatMap((pid) => this.#list(`${pid}/task`).map((id) => `${pid}/task/${id}`));
    const statuses = threads.map((thread) => this.#read(`${thread}/status`));
    if (statuses.length === 0 || !statuses.every((status) => /^State:\t[TZ]/m.test(status))) return undefined;
    return statuses.map((status) => field(status, "voluntary_ctxt_switches")).join();
  }

  // A process can end at any moment, so what cannot be read counts as nothing.

  #list(folder: string): string[] {
    try {
      return readdirSync(`${this.#root}/proc/${folder}`).filter((name) => /^\d+$/.test(name));
    } catch {
      return [];
    }
  }

  #read(file: string): string {
    try {
      return readFileSync(`${this.#root}/proc/${file}`, "utf8");
    } catch {
      return "";
    }
  }

  #usedBytes(folder: string): number {
    try {
      const { bsize, blocks, bfree, files, ffree } = statfsSync(this.#root + folder);
      return (blocks - bfree) * bsize + (files - ffree) * BYTES_PER_FILE;
    } catch {
      return 0;
    }
  }
}

function field(text: string, name: string): number {
  return Number(new RegExp(`^${name}:\\s+(\\d+)`, "m").exec(text)?.[1] ?? 0);
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
