import type { ServerOptions } from "../remote/address.js";

/** A `Redis` of the package ioredis. The store connects with its settings, and does not use or close it. */
export interface RedisClient {
  readonly isCluster: boolean;
  duplicate(): unknown;
}

export interface RedisOptions extends ServerOptions {
  /** Every key begins with this and a colon. Defaults to the URL's `?prefix=`, else `tsmanus`. */
  readonly prefix?: string;
}
