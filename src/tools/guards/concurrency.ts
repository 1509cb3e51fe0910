import type { Tool } from "../../core/tool.js";
import type { AuthorisedCall, Guard } from "../execution.js";

const DEFAULT_LIMIT = 256;
const MAX_QUEUED = 10_000;
const MAX_QUEUE_WAIT_MS = 60_000;

interface Slots {
  taken: number;
  /** For each tenant, in order of arrival. The first tenant is next. */
  readonly queues: Map<string, Set<(gotSlot: boolean) => void>>;
}

function waitForSlot({ queues }: Slots, { host, signal }: AuthorisedCall): Promise<boolean> | false {
  const { tenant } = host.info;
  const queue = queues.get(tenant) ?? new Set();
  if (signal.aborted || queue.size >= MAX_QUEUED) return false;
  queues.set(tenant, queue);
  return new Promise((resolve) => {
    const leave = (gotSlot: boolean): void => {
      queue.delete(leave);
      if (gotSlot || queue.size === 0) queues.delete(tenant);
      if (queue.size > 0) queues.set(tenant, queue);
      cancelTimer();
      signal.removeEventListener("abort", giveUp);
      resolve(gotSlot);
    };
    const giveUp = (): void => leave(false);
    const cancelTimer = host.clock.setTimer(MAX_QUEUE_WAIT_MS, giveUp);
    signal.addEventListener("abort", giveUp);
    queue.add(leave);
  });
}

/** Each tool has its own slots and queues, so a slow tool holds up only its own callers. Tenants take turns. */
export function concurrencyLimit(): Guard {
  const slotsByTool = new WeakMap<Tool, Slots>();
  return async (authorised, next) => {
    const { tool } = authorised;
    const slots: Slots = slotsByTool.get(tool) ?? { taken: 0, queues: new Map() };
    slotsByTool.set(tool, slots);
    if (slots.taken < (tool.maxConcurrency ?? DEFAULT_LIMIT)) {
      slots.taken++;
    } else if (!(await waitForSlot(slots, authorised))) {
      return { status: "skipped", output: `Not run. ${tool.name} is busy with too many other calls. Try it later.` };
    }
    try {
      return await next(authorised);
    } finally {
      const [[waiter] = []] = slots.queues.values();
      if (waiter) waiter(true);
      else slots.taken--;
    }
  };
}
