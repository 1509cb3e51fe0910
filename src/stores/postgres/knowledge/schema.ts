import type { Schema } from "../../sql/database.js";
import type { PostgresMigration } from "../database.js";

/** The routines' plans are kept, and must not be those that suit an empty table. */
const ROUTINE = "LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off";

/** No column has a type of pgvector, so the extension can come and go. */
const tables: PostgresMigration = (table) => `
  CREATE TABLE ${table("knowledge_documents")} (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    part text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    folder text,
    stamp text NOT NULL,
    hash text NOT NULL,
    UNIQUE (part, name)
  );
  CREATE TABLE ${table("knowledge_passages")} (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    part text COLLATE "C" NOT NULL,
    document bigint NOT NULL,
    key text COLLATE "C" NOT NULL,
    page integer,
    heading text,
    text text NOT NULL,
    tokens tsvector NOT NULL,
    UNIQUE (document, key)
  );
  -- Every search reads the list of pending tokens, so it is kept short.
  CREATE INDEX tsmanus_knowledge_by_token ON ${table("knowledge_passages")} USING gin (tokens) WITH (gin_pending_list_limit = 256);
  CREATE TABLE ${table("knowledge_partitions")} (
    part text COLLATE "C" PRIMARY KEY,
    size integer NOT NULL,
    terms bigint NOT NULL
  ) WITH (fillfactor = 80);
  CREATE TABLE ${table("knowledge_tokens")} (token text COLLATE "C" PRIMARY KEY, frequency integer NOT NULL) WITH (fillfactor = 60);
  -- A row for each passage, apart from the larger vectors, since a search compares all of a tenant's.
  CREATE TABLE ${table("knowledge_signs")} (
    passage bigint PRIMARY KEY,
    part text COLLATE "C" NOT NULL,
    space text COLLATE "C" NOT NULL,
    signs varbit
  );
  CREATE INDEX tsmanus_knowledge_by_space ON ${table("knowledge_signs")} (part, space);
  CREATE TABLE ${table("knowledge_vectors")} (
    passage bigint PRIMARY KEY REFERENCES ${table("knowledge_signs")} ON DELETE CASCADE,
    bytes bytea
  );
  ALTER TABLE ${table("knowledge_vectors")} ALTER bytes SET STORAGE MAIN;`;

/** Adds these passages to the counts, or with a `direction` of -1 takes them out. */
const count: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("knowledge_count")}(own_part text, numbers bigint[], direction integer) RETURNS void ${ROUTINE} AS $count$
  DECLARE
    unused text[];
  BEGIN
    INSERT INTO ${table("knowledge_partitions")} AS earlier
    SELECT own_part, direction * count(*), direction * coalesce(sum(length(tokens)), 0)
    FROM ${table("knowledge_passages")} WHERE number = ANY (numbers)
    ON CONFLICT (part) DO UPDATE SET size = earlier.size + excluded.size, terms = earlier.terms + excluded.terms;
    DELETE FROM ${table("knowledge_partitions")} WHERE part = own_part AND size = 0;
    WITH counted AS (
      INSERT INTO ${table("knowledge_tokens")} AS earlier
      SELECT token COLLATE "C", direction * count(*)
      FROM ${table("knowledge_passages")}, unnest(tsvector_to_array(tokens)) AS token WHERE number = ANY (numbers) GROUP BY 1
      ON CONFLICT (token) DO UPDATE SET frequency = earlier.frequency + excluded.frequency RETURNING token, frequency
    ) SELECT array_agg(token) INTO unused FROM counted WHERE frequency = 0;
    DELETE FROM ${table("knowledge_tokens")} WHERE token = ANY (unused);
  END $count$;`;

/**
 * Takes a `DocumentRow` and a list of `PassageRow`, or no list to remove the document. Returns whether it existed. A
 * partition's writes take turns. At a stricter isolation level, `ON CONFLICT` makes a stale snapshot fail as one.
 */
const replace: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("knowledge_replace")}(own_part text, given jsonb, passages jsonb) RETURNS boolean ${ROUTINE} AS $replace$
  DECLARE
    existed boolean;
    own bigint;
    changed bigint[];
  BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('${table("knowledge_documents")}' || own_part, 0));
    existed := EXISTS (SELECT FROM ${table("knowledge_documents")} WHERE part = own_part AND name = given->>'name');
    INSERT INTO ${table("knowledge_documents")} (part, name, folder, stamp, hash)
    VALUES (own_part, given->>'name', given->>'folder', given->>'stamp', given->>'hash')
    ON CONFLICT (part, name) DO UPDATE SET folder = excluded.folder, stamp = excluded.stamp, hash = excluded.hash
    RETURNING number INTO own;

    changed := ARRAY(
      SELECT number FROM ${table("knowledge_passages")}
      WHERE document = own AND key NOT IN (SELECT jsonb_array_elements(passages)->>'key')
    );
    PERFORM ${table("knowledge_count")}(own_part, changed, -1);
    DELETE FROM ${table("knowledge_signs")} WHERE passage = ANY (changed);
    DELETE FROM ${table("knowledge_passages")} WHERE number = ANY (changed);

    WITH added AS (
      INSERT INTO ${table("knowledge_passages")} (part, document, key, page, heading, text, tokens)
      SELECT own_part, own, key, page, heading, text, array_to_tsvector(tokens)
      FROM jsonb_to_recordset(passages) AS item (key text, page integer, heading text, text text, tokens text[])
      ON CONFLICT (document, key) DO NOTHING RETURNING number
    ) SELECT array_agg(number) INTO changed FROM added;
    PERFORM ${table("knowledge_count")}(own_part, changed, 1);
    INSERT INTO ${table("knowledge_signs")} SELECT unnest(changed), own_part, '';

    IF passages IS NULL THEN DELETE FROM ${table("knowledge_documents")} WHERE number = own; END IF;
    RETURN existed;
  END $replace$;`;

/** Under the partition's lock, since two writers that take the same rows in different orders would deadlock. */
const place: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("knowledge_place")}(own_part text, new_space text, numbers bigint[], new_signs varbit[], new_bytes bytea[])
  RETURNS void ${ROUTINE} AS $place$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('${table("knowledge_documents")}' || own_part, 0));
    FOR i IN 1 .. cardinality(numbers) LOOP
      UPDATE ${table("knowledge_signs")} SET space = new_space, signs = new_signs[i] WHERE passage = numbers[i];
      CONTINUE WHEN NOT FOUND;
      INSERT INTO ${table("knowledge_vectors")} VALUES (numbers[i], new_bytes[i])
      ON CONFLICT (passage) DO UPDATE SET bytes = excluded.bytes;
    END LOOP;
  END $place$;`;

const postings: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("knowledge_postings")}(query tsquery, most integer) RETURNS bigint[] STABLE ${ROUTINE} AS $postings$ BEGIN
    RETURN ARRAY(SELECT number FROM ${table("knowledge_passages")} WHERE tokens @@ query LIMIT most);
  END $postings$;`;

export const KNOWLEDGE: Schema<PostgresMigration> = {
  formatTable: "knowledge_format",
  migrations: [(table) => [tables, count, replace, place, postings].map((part) => part(table)).join("")],
};
