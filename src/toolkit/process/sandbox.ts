import type { Duplex } from "node:stream";
import type { Interpreter } from "../python/interpreter.js";
import type { Workspace } from "../workspace/workspace.js";
import type { Limits } from "./limits.js";
import type { Mount } from "./mounts.js";
import type { Command, Started } from "./run-process.js";
import type { Loopback } from "./servers.js";

/** Where the proxy listens in a run's network. It lies above the ports that Linux hands out. */
export const PROXY_PORT = 61_080;

/** What one process is confined to. Two plans that are equal as JSON give the same sandbox. */
export interface SandboxPlan {
  /** All that it sees of the host's files, beside the system's own. */
  readonly mounts: readonly Mount[];
  readonly limits: Limits;
  /** The largest file that it may write. */
  readonly fileMb: number;
}

/** A process in a sandbox. Killing the child's group ends all that runs there, and `ended` resolves only then. */
export interface Confined extends Started {
  /** Asked after its end: the sandbox could not be set up, so nothing ran. */
  failedToStart(): boolean;
  /** Whether a protected file was replaced on the host, which takes its cover away. */
  hasLostMount(): boolean;
  /** The limit that it has passed, of those which the operating system does not enforce. */
  exceeded(): Promise<keyof Limits | undefined>;
  /** Stops every thread until `resume`. False if that failed. */
  pause(): Promise<boolean>;
  resume(): Promise<void>;
  /** Whether anything has run since `pause`. */
  hasWoken(): boolean;
}

export interface Launcher {
  start(command: Command, plan: SandboxPlan): Promise<Confined>;
}

/** A loopback interface and no other. The processes that it starts share it, and nothing else but their mounts. */
export interface Network extends Launcher, Loopback {
  /** Those on which a process listens now. */
  ports(): Promise<readonly number[]>;
  close(): Promise<void>;
}

/** The port that each kind of sandbox implements. A process that it starts itself has no network at all. */
export interface Sandbox extends Launcher {
  /** For a person. */
  readonly name: string;
  /** `toProxy` gets each connection to `PROXY_PORT`. Nothing where this machine lets sandboxes share no network. */
  openNetwork(toProxy: (connection: Duplex) => void): Promise<Network | undefined>;
  /** Present where code runs an image's programs in place of the host's. Throws `missing_dependency`. */
  image?(): Promise<Image>;
  /** Whether code could get round the protection of a path in this workspace, so that each call needs approval. */
  hasGap?(workspace: Workspace): Promise<boolean>;
}

export interface Image {
  readonly interpreter: Interpreter;
  readonly bash: string;
  /** Those of the well-known Python modules that it has. */
  readonly modules: readonly string[];
}
