export { memoryStore } from "./stores/memory.js";
export type { CrashCase } from "./testing/crash-kit/api.js";
export { crashTest } from "./testing/crash-kit/crash-test.js";
export { type ScriptedModel, type ScriptedReply, scriptedModel } from "./testing/scripted-model.js";
