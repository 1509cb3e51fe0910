import { randomUUID } from "node:crypto";
import { access, constants, mkdir, mkdtemp, readdir, rename, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { systemClock } from "../../core/clock.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { sha256 } from "../../core/text.js";
import { defaultCacheDir } from "../../models/local/source.js";

/** The longest that one installation may take. */
export const INSTALL_LIMIT_MS = 30 * 60_000;

export function defaultPackageCache(): string {
  return resolve(defaultCacheDir(process.env, process.platform, homedir()), "..", "packages");
}

/** A folder name that stands for these values. */
export function keyOf(...values: readonly unknown[]): string {
  return sha256(JSON.stringify(values)).slice(0, 24);
}

export async function exists(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined)) !== undefined;
}

/** A path for a further installation in `parent`. Their names sort by age. */
export function newInstallation(parent: string): string {
  return join(parent, `${systemClock.now()}-${randomUUID().slice(0, 8)}`);
}

/** Oldest first. */
export async function installationsIn(parent: string): Promise<string[]> {
  return (await readdir(parent).catch(() => [])).toSorted().map((name) => join(parent, name));
}

/** The folder that holds all installations. What is in it is whole, and never changes. */
export class PackageCache {
  readonly root: string;
  readonly #drafts: string;

  constructor(root: string) {
    this.root = root;
    this.#drafts = join(root, "drafts");
  }

  /** Throws `missing_dependency` if the folder cannot be made or written. Makes nothing. */
  async checkWritable(): Promise<void> {
    let nearest = this.root;
    while (nearest !== dirname(nearest) && !(await exists(nearest))) nearest = dirname(nearest);
    await access(nearest, constants.W_OK | constants.X_OK).catch((cause: unknown) => {
      throw new TSManusError("missing_dependency", `Cannot write to ${this.root}: ${messageOf(cause)}`, { cause });
    });
  }

  /** Gives `use` an empty folder, and removes it afterwards. */
  async #inDraft<Result>(use: (draft: string) => Promise<Result>): Promise<Result> {
    await this.checkWritable();
    await mkdir(this.#drafts, { recursive: true, mode: 0o700 });
    const draft = await mkdtemp(join(this.#drafts, "draft-"));
    try {
      return await use(draft);
    } finally {
      await rm(draft, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  /**
   * Makes `folder` unless it is there. `fill` works in a draft, and names the folder in it that is to become `folder`.
   * One rename does that, so a crash leaves no half of it, and of two processes the first to finish wins.
   */
  async make(folder: string, fill: (draft: string) => Promise<string>): Promise<void> {
    if (await exists(folder)) return;
    await this.#inDraft(async (draft) => {
      const made = await fill(draft);
      await mkdir(dirname(folder), { recursive: true });
      await rename(made, folder).catch(async (error: unknown) => {
        if (!(await exists(folder))) throw error;
      });
    });
  }

  /** Removes the drafts of processes that were killed. */
  async sweep(): Promise<void> {
    for (const name of await readdir(this.#drafts).catch(() => [])) {
      const draft = join(this.#drafts, name);
      const stats = await stat(draft).catch(() => undefined);
      if (!stats || systemClock.now() - stats.mtimeMs < 2 * INSTALL_LIMIT_MS) continue;
      await rm(draft, { recursive: true, force: true }).catch(() => undefined);
    }
  }
}
