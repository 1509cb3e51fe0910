import type { PackageOptions } from "../../toolkit/python/machine.js";
import { wrongCall } from "../exit.js";
import type { Flags } from "../flags.js";
import { oneLine } from "../terminal/format.js";
import type { Screen } from "../terminal/screen.js";

/** Whether the general agent installs packages, as the environment sets it. */
export function installsPackages(env: NodeJS.ProcessEnv): boolean {
  const setting = env.TSMANUS_PACKAGES?.trim().toLowerCase() || "on";
  if (setting !== "on" && setting !== "off") throw wrongCall("TSMANUS_PACKAGES must be on or off.");
  return setting === "on";
}

/** A server's standard error holds JSON lines, so there the progress is logged. */
export async function packageSettings(
  screen: Screen,
  flags: Flags,
  isServer: boolean,
): Promise<false | PackageOptions> {
  if (!installsPackages(process.env)) return false;
  if (!isServer || screen.isAnimated) {
    return { onProgress: (line) => screen.note(screen.paint("dim", oneLine(screen.plain(line)))) };
  }
  const logger = (await import("../server-log.js")).errorStreamLogger(screen, flags.logLevel);
  return { onProgress: (line) => logger.info({ event: "packages" }, line) };
}
