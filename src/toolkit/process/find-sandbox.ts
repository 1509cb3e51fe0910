import { is, type Schema } from "../../core/options.js";
import { findBubblewrap } from "./bubblewrap/sandbox.js";
import type { Sandbox } from "./sandbox.js";

export interface ContainerOptions {
  /** Its command must be on the PATH. */
  readonly engine: "docker" | "podman";
  /** An image that the engine has already, with `bash` and `python3`. */
  readonly image: string;
}

export type SandboxChoice = "auto" | false | ContainerOptions;

export const SANDBOX: Schema = is.either(
  is.oneOf("auto", false),
  is.options<ContainerOptions>({
    engine: is.required(is.oneOf("docker", "podman")),
    image: is.required(is.matching("the name of an image", /^\w[\w.:/@-]*$/)),
  }),
);

/** Gives false where code would run with all the rights of this process. */
export type FindSandbox = () => Promise<Sandbox | false>;

/**
 * Decides once, so that a call that was let through as sandboxed can only run sandboxed. A container that was asked for
 * is never given up: while it does not work, nothing runs.
 */
export function sandboxFinder(choice: SandboxChoice = "auto"): FindSandbox {
  let sandbox: Promise<Sandbox | false> | undefined;
  async function find(): Promise<Sandbox | false> {
    if (choice === false) return false;
    if (choice !== "auto") return new (await import("./container/sandbox.js")).ContainerSandbox(choice);
    const found = await findBubblewrap();
    return found.works && found.sandbox;
  }
  return () => (sandbox ??= find());
}
