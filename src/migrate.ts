import { indexOf } from "./memory/analysis.js";
import { copyStore, type MigrationOptions } from "./stores/migration/migrate.js";
import type { StoreCounts } from "./stores/migration/part.js";

export type { MigrationOptions, MigrationProgress } from "./stores/migration/migrate.js";
export type { StoreCounts } from "./stores/migration/part.js";

/**
 * Copies a store whole, verifies the copy, and resolves to what both now hold. The source stays as it is.
 * After a failure or an interruption, the same call goes on from what was copied.
 */
export function migrateStore(options: MigrationOptions): Promise<StoreCounts> {
  return copyStore(options, indexOf);
}
