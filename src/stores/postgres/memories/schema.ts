import type { Schema } from "../../sql/database.js";
import type { PostgresMigration } from "../database.js";

/** The routines' plans are kept, and must not be those that suit an empty table. */
const ROUTINE =
  "LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off SET lock_timeout = '4s'";

/**
 * No index orders all tenants' memories by `position` itself, so no plan can look for one partition's among the others'.
 * No column has a type of pgvector, so the extension can come and go.
 */
const tables: PostgresMigration = (table) => `
  CREATE TABLE ${table("memories")} (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text COLLATE "C" NOT NULL UNIQUE,
    fingerprint text COLLATE "C" NOT NULL UNIQUE,
    tenant text COLLATE "C" NOT NULL,
    owner text COLLATE "C" NOT NULL,
    session text COLLATE "C" NOT NULL,
    shelf text COLLATE "C" NOT NULL,
    position text COLLATE "C" NOT NULL,
    tokens tsvector NOT NULL,
    memory jsonb NOT NULL
  );
  CREATE INDEX tsmanus_memories_by_age ON ${table("memories")} (left(position, 16));
  CREATE INDEX tsmanus_memories_by_tenant ON ${table("memories")} (tenant, position);
  CREATE INDEX tsmanus_memories_by_owner ON ${table("memories")} (owner, position);
  CREATE INDEX tsmanus_memories_by_session ON ${table("memories")} (session, position);
  CREATE INDEX tsmanus_memories_by_shelf ON ${table("memories")} (shelf, position);
  -- With fastupdate, every search would read every tenant's latest tokens.
  CREATE INDEX tsmanus_memories_by_token ON ${table("memories")} USING gin (tokens) WITH (fastupdate = off);
  CREATE TABLE ${table("memory_shelves")} (
    shelf text COLLATE "C" PRIMARY KEY,
    size integer NOT NULL,
    terms bigint NOT NULL
  ) WITH (fillfactor = 80);
  CREATE TABLE ${table("memory_tokens")} (token text COLLATE "C" PRIMARY KEY, frequency integer NOT NULL) WITH (fillfactor = 80);
  -- A row for each memory, apart from it so that a new vector does not index its tokens again.
  CREATE TABLE ${table("memory_vectors")} (
    key text COLLATE "C" PRIMARY KEY,
    shelf text COLLATE "C" NOT NULL,
    space text COLLATE "C" NOT NULL,
    number bigint NOT NULL,
    bytes bytea,
    embedding real[]
  );
  ALTER TABLE ${table("memory_vectors")} ALTER bytes SET STORAGE MAIN, ALTER embedding SET STORAGE EXTERNAL;
  CREATE INDEX tsmanus_memory_vectors_by_space ON ${table("memory_vectors")} (shelf, space, number);
  CREATE TABLE ${table("memory_deletions")} (key text COLLATE "C" PRIMARY KEY, count integer NOT NULL);`;

/** A tenant's writes take turns. All processes lock in one order, so batches cannot deadlock. */
const lock: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("memory_lock")}(tenants text[]) RETURNS void ${ROUTINE} AS $lock$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('${table("memories")}' || tenant, 0))
    FROM (SELECT DISTINCT unnest(tenants) AS tenant ORDER BY 1) AS tenants;
  END $lock$;`;

const drop: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("memory_drop")}(keys text[]) RETURNS integer ${ROUTINE} AS $drop$
  DECLARE
    gone record;
    total integer := 0;
  BEGIN
    FOR gone IN DELETE FROM ${table("memories")} WHERE key = ANY (keys) RETURNING key, shelf, tsvector_to_array(tokens) AS tokens LOOP
      DELETE FROM ${table("memory_vectors")} WHERE key = gone.key;
      DELETE FROM ${table("memory_tokens")} WHERE token = ANY (gone.tokens) AND frequency = 1;
      UPDATE ${table("memory_tokens")} SET frequency = frequency - 1 WHERE token = ANY (gone.tokens);
      DELETE FROM ${table("memory_shelves")} WHERE shelf = gone.shelf AND size = 1;
      UPDATE ${table("memory_shelves")} SET size = size - 1, terms = terms - cardinality(gone.tokens) WHERE shelf = gone.shelf;
      total := total + 1;
    END LOOP;
    RETURN total;
  END $drop$;`;

/** Takes a list of `MemoryRow`. At a stricter isolation level, `ON CONFLICT` makes a stale snapshot fail as one. */
const upsert: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("memory_upsert")}(batch jsonb) RETURNS SETOF jsonb ${ROUTINE} AS $upsert$
  DECLARE
    item jsonb;
    kept jsonb;
    is_stale boolean;
    own text[];
    added bigint;
  BEGIN
    PERFORM ${table("memory_lock")}(ARRAY(SELECT jsonb_array_elements(batch)->>'tenant'));
    FOR item IN SELECT jsonb_array_elements(batch) LOOP
      SELECT memory INTO kept FROM ${table("memories")} WHERE key = item->>'key';
      IF kept IS NULL THEN
        is_stale := item ? 'replaces' AND ${table("memory_drop")}(ARRAY(
          SELECT key FROM ${table("memories")} WHERE key = item->>'replaces' AND owner || '' = item->>'owner'
        )) = 0;
        SELECT memory INTO kept FROM ${table("memories")} WHERE fingerprint = item->>'fingerprint';
      END IF;
      IF kept IS NULL AND NOT is_stale THEN
        own := ARRAY(SELECT jsonb_array_elements_text(item->'tokens'));
        INSERT INTO ${table("memories")} (key, fingerprint, tenant, owner, session, shelf, position, tokens, memory)
        VALUES (
          item->>'key', item->>'fingerprint', item->>'tenant', item->>'owner', item->>'session', item->>'shelf',
          item->>'position', array_to_tsvector(own), item->'memory'
        ) ON CONFLICT DO NOTHING RETURNING number, memory INTO STRICT added, kept;
        INSERT INTO ${table("memory_shelves")} AS earlier VALUES (item->>'shelf', 1, cardinality(own))
        ON CONFLICT (shelf) DO UPDATE SET size = earlier.size + 1, terms = earlier.terms + excluded.terms;
        INSERT INTO ${table("memory_tokens")} AS earlier SELECT unnest(own), 1
        ON CONFLICT (token) DO UPDATE SET frequency = earlier.frequency + 1;
        INSERT INTO ${table("memory_vectors")} VALUES (
          item->>'key', item->>'shelf', coalesce(item->>'space', ''), added,
          decode(item->>'bytes', 'base64'), (item->>'embedding')::real[]
        );
      END IF;
      RETURN NEXT kept;
    END LOOP;
  END $upsert$;`;

const remove: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("memory_remove")}(keys text[], receipt text, total integer, OUT removed integer, OUT chosen integer)
  ${ROUTINE} AS $remove$ BEGIN
    PERFORM ${table("memory_lock")}(ARRAY(SELECT tenant FROM ${table("memories")} WHERE key = ANY (keys)));
    SELECT count, 0 INTO removed, chosen FROM ${table("memory_deletions")} WHERE key = receipt AND total = 0;
    IF FOUND THEN RETURN; END IF;
    chosen := cardinality(keys);
    removed := ${table("memory_drop")}(keys);
    IF receipt IS NOT NULL AND removed > 0 THEN
      INSERT INTO ${table("memory_deletions")} VALUES (receipt, total + removed)
      ON CONFLICT (key) DO UPDATE SET count = excluded.count;
    END IF;
  END $remove$;`;

/** GIN finds all matches and cannot stop at the newest, so common tokens are looked for along the partition instead. */
const postings: PostgresMigration = (table) => `
  CREATE FUNCTION ${table("memory_postings")}(wanted_shelf text, query tsquery, is_dense boolean, most integer)
  RETURNS bigint[] STABLE ${ROUTINE} AS $postings$ BEGIN
    IF is_dense THEN
      RETURN ARRAY(
        SELECT number FROM ${table("memories")} WHERE shelf = wanted_shelf AND ts_match_vq(tokens, query)
        ORDER BY position DESC LIMIT most
      );
    END IF;
    RETURN ARRAY(SELECT number FROM ${table("memories")} WHERE tokens @@ query ORDER BY position DESC LIMIT most);
  END $postings$;`;

export const MEMORIES: Schema<PostgresMigration> = {
  formatTable: "memory_format",
  migrations: [(table) => [tables, lock, drop, upsert, remove, postings].map((part) => part(table)).join("")],
};
