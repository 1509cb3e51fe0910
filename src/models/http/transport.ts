import type { Endpoint } from "./endpoint.js";
import { Exchange, type Post } from "./exchange.js";
import { openRoute, type Route } from "./route.js";

/** Posts JSON to one endpoint. Every ending returns the connection to the pool or closes it. */
export class Transport {
  readonly #endpoint: Endpoint;
  #route: Route | undefined;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** On abort it rejects with the signal's reason. */
  async post<T>(post: Post<T>): Promise<T> {
    this.#route ??= await openRoute(this.#endpoint);
    const route = this.#route;
    post.signal.throwIfAborted();
    return new Promise((resolve, reject) => new Exchange(this.#endpoint, route, post, resolve, reject).start());
  }

  closeIdle(): void {
    this.#route?.pool.closeIdle();
  }
}
