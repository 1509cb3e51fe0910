import type { Client } from "pg";
import { TSManusError } from "../../core/errors.js";

/** A query can switch to any role that its own is a member of, so each of those counts. */
const PRIVILEGES = `
SELECT bool_or(rolsuper) AS "isSuperuser",
  current_setting('server_version_num')::int < 160000 AND bool_or(EXISTS (
    SELECT FROM pg_catalog.pg_sequence WHERE has_sequence_privilege(role.oid, seqrelid, 'USAGE, UPDATE')
  )) AS "canMoveSequences"
FROM pg_catalog.pg_roles role WHERE pg_has_role(session_user, oid, 'MEMBER')`;

/**
 * Refuses a role that could leave a trace although its transaction is read-only and is rolled back. Before version 16 a
 * query can reset `transaction_read_only`, and no rollback takes back a `setval`.
 */
export async function checkRole(client: Client): Promise<void> {
  const [{ isSuperuser, canMoveSequences }] = (await client.query(PRIVILEGES)).rows;
  if (!isSuperuser && !canMoveSequences) return;
  const problem = isSuperuser
    ? "is a superuser, whose functions can write even in a read-only transaction"
    : "may change sequences, which a read-only transaction cannot prevent before PostgreSQL 16";
  const advice = "Tell the user to give it a role that may only SELECT, or to set allowPrivilegedRole.";
  throw new TSManusError("invalid_input", `Nothing ran: this tool's role ${problem}. ${advice}`);
}
