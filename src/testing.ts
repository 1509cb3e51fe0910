export { memoryStore } from "./stores/memory.js";
export { type ScriptedModel, type ScriptedReply, scriptedModel } from "./testing/scripted-model.js";
