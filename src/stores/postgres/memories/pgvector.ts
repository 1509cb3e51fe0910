import type { PostgresDatabase } from "../database.js";

const SCHEMA_WITH = `
  SELECT quote_ident(nspname) FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
  WHERE extname = 'vector' AND has_schema_privilege(n.oid, 'USAGE')
    AND EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid AND proname = $1)`;

/** The quoted schema of pgvector, if the database has it in a version with this function. */
export async function pgvectorSchema(db: PostgresDatabase, functionName: string): Promise<string | undefined> {
  return (await db.query(SCHEMA_WITH, [functionName]))[0]?.[0] as string | undefined;
}
