export { type MigrationOptions, type MigrationProgress, migrateStore } from "./stores/migration/migrate.js";
export type { StoreCounts } from "./stores/migration/part.js";
