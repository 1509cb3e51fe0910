import type { Context, Identity } from "../core/identity.js";
import type { JsonObject } from "../core/json.js";
import { checkOptions, definedOf, is } from "../core/options.js";
import { LOGGER, type Logger } from "../telemetry/logger.js";

type HostContext = (Context & JsonObject) | undefined;
type Authenticated = Identity | undefined | null;

export interface ServerLimits {
  /** A JSON body. Defaults to 4 MiB. */
  readonly maxBodyBytes?: number;
  /** One uploaded file. Defaults to 100 MiB. */
  readonly maxUploadBytes?: number;
  /** Runs under way at once. A waiting run does not count. Defaults to 4,000. */
  readonly maxRuns?: number;
  /** Defaults to 2,000. */
  readonly maxRunsPerTenant?: number;
  /** Open event streams. Defaults to 8,000. */
  readonly maxStreamsPerTenant?: number;
  /** The most that a client may ask for when it resumes a run. Defaults to 1,000. */
  readonly maxSteps?: number;
  /** Likewise. Defaults to 10,000,000. */
  readonly tokenBudget?: number;
}

/** With neither `authenticate` nor `token`, only this machine is served, as one user who has every role. */
export interface ServerOptions {
  /** Who is calling, or nothing for a 401. It must leave the body unread. */
  readonly authenticate?: (request: Request) => Authenticated | Promise<Authenticated>;
  /** The `context` of a run or a schedule that this request starts. The server adds `workspace`. It must leave the body unread. */
  readonly context?: (request: Request, identity: Required<Identity>) => HostContext | Promise<HostContext>;
  /** Whoever sends it as `Authorization: Bearer` is the local user. At least 16 characters. */
  readonly token?: string;
  /** Other sites whose pages may call the API, such as `https://app.example.com`. */
  readonly allowOrigins?: readonly string[];
  /** Where the handler is mounted, such as `/agent`, if the host leaves that in the URL. */
  readonly basePath?: string;
  readonly limits?: ServerLimits;
  /** Defaults to 10 seconds. */
  readonly heartbeatMs?: number;
  /** How often the store is searched for orphans, and for what other processes have made due. Defaults to 2 seconds. */
  readonly recoverMs?: number;
  /** How long `close` lets runs go on. Defaults to 5 seconds. */
  readonly drainMs?: number;
  /** Gets failures, and each request at the level `debug`. By default nothing is logged. */
  readonly logger?: Logger;
}

const MEBIBYTE = 2 ** 20;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const SILENT: Logger = { debug() {}, info() {}, warn() {}, error() {} };

const DEFAULT_LIMITS: Required<ServerLimits> = {
  maxBodyBytes: 4 * MEBIBYTE,
  maxUploadBytes: 100 * MEBIBYTE,
  maxRuns: 4_000,
  maxRunsPerTenant: 2_000,
  maxStreamsPerTenant: 8_000,
  maxSteps: 1_000,
  tokenBudget: 10_000_000,
};

const OPTIONS = is.options<ServerOptions>({
  authenticate: is.func,
  context: is.func,
  token: is.matching("16 or more ASCII characters, without spaces", /^[!-~]{16,}$/),
  allowOrigins: is.listOf(
    is.such<string>(
      "an origin, such as https://app.example.com",
      (text) => URL.canParse(text) && new URL(text).origin === text,
    ),
  ),
  basePath: is.matching("a path such as /agent, without a slash at its end", /^(\/[\w.~-]+)*$/),
  limits: is.options(Object.fromEntries(Object.keys(DEFAULT_LIMITS).map((name) => [name, is.whole(1)]))),
  heartbeatMs: is.whole(1, LONGEST_TIMER_MS),
  recoverMs: is.whole(1, LONGEST_TIMER_MS),
  drainMs: is.whole(0, LONGEST_TIMER_MS),
  logger: LOGGER,
});

type Access = Pick<ServerOptions, "authenticate" | "token" | "context">;
export type Settings = Access & Required<Omit<ServerOptions, keyof Access>> & { limits: Required<ServerLimits> };

export function settingsOf(options: unknown): Settings {
  checkOptions("the server", options, OPTIONS);
  const {
    authenticate,
    token,
    context,
    allowOrigins = [],
    basePath = "",
    limits: given,
    logger = SILENT,
  } = options as ServerOptions;
  const { heartbeatMs = 10_000, recoverMs = 2_000, drainMs = 5_000 } = options as ServerOptions;
  const limits = { ...DEFAULT_LIMITS, ...definedOf(given) };
  return { authenticate, token, context, allowOrigins, basePath, limits, heartbeatMs, recoverMs, drainMs, logger };
}

export function isLocalOnly({ authenticate, token }: Settings): boolean {
  return authenticate === undefined && token === undefined;
}
