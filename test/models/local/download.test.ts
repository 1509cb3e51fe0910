import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { download } from "../../../src/models/local/download.js";
import { modelFile } from "../../../src/models/local/model-file.js";
import { parseSource } from "../../../src/models/local/source.js";
import { scratchDir } from "../../support/environment.js";
import { listen, serveHub, useEndpoint } from "./hub.js";

const gguf = () => Buffer.concat([Buffer.from("GGUF"), randomBytes(299_996)]);
const idle = { signal: new AbortController().signal, onProgress: () => {} };
const fetchModel = (dir, options = {}) => modelFile(parseSource("hf:acme/tiny/m.gguf"), dir, { ...idle, ...options });
const cached = (dir) => readdirSync(join(dir, "acme/tiny"));
const ranges = (hub) => hub.requests.filter((request) => request.url === "/storage").map((request) => request.range);
const sendHalf = (response, body) => response.write(body.subarray(0, 150_000));
const sendAll = (response, body) => response.end(body);

/** Leaves the first half of the hub's file in the cache, as Ctrl-C does. */
async function interrupt(hub, dir) {
  const stop = new AbortController();
  hub.send = sendHalf;
  const onProgress = ({ downloaded }) => downloaded === 150_000 && stop.abort(new Error("interrupted"));
  await expect(fetchModel(dir, { signal: stop.signal, onProgress })).rejects.toThrow(/^interrupted$/);
  expect(cached(dir)).toEqual([expect.stringMatching(/^m\.gguf\.\w+\.part$/)]);
  hub.send = sendAll;
}

describe("a download", () => {
  test("reports its progress, and leaves the file alone in the cache", async () => {
    const [hub, dir, seen] = [await serveHub(gguf()), scratchDir(), []];
    const path = await fetchModel(dir, { onProgress: (progress) => seen.push(progress) });
    expect(readFileSync(path).equals(hub.file)).toBe(true);
    expect(cached(dir)).toEqual(["m.gguf"]);
    expect([seen[0], seen.at(-1)]).toEqual([0, 300_000].map((downloaded) => ({ downloaded, total: 300_000 })));
  });

  test("goes on from where it was interrupted", async () => {
    const [hub, dir, seen] = [await serveHub(gguf()), scratchDir(), []];
    await interrupt(hub, dir);
    const path = await fetchModel(dir, { onProgress: (progress) => seen.push(progress.downloaded) });
    expect(readFileSync(path).equals(hub.file)).toBe(true);
    expect([ranges(hub).at(-1), seen[0]]).toEqual(["bytes=150000-", 150_000]);
  });

  test("starts again where the server ignores ranges", async () => {
    const [hub, dir] = [await serveHub(gguf(), { ranges: false }), scratchDir()];
    await interrupt(hub, dir);
    expect(readFileSync(await fetchModel(dir)).equals(hub.file)).toBe(true);
  });

  test("never joins two versions of a file", async () => {
    const [hub, dir] = [await serveHub(gguf()), scratchDir()];
    await interrupt(hub, dir);
    hub.file = gguf();
    expect(readFileSync(await fetchModel(dir)).equals(hub.file)).toBe(true);
    expect(cached(dir)).toEqual(["m.gguf"]);
  });

  test("takes up a connection that keeps breaking", async () => {
    let [sent, limit] = [undefined, 0];
    const send = (response, body) => {
      [sent, limit] = [response, limit + 100_000];
      response.write(body.subarray(0, 100_000));
    };
    const hub = await serveHub(gguf(), { send });
    const onProgress = ({ downloaded }) => downloaded === limit && sent.destroy();
    expect(readFileSync(await fetchModel(scratchDir(), { onProgress })).equals(hub.file)).toBe(true);
    expect(ranges(hub)).toEqual([undefined, "bytes=100000-", "bytes=200000-"]);
  });

  test("may run twice at once", async () => {
    const [hub, dir] = [await serveHub(gguf()), scratchDir()];
    const [path] = await Promise.all([fetchModel(dir), fetchModel(dir), fetchModel(dir)]);
    expect(readFileSync(path).equals(hub.file)).toBe(true);
    expect(cached(dir)).toEqual(["m.gguf"]);
  });

  test("needs neither a length nor a hash", async () => {
    const file = gguf();
    useEndpoint((await listen((_request, response) => response.write(file, () => response.end()))).url);
    expect(readFileSync(await fetchModel(scratchDir())).equals(file)).toBe(true);
  });

  test("goes through the proxy that the environment names", async () => {
    const hub = await serveHub(gguf());
    const proxy = await listen((request, response) => response.writeHead(500).end(request.url));
    const tunnels = [];
    proxy.server.on("connect", (request, client) => {
      tunnels.push(request.url);
      const upstream = connect(Number(new URL(hub.url).port), "127.0.0.1");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client
        .on("error", () => {})
        .pipe(upstream.on("error", () => {}))
        .pipe(client);
    });
    for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
    vi.stubEnv("http_proxy", proxy.url);
    expect(readFileSync(await fetchModel(scratchDir())).equals(hub.file)).toBe(true);
    expect(tunnels).toContain(new URL(hub.url).host);
  });
});

describe("a failure is one line with the ways out, and leaves no model behind", () => {
  async function expectFailure(reason) {
    const dir = scratchDir();
    const error = await fetchModel(dir).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "model_error", retryable: false, message: expect.stringContaining(reason) });
    expect(error.message).toMatch(/^Cannot download acme\/tiny\/m\.gguf .*HF_ENDPOINT.*local:PATH.*ARK_API_KEY\.$/);
    expect(cached(dir)).toEqual([]);
  }

  test.each([403, 404, 500])("status %i", async (status) => {
    const handler = vi.fn((_request, response) => response.writeHead(status).end("no\nno"));
    useEndpoint((await listen(handler)).url);
    await expectFailure(`it answered ${status}`);
    expect(handler).toHaveBeenCalledOnce();
  });

  test("a connection that is reset", async () => {
    useEndpoint((await listen((request) => request.destroy())).url);
    await expectFailure("socket hang up");
  });

  test("a log-in page in place of the file", async () => {
    useEndpoint((await listen((_request, response) => response.end("<html>Log in</html>"))).url);
    await expectFailure("not a GGUF file");
  });

  test("a wrong hash", async () => {
    await serveHub(gguf(), { sha256: () => "0".repeat(64) });
    await expectFailure("damaged");
  });

  test("a loop of redirects", async () => {
    useEndpoint((await listen((_request, response) => response.writeHead(302, { location: "/" }).end())).url);
    await expectFailure("redirected more than 5 times");
  });
});

describe("a silent server is given up on", () => {
  const fetchFrom = (url, limits) =>
    download(new URL(url), join(scratchDir(), "m.gguf"), { ...idle, check: async () => {}, ...limits });

  test("before it answers", async () => {
    const { url } = await listen(() => {});
    useEndpoint(url);
    await expect(fetchFrom(url, { answerMs: 50 })).rejects.toThrow("no answer");
  });

  test("before the connection is made", async () => {
    const silent = createServer(() => {}).listen(0, "127.0.0.1");
    await once(silent, "listening");
    onTestFinished(() => void silent.close());
    const url = `https://127.0.0.1:${(silent.address() as any).port}`;
    useEndpoint(url);
    await expect(fetchFrom(url, { connectMs: 50 })).rejects.toThrow("no connection");
  });

  test("but not while it fetches the file for itself", async () => {
    const { url } = await listen((_, response) => setTimeout(() => response.end("whole"), 1_200));
    useEndpoint(url);
    await expect(fetchFrom(url, { connectMs: 1_000 })).resolves.toBeUndefined();
  });

  test("in the middle of the file", async () => {
    const hub = await serveHub(gguf(), { send: (response) => response.flushHeaders() });
    await expect(fetchFrom(hub.url, { stallMs: 50 })).rejects.toThrow("nothing arrived");
  });
});

test.each([
  ["missing.gguf", "there is no such file"],
  ["folder", "it is a folder"],
  ["model.safetensors", "it is not a GGUF file"],
])("the path %s is refused: %s", async (name, reason) => {
  const dir = scratchDir();
  mkdirSync(join(dir, "folder"));
  writeFileSync(join(dir, "model.safetensors"), "{}");
  const failure = { code: "invalid_config", message: expect.stringContaining(reason) };
  await expect(modelFile(parseSource(join(dir, name)), undefined, idle)).rejects.toMatchObject(failure);
});
