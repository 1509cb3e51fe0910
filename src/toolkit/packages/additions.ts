import type { Toolchain } from "../python/interpreter.js";

/** What a model's code gets beside the system's files and the user's Python. */
export interface Additions {
  /** Shown in the sandbox, read-only. */
  readonly folders: readonly string[];
  /** Folders that come last on the PATH. */
  readonly programs: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

export function withAdditions<Base extends Toolchain>(base: Base, { folders, programs, env }: Additions): Base {
  return {
    ...base,
    needs: { ...base.needs, installation: [...base.needs.installation, ...folders] },
    programs: [...(base.programs ?? []), ...programs],
    env: { ...base.env, ...env },
  };
}
