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
  post<T>(post: Post<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#route ??= openRoute(this.#endpoint);
      post.signal.throwIfAborted();
      new Exchange(this.#endpoint, this.#route, post, resolve, reject).start();
    });
  }

  closeIdle(): void {
    this.#route?.pool.closeIdle();
  }
}
