import { BlockList, isIP } from "node:net";
import { HttpError } from "./errors.js";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

/** What proxies and tunnels add. One on this machine makes any client look like a local one. */
const FORWARDING = /^(forwarded|via|cdn-loop|x-(original-)?forwarded(-.*)?|.*-(real|client|connecting)-ip|x-envoy-.*)$/;

/** Goes by the spelling alone: a name that resolves to this machine today may be anyone's. */
export function isLoopback(host: string): boolean {
  const address = host.replace(/^\[(.*)\]$/, "$1");
  const family = isIP(address);
  return family === 0 ? host.toLowerCase() === "localhost" : LOOPBACK.check(address, family === 4 ? "ipv4" : "ipv6");
}

function parse(url: string): URL | undefined {
  return URL.canParse(url) ? new URL(url) : undefined;
}

function targetOf(request: Request): URL | undefined {
  const host = request.headers.get("host");
  return parse(host === null ? request.url : `http://${host}`);
}

/** The page that sent the request, unless that is one of ours or one that is allowed. */
function foreignOrigin(request: Request, allowed: readonly string[]): string | undefined {
  const origin = request.headers.get("origin");
  if (origin === null || allowed.includes(origin)) return undefined;
  const [page, target] = [parse(origin), targetOf(request)];
  if (!page || !target || page.port !== target.port) return origin;
  const isOurs = page.hostname === target.hostname || (isLoopback(page.hostname) && isLoopback(target.hostname));
  return isOurs ? undefined : origin;
}

function refusePage(origin: string): HttpError {
  return new HttpError("forbidden", `A page at ${origin} may not call this server. List it in server.allowOrigins.`);
}

/** Without authentication, whoever reaches the server can run code. `peer` is the address at the socket's other end. */
export function checkLocal(request: Request, peer: string | undefined, allowed: readonly string[]): void {
  if (!isLoopback(targetOf(request)?.hostname ?? "") || (peer !== undefined && !isLoopback(peer))) {
    throw new HttpError(
      "forbidden",
      "Without authentication this server answers only its own machine, as localhost or 127.0.0.1. " +
        "Set server.token or server.authenticate.",
    );
  }
  const forwarding = [...request.headers.keys()].find((name) => FORWARDING.test(name));
  if (forwarding !== undefined) {
    throw new HttpError(
      "forbidden",
      `The header ${forwarding} shows that this request came through a proxy, which needs authentication. ` +
        "Set server.token or server.authenticate.",
    );
  }
  const origin = foreignOrigin(request, allowed);
  if (origin !== undefined) throw refusePage(origin);
}

/** Any page can make a browser post a form here with the user's cookies. JSON and tokens need our consent first. */
export function checkNotForged(request: Request, allowed: readonly string[]): void {
  const { method, headers } = request;
  if (method !== "POST" || headers.get("sec-fetch-site") === "same-origin") return;
  if (/^application\/json\s*(;[^,]*)?$/i.test(headers.get("content-type") ?? "")) return;
  if (/^bearer /i.test(headers.get("authorization") ?? "")) return;
  const origin = foreignOrigin(request, allowed);
  if (origin !== undefined) throw refusePage(origin);
}
