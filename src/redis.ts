export { redisMemoryStorage } from "./stores/redis/memories/storage.js";
export type { RedisClient, RedisOptions } from "./stores/redis/options.js";
export { redisStore } from "./stores/redis/store.js";
