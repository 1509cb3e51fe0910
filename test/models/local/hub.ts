import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished, vi } from "vitest";

/** A loopback server, closed when the test ends. */
export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as any).port}` };
}

/**
 * Serves `file` under any name as the hub does, with a redirect to storage, and points HF_ENDPOINT at itself.
 * Its fields may be changed between requests. `send` writes a body.
 */
export async function serveHub(file, overrides = {}) {
  const hub = {
    file,
    requests: [],
    ranges: true,
    sha256: () => createHash("sha256").update(hub.file).digest("hex"),
    send: (response, body) => response.end(body),
    ...overrides,
  };
  const { url } = await listen((request, response) => {
    hub.requests.push({ url: request.url, range: request.headers.range });
    if (request.url !== "/storage") {
      return response.writeHead(302, { location: "/storage", "x-linked-etag": `"${hub.sha256()}"` }).end();
    }
    const size = hub.file.length;
    const from = hub.ranges ? Number(/\d+/.exec(request.headers.range ?? "0")) : 0;
    const range = from ? { "content-range": `bytes ${from}-${size - 1}/${size}` } : {};
    hub.send(
      response.writeHead(from ? 206 : 200, { "content-length": size - from, ...range }),
      hub.file.subarray(from),
    );
  });
  useEndpoint(url);
  return Object.assign(hub, { url });
}

export function useEndpoint(url) {
  vi.stubEnv("HF_ENDPOINT", url);
  vi.stubEnv("no_proxy", "*");
  onTestFinished(() => void vi.unstubAllEnvs());
}
