import { execFile, spawnSync } from "node:child_process";
import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { brotliCompressSync, createGzip, gzipSync } from "node:zlib";
import { webFetchTool } from "tsmanus/toolkit";
import { describe, expect, test, vi } from "vitest";
import { projectRoot, requires, scratchDir } from "../support/environment.js";
import { site } from "../support/site.js";
import { until } from "../support/until.js";
import { Refusal, refusal, use } from "./support.js";

vi.mock("node:dns/promises", () => ({ lookup: vi.fn(async () => [{ address: "127.0.0.1", family: 4 }]) }));

async function served(handle, options = {}) {
  const server = await site(handle);
  const tool = webFetchTool({ allow: [server.host], ...options });
  return { ...server, get: (path = "/", rest = {}, signal?) => use(tool, { url: server.url + path, ...rest }, signal) };
}

const sending = (headers, body) => (_request, response) => response.writeHead(200, headers).end(body);
const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const GBK = Buffer.from("b1b1bea99439fc36", "hex");
const closed = ({ sockets }) => until(() => expect(sockets.filter((s) => !s.destroyed)).toEqual([]), 20_000);

describe("a page", () => {
  const PROSE = "The harbour was dredged in spring, and larger ships have called since. ".repeat(8);

  test("becomes Markdown of its main text, or of all of it, and nothing in it is loaded", async () => {
    const { get, url, requests } = await served(
      () => `<!doctype html><html><head><title>Harbour news</title><link rel=stylesheet href=/a.css></head><body>
      <nav><a href="/about">About us</a></nav><script src=/a.js></script><script>fetch("/b")</script>
      <article><h2>Ships</h2><p>${PROSE}<a href="../more?a=1">More &amp; more</a></p>
      <img alt=dot width=400 height=400 src="data:image/png;base64,${"A".repeat(5000)}">
      <table><tr><th>Year</th><th>Ships</th></tr><tr><td>2024</td><td>31</td></tr></table><pre><code>a = 1</code></pre>
      </article><footer>All rights reserved</footer></body></html>`,
    );
    const page = await get("/news/1");
    expect(page).toContain(`URL: ${url}/news/1\n\n# Harbour news\n\n## Ships`);
    for (const part of [`[More & more](${url}/more?a=1)`, "| 2024 | 31 |", "```\na = 1\n```"])
      expect(page).toContain(part);
    expect(page).not.toMatch(/About us|rights|fetch|AAAA/);
    const whole = await get("/news/1", { whole_page: true });
    expect(whole).toContain(`[About us](${url}/about)`);
    expect(whole).not.toMatch(/fetch/);
    expect(requests).toHaveLength(2);
  });

  test.each([
    ["plain words", "plain words"],
    ["<!doctype html><title>T</title><p>one<p>two", "# T\n\none\n\ntwo"],
    ["<html><head></head><p>one</p></html>", "one"],
    ["<body><p>one</p></body>", "one"],
    ["<HTML><BODY><A HREF='http://a.test/'>one</A></BODY></HTML>", "[one](http://a.test/)"],
    [
      "<html><body><div id=app></div><script>go()</script></body></html>",
      "[The page has no text. It may need JavaScript.]",
    ],
    ["", "[The page has no text. It may need JavaScript.]"],
  ])("may be loosely written: %j", async (html, expected) => {
    const { get, url } = await served(() => html);
    expect(await get()).toBe(`URL: ${url}/\n\n${expected}`);
  });

  test.each([
    ["the header", 'text/html; charset="GBK"', bytes("<meta charset=utf-8><p>", GBK)],
    ["a meta", "text/html", bytes("<meta charset=gb2312><p>", GBK)],
    [
      "a late meta",
      "text/html",
      bytes(`<!--${" ".repeat(2000)}--><meta http-equiv=Content-Type content="text/html; charset=gbk">`, GBK),
    ],
    ["an XML declaration", "text/xml", bytes('<?xml version="1.0" encoding="GB18030"?><a>', GBK)],
    ["the header of plain text", "text/csv; charset=gbk", GBK],
    ["a byte order mark", "text/html; charset=gbk", Buffer.from("\ufeff<p>北京😀", "utf16le")],
    ["nothing that is known", "text/html; charset=none", bytes("<p>北京😀")],
  ])("is read in the charset of %s", async (_, type, body) => {
    expect(await (await served(sending({ "content-type": type }, body))).get()).toContain("北京😀");
  });

  test("that declares no charset says what could not be read, and takes an encoding", async () => {
    const { get, url } = await served(sending({ "content-type": "text/csv" }, GBK));
    expect(await get()).toContain("[Some characters could not be decoded. Try an encoding");
    expect(await get("/", { encoding: "GBK" })).toBe(`URL: ${url}/\n\n北京😀`);
    expect(await refusal(get("/", { encoding: "chinese-ish" }))).toContain("no known encoding");
  });

  test.each([
    ["gzip", gzipSync],
    ["br", brotliCompressSync],
  ])("of JSON in %s comes as it is", async (name, compress) => {
    const { get } = await served(
      sending({ "content-type": "application/json", "content-encoding": name }, compress('{"a":"<b>"}')),
    );
    expect(await get()).toMatch(/\n\n{"a":"<b>"}$/);
  });

  test.each([
    ["application/pdf", "x"],
    ["application/octet-stream", "PK\0\0"],
  ])("of type %s is refused", async (type, body) => {
    expect(await refusal((await served(sending({ "content-type": type }, body))).get())).toContain(
      `not text (${type})`,
    );
  });

  test("that is missing is a refusal; a failing server or a broken body is an error, and so retried", async () => {
    const server = await served(({ url }, response) => {
      if (url.pathname !== "/broken") return response.writeHead(Number(url.pathname.slice(1))).end();
      response.writeHead(200, { "content-length": 100 }).write("half", () => response.destroy());
    });
    expect(await refusal(server.get("/404"))).toContain("status 404");
    for (const path of ["/503", "/broken"]) await expect(server.get(path)).rejects.not.toBeInstanceOf(Refusal);
  });
});

describe("limits", () => {
  test("an endless compressed body is cut at the size, and says so", async () => {
    const server = await served(
      (_request, response) => {
        const endless = new Readable({ read: () => setImmediate(() => endless.push("a".repeat(65_536))) });
        response.on("close", () => endless.destroy());
        endless.pipe(createGzip()).pipe(response.writeHead(200, { "content-encoding": "gzip" }));
      },
      { maxBytes: 1000 },
    );
    expect(await server.get()).toMatch(/\n\na{1000}\n\n\[Cut: only the first 1000 bytes/);
    await closed(server);
  });

  test.each([
    ["never answers", () => undefined],
    ["never ends", (_request, response) => void response.write("a")],
    ["takes long to convert", () => `<body>${"<div><p>word <b>word</b></p></div>".repeat(140_000)}`],
  ])("a page that %s is given up", async (_, handle) => {
    const server = await served(handle, { timeoutMs: 1000 });
    expect(await refusal(server.get())).toContain("was not read within 1 s");
    await closed(server);
  });

  test("a cancel closes the connection", async () => {
    const cancel = new AbortController();
    const server = await served(() => cancel.abort(new Error("cancelled")));
    await expect(server.get("/", {}, cancel.signal)).rejects.toThrow("cancelled");
    await closed(server);
  });
});

describe("the guard", () => {
  test("by default connects to no loopback server, by name or in any spelling", async () => {
    const { port, sockets } = await site(() => "inside");
    for (const host of ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]) {
      expect(await refusal(use(webFetchTool(), { url: `http://${host}:${port}/` }))).toContain("private, local");
    }
    expect(sockets).toEqual([]);
  });

  test("checks each redirect", async () => {
    const other = await site(() => "inside");
    const { get, url } = await served(({ url }, response) => {
      if (url.pathname === "/%E9%A1%B5") return response.end("arrived");
      const location = url.searchParams.get("to") ?? "/loop";
      return response.writeHead(302, { location: Buffer.from(location).toString("latin1") }).end();
    });
    expect(await get("/?to=页")).toBe(`URL: ${url}/%E9%A1%B5\n\narrived`);
    for (const to of [other.url, `//localhost:${other.port}`, "file:///nothing"]) {
      expect(await refusal(get(`/?to=${to}`))).toContain("that was not followed");
    }
    expect(await refusal(get("/loop"))).toContain("more than 10 times");
    expect(other.sockets).toEqual([]);
  });

  test("connects to the address that it checked, without a second lookup", async (context) => {
    requires(context, process.platform === "linux", "a second loopback address");
    const { port, host, requests } = await site((_request, response) => response.end("pinned"), {
      address: "127.0.0.2",
    });
    vi.mocked(lookup).mockResolvedValueOnce([{ address: "127.0.0.2", family: 4 }] as any);
    expect(await use(webFetchTool({ allow: [host] }), { url: `http://localhost:${port}/` })).toContain("pinned");
    expect(requests[0].headers.host).toBe(`localhost:${port}`);
  });
});

test.for([false, true])(
  "HTTPS checks the name's certificate; a proxy (%s) is given the checked address",
  async (isProxied, context) => {
    const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(scratchDir(), name));
    const options = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=DNS:localhost";
    requires(
      context,
      spawnSync("openssl", [...options.split(" "), "-keyout", key, "-out", cert]).status === 0,
      "openssl",
    );
    const secure = await site((_request, response) => response.end("secure"), {
      tls: { key: readFileSync(key), cert: readFileSync(cert) },
    });
    const proxy = await site(() => "");
    const tunnels: string[] = [];
    proxy.server.on("connect", ({ url }, socket) => {
      tunnels.push(url!);
      socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(connect(secure.port, "127.0.0.1").on("error", () => {})).pipe(socket);
    });
    // Node reads extra certificates only at start.
    const program = `import { webFetchTool } from "tsmanus/toolkit";
    const { execute } = webFetchTool({ allow: ["${secure.host}"] });
    for (const host of ["localhost", "127.0.0.1"]) {
      console.log(await execute({ url: "https://" + host + ":${secure.port}" }, { signal: new AbortController().signal }).catch((error) => error.code));
    }`;
    const env = { NODE_EXTRA_CA_CERTS: cert, ...(isProxied && { HTTPS_PROXY: proxy.url }) };
    const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], {
      cwd: projectRoot,
      env,
    });
    expect(stdout).toMatch(/\n\nsecure\nERR_TLS_CERT_ALTNAME_INVALID\n$/);
    expect(tunnels).toEqual(isProxied ? [secure.host, secure.host] : []);
  },
);
