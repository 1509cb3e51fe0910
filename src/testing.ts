export { memoryStore } from "./stores/memory.js";
export type { ContractCheck } from "./testing/contracts/check.js";
export { memoryStorageContract } from "./testing/contracts/memory/index.js";
export { type ModelScene, modelContract } from "./testing/contracts/model.js";
export { storeContract } from "./testing/contracts/store.js";
export type { CrashCase } from "./testing/crash-kit/api.js";
export { crashTest } from "./testing/crash-kit/crash-test.js";
export { type ScriptedModel, type ScriptedReply, scriptedModel } from "./testing/scripted-model.js";
