import type { Address } from "../remote/address.js";
import { CONNECT_TIMEOUTS, unlessSilent } from "../remote/deadline.js";
import { type FailureKind, failure } from "../remote/failures.js";

export type Row = readonly unknown[];

/** One of a driver's connections, taken from its pool. */
export interface Connection {
  /** The same object whenever this connection is taken. */
  readonly socket: { readonly bytesRead: number } | undefined;
  query(sql: string, values: readonly unknown[]): Promise<Row[]>;
  release(): void;
  destroy(): void;
}

export interface Pool {
  take(): Promise<Connection>;
  kindOf(error: unknown): FailureKind;
  /** Leaves the host's own pool open. */
  close(): Promise<void>;
}

/** A group of tables with a format version of its own. Several can share a schema or prefix. */
export interface Schema<Migration> {
  /** The table that holds the version, as `table` takes it. */
  readonly formatTable: string;
  /** Migration N takes format N - 1 to format N. A released one never changes. */
  readonly migrations: readonly Migration[];
}

/**
 * A SQL server. Each query stands alone, on any connection: there is no transaction across round trips, so a
 * process that is frozen or cut off holds no lock. What must be atomic is one statement, or a routine's call.
 */
export abstract class SqlDatabase {
  readonly address: Address;
  readonly #pool: Pool;
  /** How many outages there had been when each connection was last taken. */
  readonly #lastTaken = new WeakMap<object, number>();
  #outages = 0;

  constructor(address: Address, pool: Pool) {
    this.address = address;
    this.#pool = pool;
  }

  /** The name of one of the store's tables or routines, ready to stand in SQL. */
  abstract table(name: string): string;

  /** Rejects with a `store_error`, whose `cause.code` is the driver's. */
  async query(sql: string, values: readonly unknown[] = [], timeoutMs = this.address.timeoutMs): Promise<Row[]> {
    let connection: Connection | undefined;
    try {
      connection = await this.#take();
      const traffic = { socket: connection.socket, sentBytes: sizeOf(values) };
      const rows = await unlessSilent(connection.query(sql, values), timeoutMs, traffic);
      connection.release();
      return rows;
    } catch (error) {
      const kind = this.#pool.kindOf(error);
      if (kind === "outage" && connection) {
        this.#outages++;
        connection.destroy();
      } else connection?.release();
      throw failure(this.address.name, kind, error);
    }
  }

  /** It does not wait long for a server that is gone. */
  close(): Promise<void> {
    return unlessSilent(this.#pool.close(), this.address.timeoutMs).catch(() => {});
  }

  /** The version in a format table, or 0 if the query fails with `missingCode`. */
  protected async versionIn(formatTable: string, missingCode: string): Promise<number> {
    try {
      return Number((await this.query(`SELECT max(version) FROM ${this.table(formatTable)}`))[0]?.[0]);
    } catch (error) {
      if (codeOf(error) === missingCode) return 0;
      throw error;
    }
  }

  /** What cut one connection has likely cut the idle ones too, and finding that out would take a timeout each. */
  async #take(): Promise<Connection> {
    for (;;) {
      const taking = this.#pool.take();
      const connection = await unlessSilent(taking, this.address.timeoutMs * CONNECT_TIMEOUTS).catch((error) => {
        taking.then((late) => late.release()).catch(() => {});
        throw error;
      });
      const identity = connection.socket ?? connection;
      if ((this.#lastTaken.get(identity) ?? this.#outages) === this.#outages) {
        this.#lastTaken.set(identity, this.#outages);
        return connection;
      }
      connection.destroy();
    }
  }
}

/** The driver's code for an error that `query` threw. */
export function codeOf(error: unknown): unknown {
  return (error as { cause?: { code?: unknown } }).cause?.code;
}

function sizeOf(values: readonly unknown[]): number {
  let size = 0;
  for (const value of values) if (typeof value === "string" || Buffer.isBuffer(value)) size += value.length;
  return size;
}
