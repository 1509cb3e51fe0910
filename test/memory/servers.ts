import { onTestFinished } from "vitest";
import { locateStore } from "../../src/stores/locate.js";
import { memoriesAt } from "../../src/stores/locate-memories.js";
import { indexOf } from "../../src/testing/contracts/memory/subject.js";
import { ask, freshStoreUrl } from "../support/databases.js";
import { postgres } from "../support/postgres.js";

/** No test here is about a loss of power, and a thousand flushes are slow. */
function unflushed(url) {
  const changed = new URL(url);
  changed.searchParams.set("options", "-c synchronous_commit=off");
  return changed.href;
}

/** A database with pgvector in a schema of its own. It is optional in CI too, since not every system has a package. */
export async function withPgvector(context, install = true) {
  const server = process.env.TSMANUS_TEST_PGVECTOR;
  if (!server) context.skip("needs the URL of a PostgreSQL superuser with pgvector in TSMANUS_TEST_PGVECTOR");
  const { url, superuserUrl } = await postgres(context, server);
  const admin = (sql) => ask(superuserUrl, sql);
  await admin('CREATE SCHEMA "Extensions"; GRANT USAGE ON SCHEMA "Extensions" TO PUBLIC');
  const create = () => admin('CREATE EXTENSION vector SCHEMA "Extensions"');
  if (install) await create();
  return { url: unflushed(url), admin, create };
}

/** What `--store` takes, for a place with no memories yet. */
export async function freshPlace(context, kind): Promise<string> {
  if (kind === "pgvector") return (await withPgvector(context)).url;
  const url = freshStoreUrl(context, kind);
  return kind === "postgres" ? unflushed(url) : url;
}

export async function memoriesIn(place) {
  const storage = (await memoriesAt(await locateStore(place, "place")))!;
  onTestFinished(() => storage.close());
  return storage;
}

/** Quicker than one `put` for each. They get a vector in the space "x". */
export function fill(storage, memories) {
  return storage.contents.restore(
    memories.map((memory) => ({ memory, index: indexOf(memory), space: "x", vector: [1, 2] })),
  );
}
