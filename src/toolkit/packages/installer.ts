import { TSManusError } from "../../core/errors.js";
import { head } from "../../core/text.js";
import type { Exit } from "../process/run-process.js";

/** Where programs find their settings, the network and its certificates. No model's key is among them. */
const COMMON_VARIABLES = new RegExp(
  `^(${[
    "PATH|HOME|LANG|LC_ALL|NETRC|XDG_(CONFIG_HOME|CONFIG_DIRS|CACHE_HOME)|(HTTPS?|ALL|NO)_PROXY",
    "SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS",
    "SYSTEMROOT|USERPROFILE|ALLUSERSPROFILE|(LOCAL)?APPDATA",
  ].join("|")})$`,
  "i",
);

const MAX_PROBLEM_CHARS = 600;

export interface Installing {
  readonly signal: AbortSignal;
  /** Gets a line for the user. */
  readonly report: (progress: string) => void;
}

/** This process's variables that an installer needs, with those that match `own`. Its temporary files go in `draft`. */
export function installerEnvironment(own: RegExp, draft: string): Record<string, string> {
  const passed = Object.entries(process.env).filter(([name]) => COMMON_VARIABLES.test(name) || own.test(name));
  return { ...(Object.fromEntries(passed) as Record<string, string>), TMPDIR: draft, TEMP: draft };
}

/** The error of an installer that failed, from the lines of its output that match `telling`, without any login. */
export function installFailure({ output, code, timedOut }: Exit, telling: RegExp): TSManusError {
  const lines = output.split("\n").map((line) => head(line.trim(), MAX_PROBLEM_CHARS / 2));
  const told = lines.filter((line) => telling.test(line));
  const problem = (told.length > 0 ? told.slice(0, 4) : lines.filter(Boolean).slice(-1)).join(" ");
  const text = timedOut ? "It took too long." : problem || `The installer ended with code ${code}.`;
  return new TSManusError("missing_dependency", head(text.replace(/\/\/[^\s/]*@/g, "//"), MAX_PROBLEM_CHARS));
}

export function offline(what: string): TSManusError {
  return new TSManusError("missing_dependency", `The machine is offline: ${what} cannot be reached.`);
}
