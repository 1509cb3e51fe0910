import { MAX_ID_BYTES } from "../remote/writes.js";
import type { Schema } from "../sql/database.js";
import type { MysqlMigration } from "./database.js";

/** In UTC, since a session's time zone repeats an hour each autumn. */
export const NOW = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)";

/** Bytes, not text: collations take "a", "A" and "a " for the same. */
export const ID = `VARBINARY(${MAX_ID_BYTES})`;

const INNODB = "ENGINE = InnoDB ROW_FORMAT = DYNAMIC";

/** A LONGBLOB holds JSON, which is compressed with gzip where it is large. */
const tables: MysqlMigration = (table) => [
  `CREATE TABLE IF NOT EXISTS ${table("sessions")} (
    number BIGINT AUTO_INCREMENT PRIMARY KEY,
    tenant ${ID} NOT NULL,
    id ${ID} NOT NULL,
    head INT NOT NULL,
    checkpoint INT NOT NULL,
    UNIQUE KEY by_name (tenant, id)
  ) ${INNODB}`,
  `CREATE TABLE IF NOT EXISTS ${table("entries")} (
    session BIGINT NOT NULL,
    seq INT NOT NULL,
    size INT NOT NULL,
    entry LONGBLOB NOT NULL,
    PRIMARY KEY (session, seq)
  ) ${INNODB}`,
  `CREATE TABLE IF NOT EXISTS ${table("runs")} (
    number BIGINT AUTO_INCREMENT PRIMARY KEY,
    id ${ID} NOT NULL,
    tenant ${ID} NOT NULL,
    user_id ${ID} NOT NULL,
    session ${ID} NOT NULL,
    is_child TINYINT NOT NULL,
    status VARBINARY(32) NOT NULL,
    has_requests TINYINT NOT NULL,
    wake_at BIGINT,
    blocked_on ${ID},
    owner ${ID},
    lease_until BIGINT,
    record LONGBLOB NOT NULL,
    UNIQUE KEY by_id (id),
    KEY by_tenant (tenant, number),
    KEY by_tenant_status (tenant, status, number),
    KEY by_user (tenant, user_id, number),
    KEY by_user_status (tenant, user_id, status, number),
    KEY by_session (tenant, session, number),
    KEY by_status (status, number),
    KEY with_requests (tenant, has_requests, number),
    KEY due (wake_at),
    KEY blocked (blocked_on, number)
  ) ${INNODB}`,
  `CREATE TABLE IF NOT EXISTS ${table("claims")} (id ${ID} PRIMARY KEY, holder ${ID}, claim LONGBLOB NOT NULL) ${INNODB}`,
];

export const JOURNAL: Schema<MysqlMigration> = { formatTable: "format", migrations: [tables] };
