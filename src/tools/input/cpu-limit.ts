import { createContext, Script } from "node:vm";

const CALL = new Script("work()");
let context: { work?: () => unknown } | undefined;

/**
 * Runs synchronous work that has no effects, and stops it once it has had about `ms` of CPU. Gives nothing then.
 * Only `vm` can stop a regular expression, and it goes by elapsed time, so on a busy machine the work is tried again.
 */
export function withinCpuLimit<Result>(ms: number, work: () => Result): Result | undefined {
  context ??= createContext();
  context.work = work;
  try {
    for (let timeout = Math.ceil(ms); ; timeout *= 2) {
      const before = process.cpuUsage();
      try {
        return CALL.runInContext(context, { timeout });
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      }
      const { user, system } = process.cpuUsage(before);
      if ((user + system) / 1000 > ms / 2) return undefined;
    }
  } finally {
    context.work = undefined;
  }
}
