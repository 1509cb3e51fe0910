import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { Redis } from "ioredis";
import mysql from "mysql2/promise";
import pg from "pg";
import { onTestFinished } from "vitest";
import { locateStore } from "../../src/stores/locate.js";
import { requires, scratchDir } from "./environment.js";

export const SERVERS = ["postgres", "mysql", "redis"] as const;
export const KINDS = ["sqlite", ...SERVERS] as const;

/** The server that TSMANUS_TEST_POSTGRES, TSMANUS_TEST_MYSQL or TSMANUS_TEST_REDIS names. */
export function serverUrl(context, kind): string {
  const variable = `TSMANUS_TEST_${kind.toUpperCase()}`;
  requires(context, process.env[variable], `a ${kind}:// URL in ${variable}`);
  return process.env[variable]!;
}

/** What `--store` takes, for a store that does not exist yet. It is removed when the test ends. */
export function freshStoreUrl(context, kind): string {
  if (kind === "sqlite") return join(scratchDir(), "store.db");
  const server = serverUrl(context, kind);
  const name = `test_${randomBytes(6).toString("hex")}`;
  const url = new URL(server);
  url.searchParams.set(kind === "postgres" ? "schema" : "prefix", name);
  onTestFinished(() => REMOVE[kind](server, name));
  return url.href;
}

/** The schema or prefix in a URL from `freshStoreUrl`. */
export const spaceOf = (url) => [...new URL(url).searchParams.values()].at(-1)!;

/** The store at a path or URL. It is closed when the test ends. */
export async function storeAt(url) {
  const store = (await locateStore(url, "url")).open();
  onTestFinished(() => store.close());
  return store;
}

/** Runs SQL, or a Redis command given as a list, on a connection of its own. */
export async function ask(url, request): Promise<any> {
  const server = new URL(url);
  for (const name of ["schema", "prefix", "timeoutMs"]) server.searchParams.delete(name);
  if (server.protocol === "redis:") {
    const redis = new Redis(server.href, { retryStrategy: () => null }).on("error", () => {});
    return redis.call(request[0], request.slice(1)).finally(() => redis.disconnect());
  }
  if (server.protocol === "mysql:") {
    const connection = await mysql.createConnection({ uri: server.href, multipleStatements: true });
    return (await connection.query(request).finally(() => connection.end()))[0];
  }
  const client = new pg.Client(server.href);
  await client.connect();
  return (await client.query(request).finally(() => client.end())).rows;
}

/** Each takes all whose name begins with the store's, so that a queue or memories beside it go too. */
const REMOVE = {
  async postgres(server, name) {
    const schemas = await ask(server, `SELECT nspname FROM pg_namespace WHERE starts_with(nspname, '${name}')`);
    for (const { nspname } of schemas) await ask(server, `DROP SCHEMA "${nspname}" CASCADE`);
  },
  async mysql(server, name) {
    const drops = await ask(
      server,
      `SELECT concat('DROP TABLE ', table_name) AS text FROM information_schema.tables
       WHERE table_schema = database() AND table_name LIKE '${name}%'
       UNION SELECT concat('DROP PROCEDURE ', routine_name) FROM information_schema.routines
       WHERE routine_schema = database() AND routine_name LIKE '${name}%'`,
    );
    if (drops.length > 0) await ask(server, drops.map(({ text }) => text).join(";"));
  },
  async redis(server, name) {
    const script = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('UNLINK', key) end";
    await ask(server, ["EVAL", script, 0, `${name}*`]);
  },
};
