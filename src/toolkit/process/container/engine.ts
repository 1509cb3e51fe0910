import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { TSManusError } from "../../../core/errors.js";
import { head } from "../../../core/text.js";
import type { ContainerOptions } from "../find-sandbox.js";
import { type Exit, findProgram, runProcess, type Started, startProcess } from "../run-process.js";

export const COMMAND_TIMEOUT_MS = 60_000;
const MAX_PROBLEM_CHARS = 500;

/** What the engines' commands need to find their service. No model's key is among them. */
const VARIABLES = /^(?:PATH|HOME|USER|TMPDIR|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|(?:XDG|DOCKER|CONTAINERS?)_\w+)$/;

/** Docker passes on the user's proxies, with their logins, unless these are set. */
const NO_PROXIES: readonly string[] = ["http", "https", "ftp", "all", "no"]
  .flatMap((kind) => [`${kind}_proxy`, `${kind.toUpperCase()}_PROXY`])
  .map((name) => `--env=${name}=`);

/**
 * A container outlives the command that started it. So a shell removes it when its input closes, which the kernel sees
 * to however this process dies. It tries again, since the container may be starting, or another may depend on it.
 */
const WATCHDOG = 'read _; for pause in 0 1 5; do sleep $pause; "$0" rm --force --volumes "$1"; done';

/** The exit code with which an engine says that it could not start the container. */
export const ENGINE_FAILED = 125;

export interface Container extends Started {
  readonly name: string;
}

/** The command of Docker or Podman, with one image. */
export class Engine {
  readonly isPodman: boolean;
  readonly #program: string;
  readonly #image: string;
  readonly #user: string;

  /** Throws `missing_dependency` unless the engine answers and has the image. */
  static async open({ engine, image }: ContainerOptions): Promise<Engine> {
    if (process.platform === "win32") throw unavailable("On Windows, containers work only from WSL 2.");
    const program = await findProgram(engine);
    if (!program) throw unavailable(`${engine} is not on the PATH. Install it.`);
    const info = await run(program, ["info", "--format", "{{json .}}"]);
    if (info.code !== 0 || info.output.includes('"ServerErrors"')) {
      const reason = /"ServerErrors":\["(.*?)"\]/.exec(info.output)?.[1] ?? info.output.trim();
      throw unavailable(`${engine} does not answer. Start its service. ${head(reason, MAX_PROBLEM_CHARS)}`);
    }
    if ((await run(program, ["image", "inspect", image])).code !== 0) {
      throw unavailable(`${engine} does not have the image. Run \`${engine} pull ${image}\`.`);
    }
    // A rootless engine maps its root to the user. Either way, new files are the user's.
    const isRootless = /"rootless": ?true|name=rootless/.test(info.output);
    const user = isRootless ? "0:0" : `${process.getuid?.()}:${process.getgid?.()}`;
    // The command `docker` may be Podman's.
    return new Engine(program, image, user, info.output.includes('"buildahVersion"'));
  }

  private constructor(program: string, image: string, user: string, isPodman: boolean) {
    this.#program = program;
    this.#image = image;
    this.#user = user;
    this.isPodman = isPodman;
  }

  run(...args: readonly string[]): Promise<Exit> {
    return run(this.#program, args);
  }

  /** Starts one of the engine's commands, with its streams open. */
  start(...args: readonly string[]): Promise<Started> {
    return startProcess({ program: this.#program, args, cwd: "/", env: environment() });
  }

  /** Runs a program in a new container with no rights. `ended` resolves once the container is gone. */
  async launch(flags: readonly string[], program: string, args: readonly string[]): Promise<Container> {
    const name = `tsmanus-${randomUUID()}`;
    const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, this.#program, name], {
      cwd: "/",
      env: environment(),
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    }).on("error", () => undefined);
    const { child, ended } = await this.start(
      ...["run", "--interactive", `--name=${name}`, "--pull=never", "--log-driver=none", "--stop-timeout=0"],
      ...["--cap-drop=ALL", "--security-opt=no-new-privileges", "--security-opt=label=disable", "--no-healthcheck"],
      ...["--read-only", `--user=${this.#user}`, ...NO_PROXIES],
      ...(this.isPodman ? ["--read-only-tmpfs=false", "--http-proxy=false"] : []),
      ...[...flags, `--entrypoint=${program}`, this.#image, ...args],
    ).catch((error: unknown) => {
      watchdog.kill("SIGKILL");
      throw error;
    });
    const removed = ended.then(async (code) => {
      // Not with `--rm`, under which Docker's command loses the exit code if Podman serves it.
      const isGone = (await this.run("rm", "--force", "--volumes", name).catch(() => undefined))?.code === 0;
      if (isGone) watchdog.kill("SIGKILL");
      else watchdog.stdin?.end();
      watchdog.unref();
      return code;
    });
    return { name, child, ended: removed };
  }
}

export function unavailable(problem: string): TSManusError {
  return new TSManusError("missing_dependency", problem);
}

function run(program: string, args: readonly string[]): Promise<Exit> {
  return runProcess({ program, args, cwd: "/", env: environment(), timeoutMs: COMMAND_TIMEOUT_MS });
}

function environment(): Record<string, string> {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => VARIABLES.test(name))) as Record<
    string,
    string
  >;
}
