import type { Client } from "undici";
import { dial } from "./dial.js";

const MOST_IDLE = 1_024;
/** The runtime owns all waits. An idle connection is kept for five minutes, unless its server names a time. */
const TIMEOUTS: Client.Options = { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 300_000 };

export interface Connection {
  readonly client: Client;
  /** It has been idle, so the server may have dropped it unnoticed. */
  isReused: boolean;
  /** Also while it is still being made. */
  close(): void;
}

/**
 * Connections to one server, each with one request at a time. An idle one does not hold the process.
 * undici's own pool searches all its connections for each request, and cannot end one that is still being made.
 */
export class Pool {
  readonly #Client: typeof Client;
  readonly #server: URL;
  readonly #tunnel: URL | undefined;
  readonly #idle: Connection[] = [];

  constructor(client: typeof Client, server: URL, tunnel: URL | undefined) {
    this.#Client = client;
    this.#server = server;
    this.#tunnel = tunnel;
  }

  /** The connection that was used last, or a new one. The caller closes it or gives it back. */
  take(): Connection {
    return this.#idle.pop() ?? this.#open();
  }

  giveBack(connection: Connection): void {
    connection.isReused = true;
    if (this.#idle.length < MOST_IDLE) this.#idle.push(connection);
    else connection.close();
  }

  closeIdle(): void {
    for (const connection of this.#idle.splice(0)) connection.close();
  }

  #open(): Connection {
    const ended = new AbortController();
    const client = new this.#Client(this.#server.origin, {
      ...TIMEOUTS,
      connect: (_target, done) =>
        void dial(this.#server, this.#tunnel, ended.signal).then(
          (socket) => done(null, socket),
          (error) => done(error, null),
        ),
    });
    const connection: Connection = {
      client,
      isReused: false,
      close(): void {
        void client.destroy();
        ended.abort();
      },
    };
    // A client that has a request waiting connects again by itself. An idle one is dropped.
    client.on("disconnect", () => {
      connection.isReused = false;
      const place = this.#idle.indexOf(connection);
      if (place >= 0) this.#idle.splice(place, 1);
    });
    return connection;
  }
}
