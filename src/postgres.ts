export type { PostgresOptions, PostgresPool } from "./stores/postgres/database.js";
export { postgresMemoryStorage } from "./stores/postgres/memories/storage.js";
export { postgresStore } from "./stores/postgres/store.js";
