import type { Socket } from "node:net";
import type { DatabaseError, Pool as PgPool, QueryArrayResult } from "pg";
import { timerMs } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import { loadPg } from "../../packaging/pg.js";
import type { Address } from "../remote/address.js";
import { CONNECT_TIMEOUTS } from "../remote/deadline.js";
import type { FailureKind } from "../remote/failures.js";
import { MAX_CONNECTIONS, type Pool } from "../sql/database.js";

/** Classes of errors that lie in the moment: connection, read-only after a failover, resources, locks, shutdown, system. */
const OUTAGES = /^(08|25|53|55P03|57|58|XX)/;

/** Whatever parsers the host has set. */
const AS_TEXT = { getTypeParser: () => (text: string) => text };

/** Unheard, an error of an idle connection ends the process. That of a busy one also reaches its query. */
function ignore(): void {}

function kindOf(error: unknown): FailureKind {
  const { severity, code = "", message } = error as DatabaseError;
  if (!severity) return /^SASL|\bSSL\b|certificate/.test(message) ? "refusal" : "outage";
  if (code === "40001" || code === "40P01") return "contention";
  return OUTAGES.test(code) ? "outage" : "refusal";
}

function ownPool({ url, timeoutMs }: Address): PgPool {
  const pg = loadPg("PostgreSQL");
  return new pg.Pool({
    connectionString: url,
    max: MAX_CONNECTIONS,
    connectionTimeoutMillis: timerMs(timeoutMs * CONNECT_TIMEOUTS),
    idleTimeoutMillis: 60_000,
    allowExitOnIdle: true,
    keepAlive: true,
    fallback_application_name: "tsmanus",
  });
}

function hostPool(given: unknown): PgPool {
  if (typeof (given as PgPool | undefined)?.totalCount === "number") return given as PgPool;
  const why = "A single Client will not do: the store's writes would become part of your transactions";
  throw new TSManusError("invalid_config", `Give a postgres:// URL or a Pool of the package pg. ${why}.`);
}

/** Every column comes as text, or null. A query without values may hold several statements. */
export function postgresPool(address: Address, given: unknown): Pool {
  const pool = address.url === undefined ? hostPool(given) : ownPool(address);
  const onIdleError = (): void => {};
  pool.on("error", onIdleError);
  return {
    kindOf,
    async take() {
      const client = await pool.connect();
      client.on("error", ignore);
      const socket = client.connection?.stream as Socket | undefined;
      return {
        socket,
        async query(text, values) {
          const query = { text, values: [...values], rowMode: "array" as const, types: AS_TEXT };
          const results: QueryArrayResult | QueryArrayResult[] = await client.query(query);
          return [results].flat().at(-1)?.rows ?? [];
        },
        release() {
          client.off("error", ignore);
          client.release();
        },
        destroy() {
          client.release(true);
          socket?.destroy();
        },
      };
    },
    async close() {
      if (address.url === undefined) pool.off("error", onIdleError);
      else await pool.end();
    },
  };
}
