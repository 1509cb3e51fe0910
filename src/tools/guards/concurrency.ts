import type { Tool } from "../../core/tool.js";
import type { Guard } from "../execution.js";

const DEFAULT_LIMIT = 256;
const MAX_QUEUED = 10_000;
const MAX_QUEUE_WAIT_MS = 60_000;

interface Slots {
  taken: number;
  /** In order of arrival. */
  readonly queue: Set<(gotSlot: boolean) => void>;
}

function waitForSlot({ queue }: Slots, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const leave = (gotSlot: boolean): void => {
      queue.delete(leave);
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
      resolve(gotSlot);
    };
    const giveUp = (): void => leave(false);
    const timer = setTimeout(giveUp, MAX_QUEUE_WAIT_MS);
    signal.addEventListener("abort", giveUp);
    queue.add(leave);
  });
}

/** Each tool has its own slots and its own queue, so a slow tool holds up only its own callers. */
export function concurrencyLimit(): Guard {
  const slotsByTool = new Map<Tool, Slots>();
  return async (execution, next) => {
    const { tool, signal } = execution;
    const slots = slotsByTool.get(tool) ?? { taken: 0, queue: new Set() };
    slotsByTool.set(tool, slots);
    if (slots.taken < (tool.maxConcurrency ?? DEFAULT_LIMIT)) {
      slots.taken++;
    } else if (signal.aborted || slots.queue.size >= MAX_QUEUED || !(await waitForSlot(slots, signal))) {
      return { status: "skipped", output: `Not run. ${tool.name} is busy with too many other calls. Try it later.` };
    }
    try {
      return await next(execution);
    } finally {
      const [waiter] = slots.queue;
      if (waiter) waiter(true);
      else slots.taken--;
    }
  };
}
