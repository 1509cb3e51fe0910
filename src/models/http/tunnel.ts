import type { ClientRequest } from "node:http";
import type { Socket } from "node:net";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";

type ConnectOptions = Parameters<HttpsProxyAgent<string>["connect"]>[1] & { abandoned?: AbortSignal };

/**
 * A CONNECT agent that hangs up on a silent proxy when the request's `abandoned` signal fires.
 * Until the proxy answers, the request has no socket, so destroying the request would leave this one open.
 */
export class Tunnel extends HttpsProxyAgent<string> {
  override async connect(request: ClientRequest, options: ConnectOptions): Promise<Socket> {
    options.abandoned?.throwIfAborted();
    // The socket outlives this request in the pool, so it must not stay tied to the request's own signal.
    const dialling = new AbortController();
    const hangUp = (): void => dialling.abort();
    options.abandoned?.addEventListener("abort", hangUp);
    Object.assign(this.connectOpts, { signal: dialling.signal });
    // Left to itself, the library checks the certificate of a server named by its IP address against "localhost".
    const check = (_name: string, certificate: PeerCertificate): Error | undefined =>
      checkServerIdentity(String(options.host), certificate);
    try {
      return await super.connect(request, Object.assign(options, { checkServerIdentity: check }));
    } finally {
      options.abandoned?.removeEventListener("abort", hangUp);
    }
  }
}
