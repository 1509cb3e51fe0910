import { destination, pino } from "pino";
import { TSManusError } from "../core/errors.js";
import type { RunEvent } from "../core/events.js";
import type { Extension, Handler, ModelCall } from "../core/extension.js";
import { userReadsFaults } from "../core/faults.js";
import type { RunInfo } from "../core/identity.js";
import type { ModelReply } from "../core/model.js";
import { checkOptions, is } from "../core/options.js";
import type { RunResult } from "../core/result.js";
import { causeOf, contentOf, type Fields, type Level, levelOf, loggedFieldsOf } from "./log-lines.js";
import { LOGGER, type Logger } from "./logger.js";

export interface StructuredLogsOptions {
  /** Defaults to pino, writing JSON lines of level `info` and above to standard error. */
  readonly logger?: Logger;
  /** Also logs what users, models and tools wrote, after the runtime's redaction. Off by default. */
  readonly content?: boolean;
  /** Logs the text of exceptions and of providers' errors, as `cause`. By default, in runs whose own user may not read it. */
  readonly causes?: boolean;
}

const STANDARD_ERROR = 2;
const OPTIONS = is.options<StructuredLogsOptions>({ logger: LOGGER, content: is.flag, causes: is.flag });

/** An extension that logs one line for each thing that happens in a run, with the run's `traceId`. */
export function structuredLogs(options: StructuredLogsOptions = {}): Extension {
  checkOptions("structuredLogs", options, OPTIONS);
  const { logger = pino(destination(STANDARD_ERROR)), content = false, causes } = options;

  function logsCauses(run: RunInfo): boolean {
    return causes ?? !userReadsFaults(run);
  }

  function log(level: Level, event: string, run: RunInfo, fields: Fields): void {
    const { traceId, runId, sessionId, tenant, user, agent, parentRunId, root } = run;
    const family = root && { parentRunId, rootRunId: root.runId };
    try {
      logger[level]({ event, traceId, runId, sessionId, tenant, user, agent, ...family, ...fields }, event);
    } catch {
      // A full disk or a closed pipe costs the line, and not the run.
    }
  }

  /** The two endings that the journal cannot tell of. */
  function logUnstoredEnding(run: RunInfo, result: RunResult | undefined): void {
    if (!result) log("warn", "run.lost", run, {});
    if (result?.reason === "store_error") {
      const { reason, error } = result;
      log("error", "store.failed", run, {
        reason,
        ...(logsCauses(run) && { cause: error.message }),
        ...(content && { content: { error } }),
      });
    }
  }

  return {
    name: "structured-logs",

    onEvent(event: RunEvent, run: RunInfo): void {
      const level = levelOf(event, run);
      if (!level) return;
      const cause = logsCauses(run) ? causeOf(event) : undefined;
      log(level, event.type, run, {
        ...loggedFieldsOf(event),
        ...cause,
        ...(content && { content: contentOf(event) }),
      });
    },

    onDrive(run: RunInfo, ended: Promise<RunResult | undefined>): undefined {
      ended.then((result) => logUnstoredEnding(run, result));
    },

    async wrapModel(call: ModelCall, next: Handler<ModelCall, ModelReply>): Promise<ModelReply> {
      try {
        return await next(call);
      } catch (error) {
        const { run, step, purpose, model, signal } = call;
        if (!signal.aborted) log("warn", "model.failed", run, { step, purpose, model: model.id, ...codesOf(error) });
        throw error;
      }
    },
  };
}

/** Not its message, in which a provider may quote the prompt. */
function codesOf(error: unknown): Fields {
  if (!(error instanceof TSManusError)) return {};
  const { code, status, cause } = error;
  return { code, httpStatus: status, networkError: (cause as NodeJS.ErrnoException | undefined)?.code };
}
