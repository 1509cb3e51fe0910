import type { Redis } from "ioredis";
import { TSManusError } from "../../core/errors.js";
import { requirePeer } from "../../packaging/peers.js";
import { type Address, addressOf, type ServerKind } from "../remote/address.js";
import { CONNECT_TIMEOUTS, unlessSilent } from "../remote/deadline.js";
import { type FailureKind, failure } from "../remote/failures.js";
import type { RedisClient, RedisOptions } from "./options.js";
import { type Persistence, persistenceOf } from "./persistence.js";

export const REDIS: ServerKind = {
  product: "Redis",
  schemes: ["redis", "rediss"],
  space: "prefix",
  defaultSpace: "tsmanus",
  spacePattern: /^[\w.:-]{1,100}$/,
  spaceRule: 'up to 100 letters, digits, "_", "-", "." and ":"',
  tls: { pattern: /^rediss:|[?&]tls=[^&]/, advice: "Begin the URL with rediss://" },
};

/** Lua. `KEYS[1]` is the prefix and its colon, with the `keyPrefix` of the host's client before it. */
export interface Script {
  readonly name: string;
  readonly lua: string;
}

/** A command that the driver sent again by itself would find its own write, and report a conflict. */
const NO_SECOND_TRY = {
  lazyConnect: true,
  retryStrategy: () => null,
  reconnectOnError: null,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  enableAutoPipelining: false,
  disconnectTimeout: 0,
};

const OUTAGES = /\b(LOADING|READONLY|BUSY|OOM|MISCONF|MASTERDOWN|NOREPLICAS|TRYAGAIN|max number of clients)\b/;

function kindOf(error: unknown): FailureKind {
  const { name, message } = error as Error;
  return name === "ReplyError" && !OUTAGES.test(message) ? "refusal" : "outage";
}

/** Connections that are made and dropped together, so that both speak to one life of one server. */
interface Link {
  readonly main: Redis;
  /** Waiting for the disk blocks a connection. Absent where the server need not or cannot be waited for. */
  waiter?: Redis;
  readonly ready: Promise<Persistence>;
}

/** A Redis server. After a failure, the next call connects anew. */
export class RedisServer {
  readonly address: Address;
  readonly #newClient: () => Redis;
  #link: Link | undefined;

  /** `factory` is the public function that was called, for messages. */
  constructor(factory: string, server: string | RedisClient, options: RedisOptions) {
    this.address = addressOf(REDIS, factory, server, options);
    const { url } = this.address;
    if (url !== undefined) {
      const driver = loadDriver();
      this.#newClient = () => new driver.Redis(url, NO_SECOND_TRY);
    } else if ((server as RedisClient | undefined)?.isCluster === false) {
      this.#newClient = () => (server as Redis).duplicate(NO_SECOND_TRY);
    } else {
      const message = "Give a redis:// URL or a Redis of the package ioredis. Redis Cluster is not supported.";
      throw new TSManusError("invalid_config", message);
    }
  }

  /** With `flush`, it resolves once the script's writes are on disk, as far as the server's settings allow. */
  run({ name, lua }: Script, values: readonly (string | number | Buffer)[], flush = false): Promise<unknown> {
    return this.#linked(async ({ main, waiter }) => {
      const command = `tsmanus_${name}`;
      if (!(command in main)) main.defineCommand(command, { numberOfKeys: 1, lua });
      const call = Reflect.get(main, command) as (...args: unknown[]) => Promise<unknown>;
      const sentBytes = values.reduce<number>((sum, value) => sum + (typeof value === "number" ? 0 : value.length), 0);
      const answer = call.call(main, `${this.address.space}:`, values);
      const result = await unlessSilent(answer, this.address.timeoutMs, { socket: main.stream, sentBytes });
      if (flush && waiter) await this.#waitForDisk(waiter);
      return result;
    });
  }

  /** As the server stood when it was connected to. */
  persistence(): Promise<Persistence> {
    return this.#linked(({ ready }) => ready);
  }

  /** For the text of an error that a script caught. */
  caught(message: string): Error {
    // After a failover this connection leads to a replica.
    if (message.includes("READONLY")) this.close();
    return failure(this.address.name, kindOf({ name: "ReplyError", message }), message);
  }

  close(): void {
    if (this.#link) this.#drop(this.#link);
  }

  async #linked<Result>(work: (link: Link) => Promise<Result>): Promise<Result> {
    if (this.#link?.main.status === "end" || this.#link?.waiter?.status === "end") this.close();
    this.#link ??= this.#connect();
    const link = this.#link;
    let isConnected = false;
    try {
      await link.ready;
      isConnected = true;
      return await work(link);
    } catch (error) {
      const kind = kindOf(error);
      if (kind === "outage" || !isConnected) this.#drop(link);
      throw failure(this.address.name, kind, error);
    }
  }

  #connect(): Link {
    const main = this.#newClient();
    const prepare = async (): Promise<Persistence> => {
      await connected(main);
      const persistence = await persistenceOf(main);
      if (!persistence.needsWaiting) return persistence;
      link.waiter = this.#newClient();
      await connected(link.waiter);
      return persistence;
    };
    const link: Link = { main, ready: unlessSilent(prepare(), this.address.timeoutMs * CONNECT_TIMEOUTS) };
    return link;
  }

  /** WAITAOF covers all up to its own connection's last write. The script has run, so no failure here is a refusal. */
  async #waitForDisk(waiter: Redis): Promise<void> {
    const both = Promise.all([waiter.incr(`${this.address.space}:flushes`), waiter.call("WAITAOF", 1, 0, 0)]);
    await unlessSilent(both, this.address.timeoutMs, { socket: waiter.stream }).catch((error: Error) => {
      throw new Error(`waiting for the disk failed: ${error.message}`);
    });
  }

  #drop(link: Link): void {
    if (this.#link === link) this.#link = undefined;
    for (const client of [link.main, link.waiter]) if (client && client.status !== "end") client.disconnect();
  }
}

/** The driver tells why it could not connect only in an event, and goes on in database 0 if it cannot select another. */
async function connected(client: Redis): Promise<void> {
  let reason: unknown;
  client.on("error", (error) => {
    reason ??= error;
  });
  await client.connect().catch((error: unknown) => {
    reason ??= error;
  });
  if (reason) throw reason;
  client.stream.unref();
}

function loadDriver(): typeof import("ioredis") {
  try {
    return require("ioredis");
  } catch {
    return requirePeer("ioredis", "Redis");
  }
}
