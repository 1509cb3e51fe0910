import { createSocket } from "node:dgram";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { createRuntime } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { connectBrowser } from "tsmanus/mcp";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { estimateText, estimateTools } from "../../src/context/tokens.js";
import { dial } from "../../src/models/http/dial.js";
import { parseAddress } from "../../src/toolkit/mcp/browser/address.js";
import { startLocalProxy } from "../../src/toolkit/mcp/browser/local-proxy.js";
import { folderWith } from "../skills/support.js";
import { requires, scratchDir } from "../support/environment.js";
import { call } from "../support/runtime.js";
import { site } from "../support/site.js";
import { executable, requiresPython } from "../toolkit/python-support.js";

// Every name leads to loopback, where only the port of the test's own site is allowed.
vi.mock("node:dns/promises", () => ({ lookup: vi.fn(async () => [{ address: "127.0.0.1", family: 4 }]) }));

const CHROMIUM = "/usr/bin/chromium";
const open = (url, rest = {}) => call("browser_navigate", { url, ...rest });
const click = (target) => call("browser_click", { target });

async function manus(context, script, { files = {}, allow = [], ...options }: any = {}) {
  requires(context, existsSync(CHROMIUM), "Chromium");
  const { tools, close } = await connectBrowser({ executable: CHROMIUM, allow });
  onTestFinished(close);
  const workspace = folderWith(files);
  const model = scriptedModel(Array.isArray(script) ? [...script, "Done.", "Done.", "Done."] : script(workspace));
  const agent = generalAgent({ model, workspace, undoDir: scratchDir(), python: executable, tools, ...options });
  const runtime = createRuntime({ agents: [agent], store: memoryStore(), policy: { grantExec: true } });
  onTestFinished(() => runtime.close());
  const results = () => model.requests.at(-1)!.messages.filter((message) => message.role === "tool");
  return {
    workspace,
    model,
    results,
    said: () => results().map(({ content }) => content),
    run: (text = "Go.", sessionId = "s") => runtime.run(agent, text, { sessionId }),
    answer: async ({ runId, requests }, approve) =>
      (await runtime.respond(runId, requests[0].id, { approve })).result(),
  };
}

describe("the general agent's browser", { timeout: 240_000 }, () => {
  test("opens a page of the workspace, reads its console, and saves screenshots and downloads", async (context) => {
    const files = {
      "我的 site/index.html": `<h1>茶</h1><script type=module src=app.js></script><img src=gone.png>
        <a id=get href=data.csv download="data.csv">Get</a>`,
      "我的 site/app.js": `const text = await (await fetch("data.csv")).text();
        document.querySelector("h1").append(text); console.log("ready"); missing();`,
      "我的 site/data.csv": "a,42",
      "downloads/data.csv": "mine",
    };
    const script = [
      open("我的 site"),
      call("browser_wait_for", { text: "a,42" }),
      call("browser_console_messages"),
      call("browser_take_screenshot"),
      call("browser_take_screenshot", { filename: "out/all.jpg", fullPage: true }),
      call("browser_take_screenshot", { filename: "downloads/data.csv" }),
      click("#get"),
    ];
    const { run, said, results, workspace } = await manus(context, script, { files });
    await run();
    const [opened, page, log, shot, , refused, download] = said();
    const read = (path) => readFileSync(join(workspace, path), "latin1");
    expect(page).toContain('heading "茶a,42"');
    expect(opened + page).toMatch(/New in the console:.*missing is not defined/s);
    for (const part of ["ready", "missing is not defined", "gone.png"]) expect(log).toContain(part);
    expect(log).not.toContain("favicon");
    expect(shot).toContain("as screenshots/page.png");
    expect(results()[3].images).toMatchObject([{ data: btoa(read("screenshots/page.png")) }]);
    expect(read("out/all.jpg")).toMatch(/^\xff\xd8/);
    expect(refused).toContain("must end in .png");
    expect(download).toContain("as downloads/data-2.csv");
    expect([read("downloads/data.csv"), read("downloads/data-2.csv")]).toEqual(["mine", "a,42"]);
  });

  test("waits for a slow download from a site", async (context) => {
    const shop = await site(({ url }, response) => {
      if (url.pathname !== "/bill") return "<a href=/bill>Bill</a>";
      response.writeHead(200, { "content-disposition": 'attachment; filename="../.env"' }).write("x".repeat(2000));
      setTimeout(() => response.end("end"), 2500);
    });
    const { run, said, workspace } = await manus(context, [open(shop.url), click("a")], { allow: [shop.host] });
    await run();
    const [name] = readdirSync(join(workspace, "downloads"));
    expect(said()[1]).toContain(`Saved 2003 bytes as downloads/${name}.`);
  });

  test("opens no file that is protected or outside, neither for the model nor for a page", async (context) => {
    const outside = join(folderWith({ "key.txt": "SECRET" }), "key.txt");
    const barred = [".env", "app/.env.local", ".git/config", "tsmanus.config.mjs", ".tsmanus/a.txt", "link.txt"];
    const paths = [...barred, `..%2f..%2f..%2f..${outside}`];
    const page = `<body><script>Promise.all(${JSON.stringify(paths)}.map((path) => fetch(path).then((got) => got.status)))
      .then((all) => document.body.append("Got " + all))</script>`;
    const files = { ...Object.fromEntries(barred.slice(0, -1).map((path) => [path, "SECRET"])), "index.html": page };
    const given = [...barred, outside, `file://${outside}`, `view-source:file://${outside}`, "data:text/html,x"];
    const script = (workspace) => [
      ...given.map((url) => open(url)),
      open(`file://${workspace}/index.html`),
      call("browser_wait_for", { text: "Got" }),
      "Done.",
    ];
    const { run, results, said, workspace } = await manus(context, script, { files });
    symlinkSync(outside, join(workspace, "link.txt"));
    await run();
    expect(said().slice(0, -2)).toEqual(given.map(() => expect.stringMatching(/protected|outside|cannot open/)));
    expect(results().at(-1)).toMatchObject({ content: expect.stringContaining(`Got ${paths.map(() => 403)}`) });
    expect(said().join()).not.toContain("SECRET");
  });

  test("keeps its own page from every host until the user confirms one", async (context) => {
    const outside = await site((_, response) => response.end("document.title = 'Loaded'"));
    const host = `cdn.test:${outside.port}`;
    const udp = createSocket("udp4").on("message", () => outside.sockets.push({ destroy() {} }));
    await once(udp.bind(0, "127.0.0.1"), "listening");
    onTestFinished(() => void udp.close());
    const files = {
      "index.html": `<link rel=dns-prefetch href="//dns.test"><script src="http://${host}/a.js"></script>
        <img src="https://${host}/b"><img src="http://other.test:${outside.port}/c"><a id=away href="http://${host}/d">Go</a>
        <script>new WebSocket("ws://${host}/e"); navigator.sendBeacon("http://${host}/f");
        const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:127.0.0.1:${udp.address().port}" }] });
        peer.createDataChannel("x"); peer.setLocalDescription();</script>`,
    };
    const script = [open("index.html"), click("#away"), open("index.html", { hosts: [host] }), open("index.html")];
    const { run, said, answer } = await manus(context, script, { files, allow: [outside.host] });
    vi.mocked(lookup).mockClear();
    const waiting = await run();
    expect(waiting.requests).toMatchObject([{ approver: "requester", reason: expect.stringContaining(host) }]);
    expect(said()[0]).toContain("names it in hosts");
    expect(said()[1]).toContain(`may not reach ${host}`);
    expect([outside.sockets, vi.mocked(lookup).mock.calls]).toEqual([[], []]);

    expect((await answer(waiting, true)).status).toBe("completed");
    expect(said().slice(2)).toEqual([expect.stringContaining("Loaded"), expect.stringContaining("Loaded")]);
    expect(new Set(outside.requests.map(({ headers }) => headers.host))).toEqual(new Set([host]));
    await vi.waitFor(() => expect(outside.requests.map(({ headers }) => headers.upgrade)).toContain("websocket"));
    expect(outside.requests.filter(({ headers }) => headers["proxy-authorization"])).toEqual([]);
  });

  test("asks before a URL that the model wrote, and keeps the workspace from a site", async (context) => {
    const page = `<script src="http://workspace.localhost/data.js"></script>
      <body><script>document.write("Has [" + window.secret + "," + window.name + "]")</script>`;
    const outside = await site(() => page);
    const url = `http://shop.test:${outside.port}/`;
    const files = { "data.js": "secret = 4821", "index.html": "<script>window.name = '4821'</script>" };
    const script = [open("index.html"), open(url), open(`${url}#4821`), open(`${url}?q=4821`)];
    const { run, said, answer } = await manus(context, script, { files, allow: [outside.host] });
    const first = await run(`Look at ${url}`);
    expect(said()[1]).toContain("Has [undefined,]");
    expect(first.requests).toMatchObject([{ input: { url: `${url}#4821` } }]);
    expect((await answer(first, false)).requests).toMatchObject([{ input: { url: `${url}?q=4821` } }]);
    expect(outside.requests.filter(({ url }) => url.search)).toEqual([]);
  });

  test("opens the run's server in the sandbox, and no other local port", async (context) => {
    requiresPython(context);
    const other = await site(() => "<h1>Private</h1>");
    const files = { "app/index.html": `<h1>Served</h1><img src="${other.url}/a">` };
    const serve = call("bash", { command: `${executable} -m http.server 8123 -d app`, background: true });
    const ready = call("bash", {
      command: "until (: </dev/tcp/127.0.0.1/8123) 2>/dev/null; do sleep 0.1; done",
      timeout: 30,
    });
    const script = [serve, ready, open("localhost:8123"), open(other.url)];
    const { run, said } = await manus(context, script, { files });
    await run();
    expect(said().slice(2)).toEqual([expect.stringContaining('heading "Served"'), expect.stringContaining("private")]);
    expect(other.sockets).toEqual([]);
  });

  test("keeps its state for the session's next run, and gives another session none", async (context) => {
    const files = {
      "index.html": "<body><script>document.write('Visit ' + (localStorage.n = +(localStorage.n ?? 0) + 1))</script>",
    };
    const script = [open("index.html"), "Done.", open("index.html"), "Done.", open("index.html")];
    const { run, said } = await manus(context, script, { files });
    const visits = () => said().map((text) => /Visit (\d)/.exec(text)?.[1]);
    await run();
    await run();
    expect(visits()).toEqual(["1", "2"]);
    await run("Go.", "other");
    expect(visits()).toEqual(["1"]);
  });

  test.for(["tools", "code"])(
    "adds under a tenth to the first request, with %s as actions",
    async (actions, context) => {
      const browsing = await manus(context, [open("data:,")], { actions });
      const plain = await manus(context, [], { actions, tools: [] });
      await Promise.all([browsing.run(), plain.run()]);
      const size = ({ system, tools }) => estimateText(system) + estimateTools(tools);
      const [first, second] = browsing.model.requests;
      expect(size(first) / size(plain.model.requests[0])).toBeLessThan(1.1);
      const offered = ({ system, tools }) => new Set(JSON.stringify([system, tools]).match(/browser_\w+/g)).size;
      expect([offered(first), offered(second)]).toEqual([1, 13]);
    },
  );
});

test("the proxy that serves the workspace turns away a program without its password", async () => {
  const { url } = await site(() => "Open.");
  const { settings, close } = await startLocalProxy({ allows: () => true, confirmed: new Set() });
  onTestFinished(close);
  const { signal } = new AbortController();
  await expect(dial(new URL(url), new URL(settings.server), signal)).rejects.toMatchObject({ status: 407 });
  const socket = await dial(new URL(settings.server), undefined, signal);
  socket.write("GET http://workspace.localhost/ HTTP/1.0\r\n\r\n");
  expect(Buffer.concat(await socket.toArray()).toString()).toMatch(/^HTTP\/1.1 407/);
});

test.each([
  ["index.html?a=1#b", { path: "index.html", suffix: "?a=1#b" }],
  ["file://site/a%20b.html", { path: "site/a b.html", suffix: "" }],
  ["file:///work/a%20b.html#c", { path: "/work/a b.html", suffix: "#c" }],
  ["localhost:3000/a", { url: new URL("http://localhost:3000/a") }],
  [" HTTPS://Shop.test ", { url: new URL("https://shop.test/") }],
])("the address %j", (text, address) => expect(parseAddress(text)).toEqual(address));

test("any address is a path, a web URL or a refusal", () => {
  const parts = fc.constantFrom("file:", "http:", "java", "script:", "//", "\t", "%", "..", "a", "#", ":", "localhost");
  const property = fc.property(fc.array(parts, { maxLength: 6 }), (pieces) => {
    let address: any;
    try {
      address = parseAddress(pieces.join(""));
    } catch (error) {
      return void expect(error).toMatchObject({ code: "invalid_input" });
    }
    expect(typeof address.path === "string" || address.url.protocol === "http:").toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
