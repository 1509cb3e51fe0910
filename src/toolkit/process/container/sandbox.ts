import { lstatSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { basename, delimiter, dirname, join } from "node:path";
import type { Duplex } from "node:stream";
import { tail } from "../../../core/text.js";
import { defaultPackageCache } from "../../packages/cache.js";
import { WELL_KNOWN } from "../../packages/inventory.js";
import { isWithin } from "../../workspace/paths.js";
import { survey } from "../../workspace/survey.js";
import type { Workspace } from "../../workspace/workspace.js";
import { CappedOutput } from "../capped-output.js";
import type { ContainerOptions } from "../find-sandbox.js";
import { underLimits } from "../limits.js";
import { effectiveMounts, NO_NEEDS } from "../mounts.js";
import { type Command, killingWhenLate } from "../run-process.js";
import type { Confined, Image, Network, Sandbox, SandboxPlan } from "../sandbox.js";
import { containerFlags } from "./arguments.js";
import { COMMAND_TIMEOUT_MS, ENGINE_FAILED, Engine, unavailable } from "./engine.js";
import { Relay } from "./relay.js";

const MAX_PROBLEM_CHARS = 500;

/** The first process. It collects orphans, and keeps code from passing for the engine by its exit code. */
const INIT = `"$@"; code=$?; [ $code != ${ENGINE_FAILED} ] || code=1; exit $code`;

const PROBE = `
import importlib.util, json, os, platform, shutil, sys
print("tsmanus:" + json.dumps({
    "executable": sys.executable, "version": platform.python_version(), "path": os.environ["PATH"],
    "bash": shutil.which("bash"), "modules": [name for name in sys.argv[1:] if importlib.util.find_spec(name)],
}))
`;

interface Probed extends Pick<Image, "bash" | "modules"> {
  readonly executable: string;
  readonly version: string;
  readonly path: string;
}

interface Ready {
  readonly engine: Engine;
  readonly image: Image;
}

/** Runs each process in a new container of Docker or Podman, with the workspace mounted at its own path. */
export class ContainerSandbox implements Sandbox {
  readonly name: string;
  readonly #options: ContainerOptions;
  #ready: Promise<Ready> | undefined;

  constructor(options: ContainerOptions) {
    this.name = `${options.engine} with ${options.image}`;
    this.#options = options;
  }

  async image(): Promise<Image> {
    return (await this.#open()).image;
  }

  start(command: Command, plan: SandboxPlan): Promise<Confined> {
    return this.#start(command, plan, "none");
  }

  async openNetwork(toProxy: (connection: Duplex) => void): Promise<Network> {
    const { engine, image } = await this.#open();
    const relay = await Relay.open(engine, image.interpreter.executable, toProxy);
    return {
      start: (command, plan) => this.#start(command, plan, relay.network),
      connect: (port) => relay.connect(port),
      ports: () => relay.ports(),
      close: () => relay.close(),
    };
  }

  /** A mount covers one spelling of a name. On a disk that ignores case, as a Mac's does, `.ENV` would get past it. */
  async hasGap(workspace: Workspace): Promise<boolean> {
    const named = workspace.protectedPaths.map(({ path }) => path).filter((path) => isWithin(workspace.root, path));
    return [...named, ...(await survey(workspace)).secrets].some((path) => {
      const [name, inode] = [basename(path), inodeOf(path)];
      const others = [name.toUpperCase(), name.toLowerCase()].filter((other) => other !== name);
      return inode !== undefined && others.some((other) => inodeOf(join(dirname(path), other)) === inode);
    });
  }

  async #start(command: Command, plan: SandboxPlan, network: string): Promise<Confined> {
    const { engine } = await this.#open();
    const covered = effectiveMounts(plan.mounts).flatMap(({ path }) => (isWithin(command.cwd, path) ? path : []));
    const inodes = covered.map(inodeOf);
    // In the home folder, which every engine shares with its virtual machine.
    const host = { isPodman: engine.isPodman, emptyFolder: join(defaultPackageCache(), "empty") };
    await mkdir(host.emptyFolder, { recursive: true }).catch(() => undefined);
    const flags = [`--network=${network}`, ...containerFlags(command, plan, host)];
    // Linux would count the user's processes outside the container too.
    const limited = underLimits({ ...plan.limits, processes: Number.POSITIVE_INFINITY }, plan.fileMb);
    const args = ["-c", INIT, "sh", ...limited, command.program, ...command.args];
    const { name, child, ended } = await engine.launch(flags, "/bin/sh", args);
    let isPaused = false;
    return {
      child,
      ended,
      failedToStart: () => child.exitCode === ENGINE_FAILED,
      hasLostMount: () => covered.some((path, index) => inodeOf(path) !== inodes[index]),
      exceeded: async () => undefined,
      hasWoken: () => false,
      async pause(): Promise<boolean> {
        isPaused = (await engine.run("pause", name)).code === 0;
        return isPaused;
      },
      async resume(): Promise<void> {
        if (isPaused) await engine.run("unpause", name);
        isPaused = false;
      },
    };
  }

  /** Tried again after a failure, since the user may start the engine or pull the image meanwhile. */
  #open(): Promise<Ready> {
    this.#ready ??= open(this.#options).catch((error: unknown) => {
      this.#ready = undefined;
      throw error;
    });
    return this.#ready;
  }
}

async function open(options: ContainerOptions): Promise<Ready> {
  const engine = await Engine.open(options);
  const { child, ended } = await engine.launch(["--network=none"], "python3", ["-c", PROBE, ...WELL_KNOWN]);
  const output = new CappedOutput();
  for (const stream of [child.stdout, child.stderr]) stream?.on("data", (chunk: Buffer) => output.add(chunk));
  child.stdin?.end();
  await killingWhenLate(child, { timeoutMs: COMMAND_TIMEOUT_MS }, ended);
  const answer = /^tsmanus:(.+)/m.exec(output.text())?.[1];
  if (!answer)
    throw unavailable(`python3 does not run in ${options.image}: ${tail(output.text().trim(), MAX_PROBLEM_CHARS)}`);
  const { executable, version, path, bash, modules } = JSON.parse(answer) as Probed;
  if (!bash) throw unavailable(`The image ${options.image} has no bash.`);
  const interpreter = { executable, version, needs: NO_NEEDS, env: {}, path: path.split(delimiter) };
  return { engine, image: { interpreter, bash, modules } };
}

function inodeOf(path: string): bigint | undefined {
  try {
    return lstatSync(path, { bigint: true }).ino;
  } catch {
    return undefined;
  }
}
