/**
 * SQL for tables whose text must be erasable. It is part of format 2.
 *
 * When SQLite inserts, resizes or deletes a row it may move the row's neighbours, and stale copies of those stay in the
 * file even with `secure_delete`. So text is kept in slots, which are only ever appended or overwritten at their own size.
 */
export const SLOT_TABLES = `
  CREATE TABLE tsmanus_slots (number INTEGER PRIMARY KEY, text NOT NULL);
  CREATE TABLE tsmanus_free_slots (size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)) WITHOUT ROWID;`;

/** SQL for the text of the current row of a `table`. */
export const TEXT_IN_SLOT = "(SELECT text FROM tsmanus_slots WHERE tsmanus_slots.number = slot)";

export interface Slotted {
  /** The view that is read and inserted into. It has `columns`, then `text`. */
  readonly view: string;
  /** The table that is updated and deleted from. It has `columns`, then `slot`. */
  readonly table: string;
  readonly columns: readonly string[];
  /** The name of the view's column of JSON. */
  readonly text: string;
  /** Present where an insert replaces the row that has the same `key`. `set` changes its other columns. */
  readonly upsert?: { readonly key: string; readonly set?: string };
}

/** Eight sizes for each power of two, so that a freed slot soon fits another text. */
function sizeFor(text: string): string {
  return `(octet_length(${text}) | max(31, (1 << (CAST(log2(octet_length(${text})) AS INTEGER) - 3)) - 1))`;
}

/** JSON reads the same with spaces after it. */
function padded(text: string): string {
  return `${text} || printf('%*s', ${sizeFor(text)} - octet_length(${text}), '')`;
}

function wipe(slot: string): string {
  return `
    INSERT INTO tsmanus_free_slots SELECT octet_length(text), number FROM tsmanus_slots WHERE number = ${slot};
    UPDATE tsmanus_slots SET text = zeroblob(octet_length(text)) WHERE number = ${slot};`;
}

/** Moves the rows of the plain table named `view` into `table` and the slots, and drops it. Its pages are zeroed. */
export function moveIntoSlots({ view, table, columns, text }: Slotted): string {
  return `
    INSERT INTO ${table}
    SELECT ${columns}, (SELECT coalesce(max(number), 0) FROM tsmanus_slots) + row_number() OVER (ORDER BY rowid) FROM ${view};
    INSERT INTO tsmanus_slots (text) SELECT ${padded(text)} FROM ${view} ORDER BY rowid;
    DROP TABLE ${view};`;
}

/** Makes the view, and the triggers that fill a row's slot and wipe it. */
export function slottedView({ view, table, columns, text, upsert }: Slotted): string {
  const size = sizeFor(`NEW.${text}`);
  const free = `(SELECT slot FROM tsmanus_free_slots WHERE size = ${size} ORDER BY slot LIMIT 1)`;
  const changes = [upsert?.set, "slot = excluded.slot"].filter(Boolean);
  return `
    CREATE VIEW ${view} AS SELECT ${columns.map((name) => `t.${name} AS ${name}`)}, s.text AS ${text}
    FROM ${table} t CROSS JOIN tsmanus_slots s ON s.number = t.slot;
    CREATE TRIGGER ${view}_insert INSTEAD OF INSERT ON ${view} BEGIN
      ${upsert ? wipe(`(SELECT slot FROM ${table} WHERE ${upsert.key} = NEW.${upsert.key})`) : ""}
      INSERT INTO tsmanus_slots VALUES (${free}, ${padded(`NEW.${text}`)})
      ON CONFLICT (number) DO UPDATE SET text = excluded.text;
      INSERT INTO ${table} VALUES (${columns.map((name) => `NEW.${name}`)}, coalesce(${free}, last_insert_rowid()))
      ${upsert ? `ON CONFLICT (${upsert.key}) DO UPDATE SET ${changes}` : ""};
      DELETE FROM tsmanus_free_slots WHERE size = ${size} AND slot = ${free};
    END;
    CREATE TRIGGER ${table}_delete AFTER DELETE ON ${table} BEGIN ${wipe("OLD.slot")} END;`;
}
