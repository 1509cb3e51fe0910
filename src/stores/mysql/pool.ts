import type { Socket } from "node:net";
import type { Pool as DriverPool, PoolConnection, QueryError } from "mysql2";
import { timerMs } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import { requirePeer } from "../../packaging/peers.js";
import type { Address } from "../remote/address.js";
import { CONNECT_TIMEOUTS } from "../remote/deadline.js";
import type { FailureKind } from "../remote/failures.js";
import { MAX_CONNECTIONS, type Pool, type Row } from "../sql/database.js";
import { withTls } from "./tls.js";

/** A deadlock; a key or row that another writer made or changed first. */
const CONTENTIONS: readonly unknown[] = [1213, 1062, 1020];

/** Disk, memory, connections, shutdown, failed commit, lock wait, read-only after a failover, killed, timed out. */
const OUTAGES: readonly unknown[] = [
  1021, 1026, 1030, 1037, 1041, 1114, 1040, 1203, 1226, 1053, 1180, 1205, 1290, 1792, 1836, 1317, 1927, 1969, 3024,
  4031,
];

function kindOf(error: unknown): FailureKind {
  const { errno, code, sqlState } = error as QueryError;
  if (sqlState === undefined) return /SSL|AUTH|PUBLIC_KEY/.test(code) ? "refusal" : "outage";
  if (CONTENTIONS.includes(errno)) return "contention";
  return sqlState.startsWith("08") || OUTAGES.includes(errno) ? "outage" : "refusal";
}

/** Unheard, an error of an idle connection ends the process. That of a busy one also reaches its query. */
function ignore(): void {}

function socketOf(connection: PoolConnection): Socket {
  return (connection as unknown as { stream: Socket }).stream;
}

function ownPool({ url, timeoutMs }: Address): DriverPool {
  if (new URL(url as string).pathname.length < 2) {
    throw new TSManusError("invalid_config", "The store's URL must name a database, as in mysql://user@host/app.");
  }
  const connectTimeout = timerMs(timeoutMs * CONNECT_TIMEOUTS);
  return loadDriver()
    .createPool({ ...withTls(url as string), connectionLimit: MAX_CONNECTIONS, connectTimeout, trace: false })
    .on("connection", (connection) => socketOf(connection).unref());
}

function hostPool(given: unknown): DriverPool {
  // A pool of mysql2/promise wraps one that takes callbacks.
  const pool = ((given as { pool?: unknown } | undefined)?.pool ?? given) as DriverPool | undefined;
  if (typeof pool?.getConnection === "function") return pool;
  const why = "A single connection will not do: the store's writes would end your transactions";
  throw new TSManusError("invalid_config", `Give a mysql:// URL or a pool of the package mysql2. ${why}.`);
}

/** A query with values is a prepared statement. One that calls a procedure gives its first set of rows. */
export function mysqlPool(address: Address, given: unknown): Pool {
  const pool = address.url === undefined ? hostPool(given) : ownPool(address);
  return {
    kindOf,
    async take() {
      const connection = await new Promise<PoolConnection>((resolve, reject) => {
        pool.getConnection((error, taken) => (error ? reject(error) : resolve(taken)));
      });
      if (!connection.listeners("error").includes(ignore)) connection.on("error", ignore);
      const socket = socketOf(connection);
      return {
        socket,
        query: (sql, values) =>
          new Promise((resolve, reject) => {
            const done = (error: QueryError | null, result: unknown): void => {
              if (error) reject(error);
              else resolve(Array.isArray(result) ? ((sql.startsWith("CALL") ? result[0] : result) as Row[]) : []);
            };
            const query = { sql, rowsAsArray: true, nestTables: false, namedPlaceholders: false, typeCast: true };
            if (values.length === 0) connection.query(query, done);
            else connection.execute(query, values as Buffer[], done);
          }),
        release: () => connection.release(),
        destroy() {
          connection.destroy();
          socket.destroy();
        },
      };
    },
    async close() {
      if (address.url !== undefined) await new Promise((resolve) => pool.end(resolve));
    },
  };
}

function loadDriver(): typeof import("mysql2") {
  try {
    return require("mysql2");
  } catch {
    return requirePeer("mysql2", "MySQL");
  }
}
