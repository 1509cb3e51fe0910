import { z } from "zod";
import { TSManusError } from "../core/errors.js";
import type { Identity } from "../core/identity.js";
import type { Logger } from "../telemetry/logs.js";

type Verdict = Identity | undefined | null;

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
  readonly authenticate?: (request: Request) => Verdict | Promise<Verdict>;
  /** Whoever sends it as `Authorization: Bearer` is the local user. At least 16 characters. */
  readonly token?: string;
  /** Other sites whose pages may call the API, such as `https://app.example.com`. */
  readonly allowOrigins?: readonly string[];
  /** Where the handler is mounted, such as `/agent`, if the host leaves that in the URL. */
  readonly basePath?: string;
  readonly limits?: ServerLimits;
  /** Defaults to 10 seconds. */
  readonly heartbeatMs?: number;
  /** How often orphans are taken over and expired approvals denied. Defaults to 2 seconds. */
  readonly recoverMs?: number;
  /** How long `close` lets runs go on. Defaults to 5 seconds. */
  readonly drainMs?: number;
  /** Gets failures, and each request at the level `debug`. By default nothing is logged. */
  readonly logger?: Logger;
}

const MEBIBYTE = 2 ** 20;
const SILENT: Logger = { debug() {}, info() {}, warn() {}, error() {} };

const count = z.int().positive();
const wait = z.int().max(2 ** 31 - 1);
const isFunction = (value: unknown): boolean => typeof value === "function";
const isOrigin = (text: string): boolean => URL.canParse(text) && new URL(text).origin === text;

const SETTINGS = z.strictObject({
  authenticate: z.custom<ServerOptions["authenticate"]>(isFunction, "must be a function").optional(),
  token: z
    .string()
    .regex(/^[!-~]{16,}$/, "must be 16 or more ASCII characters, without spaces")
    .optional(),
  allowOrigins: z.array(z.string().refine(isOrigin, "must be an origin, such as https://app.example.com")).default([]),
  basePath: z
    .string()
    .regex(/^(\/[\w.~-]+)*$/, "must be a path such as /agent, without a slash at its end")
    .default(""),
  limits: z
    .strictObject({
      maxBodyBytes: count.default(4 * MEBIBYTE),
      maxUploadBytes: count.default(100 * MEBIBYTE),
      maxRuns: count.default(4_000),
      maxRunsPerTenant: count.default(2_000),
      maxStreamsPerTenant: count.default(8_000),
      maxSteps: count.default(1_000),
      tokenBudget: count.default(10_000_000),
    })
    .prefault({}),
  heartbeatMs: wait.positive().default(10_000),
  recoverMs: wait.positive().default(2_000),
  drainMs: wait.nonnegative().default(5_000),
  logger: z
    .custom<Logger>(
      (log) => Object.keys(SILENT).every((level) => isFunction(Object(log)[level])),
      "must be a logger with debug, info, warn and error",
    )
    .default(SILENT),
});

export type Settings = z.output<typeof SETTINGS>;

/** Throws on a setting that does not exist, since a misspelt `authenticate` would silently be off. */
export function settingsOf(options: unknown): Settings {
  const { data, error } = SETTINGS.safeParse(options);
  if (data) return data;
  const problems = error.issues.map(({ path, message }) => `${["server", ...path].join(".")}: ${message}`);
  throw new TSManusError("invalid_config", `${problems.join("; ")}.`);
}

export function isLocalOnly({ authenticate, token }: Settings): boolean {
  return authenticate === undefined && token === undefined;
}
