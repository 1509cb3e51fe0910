import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../../../core/errors.js";

/** The place on this machine to which the browser comes back from a sign-in. */
export interface Callback {
  readonly url: string;
  /** Only an address with this is taken, so no other page can end the sign-in. */
  readonly state: string;
  readonly result: Promise<URLSearchParams>;
  /** Takes the address to which the browser was sent. Gives false if it is not this sign-in's. */
  take(address: string): boolean;
  close(): void;
}

/** Listens on loopback only. `fixed` is the address that a registered client must use. */
export async function openCallback(fixed: string | undefined): Promise<Callback> {
  const url = new URL(fixed ?? "http://127.0.0.1:0/callback");
  const state = randomUUID();
  let resolve: (params: URLSearchParams) => void;
  const result = new Promise<URLSearchParams>((done) => {
    resolve = done;
  });
  const take = (address: string): boolean => {
    const params = URL.canParse(address, url.href) ? new URL(address, url).searchParams : undefined;
    if (params?.get("state") !== state) return false;
    resolve(params);
    return true;
  };
  const server = createServer((request, response) => {
    const isOurs = take(request.url ?? "");
    response.writeHead(isOurs ? 200 : 404, { "content-type": "text/plain; charset=utf-8", connection: "close" });
    response.end(isOurs ? "You can close this page, and go back to the terminal." : "Not found.");
  });
  try {
    await once(server.listen(Number(url.port || 80), url.hostname === "[::1]" ? "::1" : "127.0.0.1"), "listening");
  } catch (cause) {
    throw new Error(`cannot listen at ${url.host}: ${messageOf(cause)}`);
  }
  url.port = String((server.address() as AddressInfo).port);
  return { url: fixed ?? url.href, state, result, take, close: () => void server.close().unref() };
}
