import type { Endpoint } from "./endpoint.js";
import { Exchange, type Post } from "./exchange.js";
import { openUpstream, type Upstream } from "./upstream.js";

/** Posts JSON to one endpoint. Every ending returns the connection to the pool or closes it. */
export class Transport {
  readonly #endpoint: Endpoint;
  #upstream: Upstream | undefined;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** On abort it rejects with the signal's reason. */
  async post<T>(post: Post<T>): Promise<T> {
    this.#upstream ??= await openUpstream(this.#endpoint);
    const upstream = this.#upstream;
    post.signal.throwIfAborted();
    return new Promise((resolve, reject) => new Exchange(this.#endpoint, upstream, post, resolve, reject).start());
  }

  closeIdle(): void {
    this.#upstream?.pool.closeIdle();
  }
}
