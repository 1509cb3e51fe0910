import { lazy } from "../ui/lazy.js";

export const Decisions = lazy(async () => (await import("./decisions.js")).Decisions);
export const Schedules = lazy(async () => (await import("./schedules.js")).Schedules);
export const Timeline = lazy(async () => (await import("./timeline.js")).Timeline);
export const Usage = lazy(async () => (await import("./usage.js")).Usage);
export const Waits = lazy(async () => (await import("./waits.js")).Waits);
export const WorkflowSteps = lazy(async () => (await import("./workflow-steps.js")).WorkflowSteps);
