import { mkdir, realpath, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { TSManusError } from "../../core/errors.js";
import { findProgram, runProcess } from "../process/run-process.js";
import { exists, INSTALL_LIMIT_MS } from "./cache.js";
import { installerEnvironment, installFailure, offline } from "./installer.js";

const UNREACHABLE = /\bcode (ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH|EHOSTUNREACH|ETIMEDOUT|FETCH_ERROR)\b/;

/** Installs packages in `draft`, runs none of their scripts, and returns the folder that holds `node_modules`. */
export async function installModules(draft: string, names: readonly string[], signal: AbortSignal): Promise<string> {
  const project = join(draft, "project");
  await mkdir(project);
  await writeFile(join(project, "package.json"), "{}");
  // Some versions of npm run the `prepare` script of a git or folder dependency in spite of `ignore-scripts`.
  const nothing = join(draft, "no-such-program");
  const settings = { ignore_scripts: "true", script_shell: nothing, git: nothing, cache: join(draft, "cache") };
  const script = await findNpm();
  const npm = async (args: readonly string[]): Promise<void> => {
    const exit = await runProcess({
      program: process.execPath,
      args: [script, "--prefix", project, "--no-global", "--no-audit", "--no-fund", "--no-update-notifier", ...args],
      cwd: project,
      env: {
        ...installerEnvironment(/^(npm_config_(?!ignore.scripts|script.shell|git$|cache$)|NPM_TOKEN$)/i, draft),
        ...Object.fromEntries(Object.entries(settings).map(([name, value]) => [`npm_config_${name}`, value])),
      },
      timeoutMs: INSTALL_LIMIT_MS,
      signal,
    });
    if (exit.code === 0) return;
    throw UNREACHABLE.test(exit.output)
      ? offline("the npm registry")
      : installFailure(exit, /^npm (error|ERR!) \S+ \S/);
  };
  // npm retries for over a minute, so the registry is first asked without retries.
  await npm(["view", "--fetch-retries=0", "--fetch-timeout=10000", "--", names[0] as string, "name"]);
  await npm(["install", "--", ...names]);
  return project;
}

/** npm's script, since its command is a batch file on Windows. */
async function findNpm(): Promise<string> {
  const beside = ["../lib", "."].map((at) => join(dirname(process.execPath), at, "node_modules/npm/bin/npm-cli.js"));
  for (const path of beside) if (await exists(path)) return path;
  const command = await findProgram("npm");
  if (command) return realpath(command);
  throw new TSManusError("missing_dependency", "npm is not on the PATH.");
}
