import { setTimeout as sleep } from "node:timers/promises";
import type { Client, DatabaseError, QueryArrayConfig, ResultBuilder } from "pg";
import { timerMs } from "../../core/clock.js";
import { TSManusError } from "../../core/errors.js";
import { loadPg, type Pg } from "../../packaging/pg.js";
import { checkRole } from "./privileges.js";
import { type Driver, ONLY_READS, type Query, type Table } from "./query.js";

const CONNECT_MS = 5000;

/** The driver holds a row whole, and one row may have a gigabyte. */
const MAX_RECEIVED_BYTES = 32_000_000;

/** The server's own limit lies just behind the call's. It ends the query if this process cannot. */
const GRACE_MS = 1000;

const BOOLEAN = 16;
const NUMBERS: readonly number[] = [20, 21, 23, 700, 701, 1700];

/** Classes of errors that lie in the server or the moment: connection, login, conflict, resources, shutdown, system. */
const FAULTS = /^(08(?!P01)|28|3D|40|53|57P|58|XX)/;
const NOT_A_READ: readonly unknown[] = ["42601", "25006", "0A000", "42P11"];

/** The driver's error is left out, since it may hold the password. */
function checkUrl(pg: Pg, url: string): void {
  try {
    new pg.Client(url);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_INVALID_URL") throw error;
    const advice = "In a password, write # as %23, / as %2F and ? as %3F.";
    throw new TSManusError("invalid_config", `The database of sqlTool is not a valid URL. ${advice}`);
  }
}

/** No connection is used twice, so nothing that a query leaves in its session, such as a lock or a setting, lasts. */
export function postgresDriver(url: string, allowPrivilegedRole: boolean): Driver {
  const pg = loadPg("sqlTool on PostgreSQL");
  checkUrl(pg, url);
  async function connected<Result>(use: (client: Client) => Promise<Result>): Promise<Result> {
    const client = new pg.Client({
      connectionString: url,
      connectionTimeoutMillis: CONNECT_MS,
      fallback_application_name: "tsmanus",
    });
    // A failure also reaches the query that is under way.
    client.on("error", () => undefined);
    try {
      await client.connect();
      return await use(client);
    } finally {
      void client.end();
    }
  }

  return (query, signal) =>
    connected(async (client) => {
      let backend: number | undefined;
      // A closed connection alone would leave the server working until it next writes.
      const stop = (): void => {
        const cancelled = connected((other) => other.query("SELECT pg_cancel_backend($1)", [backend])).catch(
          () => undefined,
        );
        void Promise.race([cancelled, sleep(GRACE_MS)]).then(() => client.connection.stream.destroy());
      };
      signal.throwIfAborted();
      signal.addEventListener("abort", stop);
      try {
        await client.query(
          `BEGIN READ ONLY; SET LOCAL statement_timeout = ${timerMs(Math.ceil(query.timeoutMs) + GRACE_MS)}`,
        );
        backend = (await client.query("SELECT pg_backend_pid() AS pid")).rows[0].pid;
        if (!allowPrivilegedRole) await checkRole(client);
        return await fetchRows(pg, client, query);
      } catch (error) {
        throw error instanceof pg.DatabaseError ? explained(error) : error;
      } finally {
        signal.removeEventListener("abort", stop);
      }
    });
}

/**
 * The server parses the statement as the query of a cursor, which can only be a SELECT that changes no data. The extended
 * protocol takes no second statement, and the transaction is never committed.
 */
async function fetchRows(pg: Pg, client: Client, { sql, maxRows }: Query): Promise<Table> {
  await client.query({ text: `DECLARE result NO SCROLL CURSOR FOR ${sql}`, queryMode: "extended" } as { text: string });
  const config: QueryArrayConfig = {
    text: `FETCH ${Math.floor(maxRows) + 1} FROM result`,
    rowMode: "array",
    types: { getTypeParser: parserOf },
  };
  return new Promise((resolve, reject) => {
    const rows: unknown[][] = [];
    let columns: string[] = [];
    let received = 0;
    const { stream } = client.connection;
    stream.on("data", (chunk: Buffer) => {
      received += chunk.length;
      if (received <= MAX_RECEIVED_BYTES) return;
      if (rows.length > 0) resolve({ columns, rows, isCut: true });
      else reject(new TSManusError("invalid_input", `A row has over ${MAX_RECEIVED_BYTES} bytes. Select less of it.`));
      stream.destroy();
    });
    const namesIn = (result: ResultBuilder | undefined): string[] => result?.fields.map(({ name }) => name) ?? [];
    client
      .query(new pg.Query(config))
      .on("row", (row, result) => {
        if (rows.push(row as unknown[]) === 1) columns = namesIn(result);
      })
      .on("end", (result) => resolve({ columns: namesIn(result), rows, isCut: false }))
      .on("error", reject);
  });
}

/** A value stays the server's text unless JSON holds it exactly: no date moves to another zone, no number loses digits. */
function parserOf(type: number): (text: string) => unknown {
  if (type === BOOLEAN) return (text) => text === "t";
  if (!NUMBERS.includes(type)) return (text) => text;
  return (text) => (JSON.stringify(Number(text)) === text ? Number(text) : text);
}

function explained(error: DatabaseError): Error {
  if (FAULTS.test(error.code ?? "")) return error;
  const advice = error.hint ?? (NOT_A_READ.includes(error.code) ? ONLY_READS : "");
  return new TSManusError("invalid_input", `${error.message}. ${advice}`.trim(), { cause: error });
}
