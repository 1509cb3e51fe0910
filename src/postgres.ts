export type { PostgresOptions, PostgresPool } from "./stores/postgres/database.js";
export { postgresStore } from "./stores/postgres/store.js";
