export type { Embedder } from "./core/embedder.js";
export type { AgentMemory, Memory } from "./core/memory.js";
export type { MemoryStorage } from "./core/memory-storage.js";
export { type LongTermMemoryOptions, longTermMemory } from "./memory/long-term-memory.js";
export { arkEmbedder, openaiCompatibleEmbedder } from "./models/embeddings/http.js";
export { localEmbedder } from "./models/embeddings/local.js";
export { sqliteMemoryStorage } from "./stores/sqlite/memories/storage.js";
