import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../remote/address.js";
import { CONNECT_TIMEOUTS, unlessSilent } from "../remote/deadline.js";
import { checkFormat, type FailureKind, failure, kindOf } from "../remote/failures.js";

export const MAX_CONNECTIONS = 8;
const TRIES_UNDER_CONTENTION = 10;
const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 500;
/** A migration may have to rewrite a large table. */
const MIGRATION_TIMEOUTS = 12;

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
export abstract class SqlDatabase<Migration> {
  readonly address: Address;
  protected abstract readonly missingTableCode: string;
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

  /** It must be safe when several processes do it at once. */
  protected abstract migrateFrom(found: number, schema: Schema<Migration>): Promise<void>;

  /** Rejects with a `store_error`, whose `cause.code` is the driver's. After a deadlock it tries again. */
  query(sql: string, values: readonly unknown[] = []): Promise<Row[]> {
    return this.#persist(sql, values, this.address.timeoutMs);
  }

  /** For statements that change tables. */
  async change(sql: string): Promise<void> {
    await this.#persist(sql, [], this.address.timeoutMs * MIGRATION_TIMEOUTS);
  }

  /** 0 where the tables do not exist. Throws on a later format than `schema` knows. */
  async formatOf({ formatTable, migrations }: Schema<Migration>): Promise<number> {
    const rows = await this.query(`SELECT max(version) FROM ${this.table(formatTable)}`).catch((error: unknown) => {
      if (codeOf(error) === this.missingTableCode) return [];
      throw error;
    });
    const format = Number(rows[0]?.[0] ?? 0);
    checkFormat(this.address.name, format, migrations.length);
    return format;
  }

  /** Creates the tables, or brings them to the latest format. */
  async migrate(schema: Schema<Migration>): Promise<void> {
    const found = await this.formatOf(schema);
    if (found === schema.migrations.length) return;
    await this.migrateFrom(found, schema);
    // A later release may have been at work meanwhile.
    await this.formatOf(schema);
  }

  /** It does not wait long for a server that is gone. */
  close(): Promise<void> {
    return unlessSilent(this.#pool.close(), this.address.timeoutMs).catch(() => {});
  }

  async #persist(sql: string, values: readonly unknown[], timeoutMs: number): Promise<Row[]> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#send(sql, values, timeoutMs);
      } catch (error) {
        if (kindOf(error) !== "contention" || tries === TRIES_UNDER_CONTENTION) throw error;
      }
      // Sent again at once, the loser would take its locks back and lose to the same winner, try after try.
      await sleep(Math.min(FIRST_PAUSE_MS * 2 ** (tries - 1), LONGEST_PAUSE_MS) * (1 - Math.random() / 2));
    }
  }

  async #send(sql: string, values: readonly unknown[], timeoutMs: number): Promise<Row[]> {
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
