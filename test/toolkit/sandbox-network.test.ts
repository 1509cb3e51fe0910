import { once } from "node:events";
import { connect } from "node:net";
import fc from "fast-check";
import { generalAgent } from "tsmanus/manus";
import { replay, scriptedModel } from "tsmanus/testing";
import { describe, expect, test, vi } from "vitest";
import { endpointOf, endpointsOf } from "../../src/toolkit/process/network/hosts.js";
import { site } from "../support/site.js";
import { until } from "../support/until.js";
import { bash, ON_HOST, python, sandboxOf, session } from "./run-support.js";

/** In the sandbox, 127.0.0.1 is the run's own. */
const ownSite = (handle: any = () => "the page") => site(handle, { address: "127.0.0.2" });
const PRIVATE = { webFetch: { allow: ["127.0.0.2"] } };
const curl = (url, flags = "") => `curl -sS ${flags} ${url}`;

describe.each(["bubblewrap", "container"])("in %s", (kind) => {
  test("a host is blocked, then approved once for the session, and no other with it", async (context) => {
    const sandbox = sandboxOf(context, kind);
    const [{ url, host, requests }, other] = [await ownSite(), await ownSite()];
    const { run, asked } = session({ sandbox, ...PRIVATE });
    const [blocked] = await run([bash(curl(url))]);
    expect(blocked).toContain(`${host} was blocked. If the task needs it, call again with "hosts": ["${host}"]`);
    await run([bash(curl(url), { hosts: [host] })], { approve: false });
    expect((await run([bash(curl(url))]))[0]).toContain("was blocked");
    expect(requests).toEqual([]);

    const [failed] = await run([bash(`${curl(url)}; exit 2`, { hosts: [host] })]);
    expect(failed).toContain("the page\n[Failed with exit code 2.]");
    expect(asked[1].summary).toContain(`may connect to ${host}`);
    const later = await run([
      bash(curl(url, "--proxytunnel"), { hosts: [host] }),
      python(`from urllib.request import urlopen\nprint(urlopen("${url}").read())`),
      bash(curl(other.url, "--proxytunnel")),
      bash(curl(url, "--noproxy '*'")),
    ]);
    expect(later.slice(0, 2)).toEqual(["the page", "b'the page'\n"]);
    expect(later[2]).toContain(`${other.host} was blocked`);
    expect(later[3]).toContain("Failed to connect");
    expect([asked.length, requests.length, other.requests]).toEqual([2, 3, []]);
  });

  test("a large body passes whole in both directions", async (context) => {
    const sandbox = sandboxOf(context, kind);
    const { url, host } = await site(({ body }) => body, { address: "127.0.0.2" });
    const { run } = session({ sandbox, ...PRIVATE, sandboxNetwork: { hosts: [host] } });
    const code = `import os, urllib.request as web
body = os.urandom(2_000_000).hex().encode()
print(web.urlopen("${url}", body).read() == body)`;
    expect(await run([python(code)])).toEqual(["True\n"]);
  });
});

test("no approval opens a private address, by number or by name", async (context) => {
  const { url, host, port, requests } = await site(() => "the page");
  const { run } = session({ sandbox: sandboxOf(context, "bubblewrap") });
  const hosts = [host, `localhost:${port}`];
  const viaProxy = [url, `http://localhost:${port}`].flatMap((each) => ["", "-p"].map((flag) => [each, flag]));
  const results = await run(viaProxy.map(([each, flag]) => bash(curl(each, `--noproxy '' ${flag}`), { hosts })));
  expect(results.filter((result) => /\[Blocked: \S+ is a private, local or reserved/.test(result))).toHaveLength(4);
  expect(requests).toEqual([]);
});

test("npm, pip, curl and git are refused by the proxy, with the reason", async (context) => {
  const { host, requests } = await ownSite();
  const { run } = session({ sandbox: sandboxOf(context, "bubblewrap"), ...PRIVATE });
  const url = `https://${host}`;
  const commands = [
    `npm install --registry ${url} left-pad`,
    `python3 -m pip download --index-url ${url} six`,
    curl(url),
    `git clone ${url}/a.git`,
  ];
  const results = await run(commands.map((command) => bash(command, { timeout: 30 })));
  for (const result of results) expect(result).toMatch(new RegExp(`403.*${host} was blocked.*Failed with exit`, "s"));
  expect(results[1].match(/Retrying/g)).toHaveLength(1);
  expect(requests).toEqual([]);
});

test("a host that is down is named, and the host's own proxy is used without showing its login", async (context) => {
  const sandbox = sandboxOf(context, "bubblewrap");
  const [{ url, host, port }, down, upstream] = [await ownSite(), await ownSite(), await site(() => "")];
  await once(down.server.close(), "close");
  const { run } = session({ sandbox, ...PRIVATE, sandboxNetwork: { hosts: [host, down.host] } });
  expect((await run([bash(curl(down.url))]))[0]).toContain(`[${down.host} cannot be reached: ECONNREFUSED.]`);
  const tunnels: string[] = [];
  upstream.server.on("connect", (request, client) => {
    tunnels.push(request.url!);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(connect(port, "127.0.0.2").on("error", () => {})).pipe(client.on("error", () => {}));
  });
  vi.stubEnv("HTTP_PROXY", `http://me:secret@${upstream.host}`);
  expect(await run([bash(`${curl(url)}; env | grep -c secret; true`)])).toEqual(["the page0\n"]);
  expect(tunnels).toEqual([host]);
});

test.for([{ sandboxNetwork: { ask: false } }, { webFetch: false }])(
  "with %j the model cannot ask",
  async (options, context) => {
    const { port } = await ownSite();
    const [host, url] = [`localhost:${port}`, `--noproxy '' http://localhost:${port}`];
    const { run, asked, model } = session({ sandbox: sandboxOf(context, "bubblewrap"), ...options });
    const [named, plain] = await run([bash(curl(url), { hosts: [host] }), bash(curl(url))]);
    expect(named).toContain("hosts: There is no such argument");
    expect(plain).toContain(`${host} was blocked. Retrying will not help`);
    expect(asked).toEqual([]);
    expect(JSON.stringify(model.requests[0].tools)).not.toContain('"hosts"');
  },
);

test("a run has at most 128 connections out, also through one of its own, and gets them back", async (context) => {
  const { url, host, requests, sockets } = await ownSite(({ url }) => (url.pathname === "/" ? "the page" : undefined));
  const onHost = () => until(() => expect(sockets.filter(({ closed }) => !closed)).toEqual([]));
  const { run } = session({
    sandbox: sandboxOf(context, "bubblewrap"),
    ...PRIVATE,
    sandboxNetwork: { hosts: [host] },
    onHost,
  });
  const code = `import os, socket, time
with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2]))) as proxy:
    proxy.sendall(b"GET ${url}/never HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n" * 140)
    time.sleep(1)`;
  const [flood, , after] = await run([python(code), ON_HOST, bash(curl(url))]);
  expect([flood, after]).toEqual(["[Sandbox limit: 128 connections to other hosts at one time.]", "the page"]);
  expect(requests.length).toBeLessThanOrEqual(129);
});

test("a replay asks for a host exactly where the run did", async (context) => {
  const { host } = await ownSite();
  const { run, asked, store, agent } = session({ sandbox: sandboxOf(context, "bubblewrap"), ...PRIVATE });
  await run([bash("echo 1", { hosts: [host] }), bash("echo 2", { hosts: [host] })]);
  const replayed = await replay({ store, runId: asked[0].runId }, { agents: [agent], policy: { grantExec: true } });
  expect([asked.length, replayed.differences]).toEqual([1, []]);
});

test("a host has one spelling, and only a plain one is taken", () => {
  expect(endpointsOf("PyPI.org.")).toEqual(["pypi.org:80", "pypi.org:443"]);
  expect(["a.io:80", "0x7f.1:22", "[0::1]:22"].flatMap(endpointsOf)).toEqual(["a.io:80", "127.0.0.1:22", "[::1]:22"]);
  const wrong = ["", "https://a.io", "*.a.io", "a.io/x", "b@a.io", "a.io:99999", "a.io b.io", "аррӏе.com", "a.io\n"];
  expect(wrong.flatMap(endpointsOf)).toEqual([]);
  const model = scriptedModel([]);
  expect(() => generalAgent({ model, sandboxNetwork: { hosts: ["https://a.io"] } })).toThrow(
    /no scheme, path or wildcard/,
  );
  const text = fc.string({ unit: fc.constantFrom(..."aB01.-:[]@/\\#%") });
  const matchesItsUrl = (host) => {
    const endpoints = endpointsOf(host);
    return endpoints.length === 0 || endpoints.includes(endpointOf(new URL(`https://${host}`)));
  };
  fc.assert(fc.property(text, matchesItsUrl), { seed: 1, numRuns: 2000 });
});
