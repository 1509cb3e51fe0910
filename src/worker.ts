export type { Queue } from "./runtime/queue.js";
export { bullQueue, type QueueOptions } from "./worker/bull-queue.js";
