import { execFile } from "node:child_process";
import { findGit, pathFor } from "../../git/program.js";

const TIMEOUT_MS = 60_000;
const MAX_OUTPUT_BYTES = 2 ** 28;

/** With these, reading or writing an index starts no other program. */
const NO_PROGRAMS: readonly string[] = ["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"];

interface GitCall {
  /** The workspace, from which no git may come: `npx` puts a folder of it on the PATH. */
  readonly root: string;
  readonly args: readonly string[];
  readonly input?: string;
  readonly env?: Readonly<Record<string, string>>;
}

/** Runs the host's git without the user's settings. Text goes in and out as Latin-1, so every byte is kept. */
export async function runGit({ root, args, input = "", env }: GitCall): Promise<string> {
  const program = await findGit(root);
  const options = { cwd: "/", encoding: "latin1", timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES } as const;
  return new Promise((resolve, reject) => {
    const { stdin } = execFile(
      program,
      [...NO_PROGRAMS, ...args],
      { ...options, env: { PATH: pathFor(program), GIT_CONFIG_NOSYSTEM: "1", ...env } },
      (error, output) => (error ? reject(error) : resolve(output)),
    );
    stdin?.on("error", () => undefined).end(input, "latin1");
  });
}
