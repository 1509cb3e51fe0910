import { onUse } from "../ui/on-use.js";

export const Decisions = onUse(async () => (await import("./decisions.js")).Decisions);
export const Schedules = onUse(async () => (await import("./schedules.js")).Schedules);
export const Timeline = onUse(async () => (await import("./timeline.js")).Timeline);
export const Usage = onUse(async () => (await import("./usage.js")).Usage);
export const Waits = onUse(async () => (await import("./waits.js")).Waits);
export const WorkflowSteps = onUse(async () => (await import("./workflow-steps.js")).WorkflowSteps);
