import { pino } from "pino";
import type { Store } from "../core/store.js";
import type { Logger } from "../telemetry/logger.js";
import { structuredLogs } from "../telemetry/logs.js";
import type { Config } from "./settings/config.js";
import type { Screen } from "./terminal/screen.js";

const MAX_UNREAD_BYTES = 8 * 2 ** 20;

/** JSON lines on standard error. A reader that falls far behind loses lines, and never holds the server up. */
export function errorStreamLogger(screen: Screen, level: string = "info"): Logger {
  const write = (line: string): void => {
    if (screen.err.writableLength < MAX_UNREAD_BYTES) screen.write(screen.err, screen.keys.text(line));
  };
  return pino({ level }, { write });
}

/** A config that logs its runs in its own way keeps to that. A value of the wrong type stays, for the runtime to refuse. */
export function withRunLogs(config: Config, logger: Logger): Config {
  const logs = structuredLogs({ logger });
  const { extensions = [] } = config.options;
  if (!Array.isArray(extensions) || extensions.some((each) => each?.name === logs.name)) return config;
  return { ...config, options: { ...config.options, extensions: [...extensions, logs] } };
}

/** The handler knows a run that fails it by its id alone. */
export function withTraceIds(logger: Logger, store: Store): Logger {
  const at = (level: keyof Logger) => async (fields: { runId?: string }, message: string) => {
    const run = fields.runId === undefined ? undefined : await store.getRun(fields.runId).catch(() => undefined);
    logger[level]({ ...fields, traceId: run?.summary.traceId }, message);
  };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

/** A store that cannot be reached yet is reported by whatever uses it. */
export function warnOfRisks(store: Store, logger: Logger): void {
  store.health?.().then(
    ({ risks }) => risks.map((risk) => logger.warn({ risk }, "The store can lose or refuse writes")),
    () => {},
  );
}
