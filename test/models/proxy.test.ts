import { execFile, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { openaiCompatible } from "tsmanus/models";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { projectRoot, requires, scratchDir } from "../support/environment.js";
import { modelServer } from "../support/model-server.js";
import { failure, KEY, request, served } from "./support.js";

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
});
afterEach(() => void vi.unstubAllEnvs());

/** A proxy that leads to one loopback port, whatever it is asked for. `onConnect` replaces its tunnel. */
async function proxyTo(port, onConnect?) {
  const seen = [];
  const sockets = new Set<any>();
  const note = ({ method, url, headers }) => seen.push([method, url, headers["proxy-authorization"]]);
  const server = createServer((incoming, response) => {
    note(incoming);
    const { method, headers, url: path } = incoming;
    incoming.pipe(forward({ host: "127.0.0.1", port, method, headers, path }, (reply) => reply.pipe(response)));
  });
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  server.on("connect", (incoming, socket) => {
    note(incoming);
    socket.on("error", () => {}).on("end", () => socket.destroy());
    if (onConnect) return onConnect(socket.resume());
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(port, "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { host: `127.0.0.1:${server.address().port}`, seen, sockets };
}

async function tlsServer(context) {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(scratchDir(), name));
  const options = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  requires(
    context,
    spawnSync("openssl", [...options.split(" "), "-keyout", key, "-out", cert]).status === 0,
    "openssl",
  );
  const tls = { key: readFileSync(key, "utf8"), cert: readFileSync(cert, "utf8") };
  return { server: await modelServer(() => "Hi", { tls }), cert };
}

/** Node reads extra certificates only at start, so this takes a process of its own. */
async function askTwice(baseURL, env) {
  const program = `
    import { openaiCompatible } from "./dist/models.js";
    const model = openaiCompatible({ baseURL: process.argv[1], model: "sample" });
    for (const controller of [new AbortController(), new AbortController()]) {
      const reply = await model.generate({ system: "", messages: [], tools: [], signal: controller.signal, onDelta() {} });
      controller.abort();
      process.stdout.write(reply.message.text);
    }`;
  const command = ["--input-type=module", "-e", program, baseURL];
  return (await promisify(execFile)(process.execPath, command, { cwd: projectRoot, env, timeout: 30_000 })).stdout;
}

test("HTTP_PROXY is handed the full URL and its own credentials", async () => {
  const { server, ask } = await served(() => "Hi");
  const proxy = await proxyTo(server.port);
  vi.stubEnv("HTTP_PROXY", `http://me:p%40ss@${proxy.host}`);
  expect((await ask()).message.text).toBe("Hi");
  expect(proxy.seen).toEqual([["POST", `${server.baseURL}/chat/completions`, `Basic ${btoa("me:p@ss")}`]]);
});

test("NO_PROXY goes round the proxy", async () => {
  const { server, ask } = await served(() => "Hi");
  const proxy = await proxyTo(server.port);
  vi.stubEnv("HTTP_PROXY", `http://${proxy.host}`).stubEnv("NO_PROXY", "127.0.0.1");
  await ask();
  expect([proxy.seen.length, server.requests.length]).toEqual([0, 1]);
});

test("HTTPS is verified, and keeps its connection", async (context) => {
  const { server, cert } = await tlsServer(context);
  expect(await askTwice(server.baseURL, { NODE_EXTRA_CA_CERTS: cert })).toBe("HiHi");
  expect(server.connections()).toBe(1);
  const error = await failure(openaiCompatible({ baseURL: server.baseURL, model: "a" }).generate(request()));
  expect([error.message, error.retryable]).toEqual([expect.stringMatching(/certificate is not trusted/), false]);
});

test.for(["http://", ""])("HTTPS_PROXY=%shost:port opens one tunnel for both requests", async (scheme, context) => {
  const { server, cert } = await tlsServer(context);
  const proxy = await proxyTo(server.port);
  expect(await askTwice(server.baseURL, { NODE_EXTRA_CA_CERTS: cert, HTTPS_PROXY: scheme + proxy.host })).toBe("HiHi");
  expect(proxy.seen).toEqual([["CONNECT", `127.0.0.1:${server.port}`, undefined]]);
});

async function behind(onConnect, scheme = "http") {
  const { port } = await modelServer(() => "Hi");
  const proxy = await proxyTo(port, onConnect);
  vi.stubEnv("HTTPS_PROXY", `${scheme}://me:hunter2@${proxy.host}`);
  return { proxy, model: openaiCompatible({ baseURL: `https://127.0.0.1:${port}`, model: "a", apiKey: KEY }) };
}

test("an abort hangs up on a proxy that has not answered", async () => {
  const controller = new AbortController();
  const { proxy, model } = await behind(() => controller.abort("enough"));
  await expect(model.generate(request({ signal: controller.signal }))).rejects.toBe("enough");
  await expect.poll(() => proxy.sockets.size, { timeout: 10_000 }).toBe(0);
});

test.each([
  ["http", (socket) => socket.end("HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n"), /proxy that wants a login/],
  ["http", (socket) => socket.destroy(), /through the proxy http:\/\/127/],
  ["socks5", undefined, /SOCKS is not supported/],
])("a failing %s proxy is named, without its password", async (scheme, onConnect, advice) => {
  const { model } = await behind(onConnect, scheme);
  const { message } = await failure(model.generate(request()));
  expect(message).toMatch(advice);
  expect(message).not.toContain("hunter2");
});
