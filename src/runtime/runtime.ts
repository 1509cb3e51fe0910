import { TSManusError } from "../core/errors.js";
import type { Identity } from "../core/identity.js";
import { checkOptions, is } from "../core/options.js";
import { callerOf, HOST } from "./access.js";
import type {
  Erased,
  RecoverOptions,
  Recovery,
  RecoveryHooks,
  RunHandle,
  Runtime,
  RuntimeOptions,
  RuntimeView,
} from "./api.js";
import { LocalEngine, type RuntimeParts } from "./local-engine.js";
import { prune } from "./retention.js";
import type { Admit, SweepHooks } from "./scheduler.js";
import { recoverAll } from "./sweep.js";
import { createView, handleOf } from "./view.js";

const DEFAULT_CLOSE_MS = 10_000;
const DEFAULT_CONCURRENCY = 50;

/** `options` must have passed `checkRuntimeOptions`. */
export function startRuntime(options: RuntimeOptions, parts: RuntimeParts): Runtime {
  const engine = new LocalEngine(options, parts);
  const supervisors = new Set<SweepHooks>();
  let isWorker = false;

  function admitWith({ admit = (_, resume) => resume() }: RecoverOptions, onResumed?: (run: RunHandle) => void): Admit {
    return (record, take) =>
      admit(record.summary, async () => {
        if (!(await take())) return undefined;
        const handle = handleOf(engine, HOST, record, true);
        onResumed?.(handle);
        return handle;
      });
  }

  return {
    ...createView(engine, HOST),

    as(identity: Identity): RuntimeView {
      return createView(engine, callerOf(identity));
    },

    async recover(options: RecoverOptions = {}): Promise<Recovery> {
      engine.checkOpen();
      checkOptions("recover", options, is.options<RecoverOptions>({ admit: is.func }));
      const resumed: RunHandle[] = [];
      const skipped = await recoverAll(
        engine,
        admitWith(options, (run) => resumed.push(run)),
      );
      return { resumed, skipped };
    },

    superviseRecovery(hooks: RecoveryHooks): () => Promise<void> {
      const own = { ...hooks, admit: admitWith(hooks) };
      supervisors.add(own);
      engine.scheduler.hooks = own;
      if (!engine.isClosing) engine.scheduler.start();
      return () => {
        supervisors.delete(own);
        // A server that has closed admits nothing, which must not hold up another server, or a worker.
        engine.scheduler.hooks = [...supervisors].at(-1) ?? (isWorker ? {} : own);
        return engine.scheduler.idle();
      };
    },

    async work(options: { concurrency?: number } = {}): Promise<void> {
      engine.checkOpen();
      checkOptions("work", options, is.options({ concurrency: is.atLeast(1) }));
      if (!engine.fleet) throw new TSManusError("invalid_config", "work needs createRuntime({ queue }).");
      await engine.fleet.work(Math.floor(options.concurrency ?? DEFAULT_CONCURRENCY));
      isWorker = true;
      if (supervisors.size === 0) engine.scheduler.hooks = {};
      if (!engine.isClosing) engine.scheduler.start();
    },

    prune(ages: Parameters<Runtime["prune"]>[0]): Promise<Erased> {
      return prune(engine, ages);
    },

    async close({ timeoutMs = DEFAULT_CLOSE_MS } = {}): Promise<void> {
      // Only `timeoutMs` is read, so that `close` can be a listener, which gets a signal's name or an event.
      checkOptions("close", { timeoutMs }, is.options({ timeoutMs: is.atLeast(0) }));
      await engine.close(timeoutMs);
    },
  };
}
