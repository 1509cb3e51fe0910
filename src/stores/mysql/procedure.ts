import { COUNT_COLUMNS } from "../sql/ledger.js";
import { CHILD_WAKE_OFFSET, HEX_ID, ID, NOW } from "./schema.js";

/** A changed procedure gets a new name, since processes of an earlier release may still be calling this one. */
export const WRITE = "write_3";

const has = (json: string, path: string): string => `JSON_CONTAINS_PATH(${json}, 'one', '$.${path}')`;
const numberAt = (json: string, path: string): string => `CAST(JSON_EXTRACT(${json}, '$.${path}') AS SIGNED)`;
const idAt = (json: string, path: string): string => `UNHEX(JSON_UNQUOTE(JSON_EXTRACT(${json}, '$.${path}')))`;
/** A step of its own, since MariaDB copies each variable that a statement names into the statement's text. */
const takeText = (path: string): string =>
  `SET the_text = SUBSTRING(texts, ${numberAt("part", `${path}at`)}, ${numberAt("part", `${path}length`)});`;

/** Runs `body` with each element of one of the write's lists in `part`, and its index in `place`. */
const forEach = (list: string, body: string): string => `
  SET place = 0;
  WHILE place < JSON_LENGTH(item, '$.${list}') DO
    SET part = JSON_EXTRACT(item, CONCAT('$.${list}[', place, ']'));
    ${body}
    SET place = place + 1;
  END WHILE;`;

/** Adds the lists of rows in `spent`. All of a tenant's runs want the same row, so it comes last and keeps one order. */
function addSpending(ledger: string): string {
  const types = [HEX_ID, "BIGINT", HEX_ID, HEX_ID, HEX_ID, HEX_ID, ...COUNT_COLUMNS.map(() => "DOUBLE")];
  const user = "NULLIF(UNHEX(given.c5), '')";
  return `
    SET spent = CONCAT('[', SUBSTRING(spent, 2), ']');
    INSERT INTO ${ledger}
    SELECT UNHEX(c0), c1, UNHEX(c2), UNHEX(c3), UNHEX(c4), ${user}, ${COUNT_COLUMNS.map((_, index) => `c${index + 6}`)}
    FROM JSON_TABLE(spent, '$[*][*]' COLUMNS (${types.map((type, index) => `c${index} ${type} PATH '$[${index}]'`)})) AS given
    ORDER BY c1, CRC32(CONCAT_WS(' ', c0, c2, c3, c4))
    ON DUPLICATE KEY UPDATE user_id = ${user}, ${COUNT_COLUMNS.map((name, index) => `${name} = ${name} + given.c${index + 6}`)};`;
}

/**
 * Takes what `argumentsOf` gives, and selects the outcomes. The transaction begins and ends within the call. A row
 * that does not exist cannot be locked: a race for one ends in a duplicate key, which like a deadlock undoes the whole
 * call, and the next try sees the winner's row.
 */
export function writeProcedure(table: (name: string) => string): string {
  const [sessions, entries, runs, claims, jobs] = ["sessions", "entries", "runs", "claims", "jobs"].map(table);
  const checkClaim = `
    SET the_key = ${idAt("part", "key")}, is_taken = 0, the_holder = NULL;
    SELECT 1, holder INTO is_taken, the_holder FROM ${claims} WHERE id = the_key FOR UPDATE;
    IF is_taken AND ${has("part", "mustBeFree")}
      OR ${has("part", "mustBeHeldBy")} AND NOT (the_holder <=> ${idAt("part", "mustBeHeldBy")}) THEN
      SET outcome = 'claim_conflict';
      LEAVE one_write;
    END IF;`;
  const changeClaim = `
    SET the_key = ${idAt("part", "key")};
    IF NOT ${has("part", "mustBeFree")} THEN DELETE FROM ${claims} WHERE id = the_key; END IF;
    IF ${has("part", "claim")} THEN
      ${takeText("claim.")}
      INSERT INTO ${claims} VALUES (the_key, ${idAt("part", "holder")}, the_text);
    END IF;`;
  const checkJob = `
    SET the_key = ${idAt("part", "id")}, the_version = NULL;
    SELECT version INTO the_version FROM ${jobs} WHERE id = the_key FOR UPDATE;
    IF the_version IS NOT NULL AND ${has("part", "mustBeAbsent")}
      OR ${has("part", "mustHaveVersion")} AND NOT (the_version <=> ${idAt("part", "mustHaveVersion")}) THEN
      SET outcome = 'claim_conflict';
      LEAVE one_write;
    END IF;`;
  // A job that stays absent is inserted and deleted, since nothing else locks its id.
  const changeJob = `
    SET the_key = ${idAt("part", "id")}, is_taken = 0;
    IF NOT ${has("part", "mustBeAbsent")} THEN
      DELETE FROM ${jobs} WHERE id = the_key;
      SET is_taken = ROW_COUNT();
    END IF;
    IF ${has("part", "job")} THEN
      ${takeText("job.text.")}
      INSERT INTO ${jobs} VALUES (
        the_key, ${["kind", "tenant", "user", "sessionId", "key"].map((field) => idAt("part", `job.${field}`))},
        ${numberAt("part", "job.dueAt")}, ${idAt("part", "job.version")}, the_text
      );
    ELSEIF NOT is_taken THEN
      INSERT INTO ${jobs} (id, kind, tenant, version, job) VALUES (the_key, '', '', '', '');
      DELETE FROM ${jobs} WHERE id = the_key;
    END IF;`;
  const wakeAt = `${numberAt("part", "wakeAt")} + ${numberAt("part", "isChild")} * ${CHILD_WAKE_OFFSET}`;
  const addEntry = `
    ${takeText("")}
    INSERT INTO ${entries} VALUES (the_number, the_head + place + 1, ${numberAt("part", "size")}, the_text);`;
  const putRun = `
    SET the_key = ${idAt("part", "id")}, the_number = NULL;
    ${takeText("record.")}
    SELECT number INTO the_number FROM ${runs} WHERE id = the_key FOR UPDATE;
    IF the_number IS NULL THEN
      INSERT INTO ${runs}
        (id, tenant, user_id, session, is_child, status, has_requests, wake_at, blocked_on, owner, lease_until, record)
      VALUES (
        the_key, ${idAt("part", "tenant")}, ${idAt("part", "user")}, ${idAt("part", "session")},
        ${numberAt("part", "isChild")}, ${idAt("part", "status")}, ${numberAt("part", "hasRequests")},
        ${wakeAt}, ${idAt("part", "blockedOn")}, ${idAt("part", "owner")},
        ${NOW} + ${numberAt("part", "leaseMs")}, the_text
      );
    ELSE
      UPDATE ${runs} SET status = ${idAt("part", "status")}, has_requests = ${numberAt("part", "hasRequests")},
        wake_at = ${wakeAt}, blocked_on = ${idAt("part", "blockedOn")}, owner = ${idAt("part", "owner")},
        lease_until = COALESCE(${NOW} + ${numberAt("part", "leaseMs")}, lease_until), record = the_text
      WHERE number = the_number;
    END IF;`;
  return `CREATE PROCEDURE ${table(WRITE)} (batch LONGBLOB, texts LONGBLOB) MODIFIES SQL DATA SQL SECURITY INVOKER
  BEGIN
    DECLARE item, part JSON;
    DECLARE the_tenant, the_session, the_key, the_holder, the_version ${ID};
    DECLARE the_text LONGBLOB;
    DECLARE spent LONGTEXT CHARACTER SET utf8mb4 DEFAULT '';
    DECLARE the_number, the_head BIGINT;
    DECLARE line_start, line_end, place, is_taken INT DEFAULT 1;
    DECLARE outcome, outcomes VARCHAR(2000) CHARACTER SET ascii DEFAULT '';
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    START TRANSACTION;
    WHILE line_start <= LENGTH(batch) DO
      SET line_end = LOCATE(X'0A', batch, line_start), outcome = 'stored';
      SET item = CONVERT(SUBSTRING(batch, line_start, line_end - line_start) USING utf8mb4);
      SET the_tenant = ${idAt("item", "tenant")}, the_session = ${idAt("item", "session")};
      one_write: BEGIN
        IF the_session IS NOT NULL THEN
          SET the_number = NULL, the_head = 0;
          SELECT number, head INTO the_number, the_head FROM ${sessions}
          WHERE tenant = the_tenant AND id = the_session FOR UPDATE;
          IF the_number IS NULL AND ${has("item", "erases")} THEN LEAVE one_write; END IF;
          IF the_head <> ${numberAt("item", "head")} THEN
            SET outcome = 'seq_conflict';
            LEAVE one_write;
          END IF;
        END IF;
        IF JSON_CONTAINS_PATH(item, 'one', '$.claims', '$.jobs') THEN
          ${forEach("claims", checkClaim)}
          IF ${has("item", "jobs")} THEN
            ${forEach("jobs", checkJob)}
            ${forEach("jobs", changeJob)}
          END IF;
          ${forEach("claims", changeClaim)}
        END IF;
        IF ${has("item", "erases")} THEN
          DELETE FROM ${entries} WHERE session = the_number;
          DELETE ${runs} FROM ${runs} FORCE INDEX (by_session) WHERE tenant = the_tenant AND session = the_session;
          DELETE FROM ${sessions} WHERE number = the_number;
        ELSEIF the_session IS NOT NULL THEN
          IF the_number IS NULL THEN
            INSERT INTO ${sessions} (tenant, id, head, checkpoint)
            VALUES (the_tenant, the_session, JSON_LENGTH(item, '$.entries'), COALESCE(${numberAt("item", "checkpoint")}, 0));
            SET the_number = LAST_INSERT_ID();
          ELSE
            UPDATE ${sessions} SET head = head + JSON_LENGTH(item, '$.entries'),
              checkpoint = COALESCE(${numberAt("item", "checkpoint")}, checkpoint)
            WHERE number = the_number;
          END IF;
          ${forEach("entries", addEntry)}
        END IF;
        SET part = JSON_EXTRACT(item, '$.run');
        IF part IS NOT NULL THEN ${putRun} END IF;
        IF ${has("item", "spending")} THEN SET spent = CONCAT(spent, ',', JSON_EXTRACT(item, '$.spending')); END IF;
      END one_write;
      SET outcomes = CONCAT(outcomes, outcome, ','), line_start = line_end + 1;
    END WHILE;
    IF LENGTH(spent) > 0 THEN ${addSpending(table("ledger"))} END IF;
    COMMIT AND NO CHAIN NO RELEASE;
    SELECT outcomes;
  END`;
}
