export type { Queue } from "./core/queue.js";
export { bullQueue, type QueueOptions } from "./worker/bull-queue.js";
