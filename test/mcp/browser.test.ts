import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { connectBrowser } from "tsmanus/mcp";
import { expect, it, onTestFinished, vi } from "vitest";
import { dial } from "../../src/models/http/dial.js";
import { allowList } from "../../src/toolkit/web/allow-list.js";
import { startGuardProxy } from "../../src/toolkit/web/guard-proxy.js";
import { call, inTurn, lastMessage, project } from "../cli/support.js";
import { requires, scratchDir } from "../support/environment.js";
import { call as scripted, setUp } from "../support/runtime.js";
import { site as anySite } from "../support/site.js";
import { until } from "../support/until.js";
import { isAlive, use } from "./support.js";

const CHROMIUM = "/usr/bin/chromium";
/** The browser is to reach the test's site and nothing else. */
const LOOPBACK_ONLY = {
  browser: { launchOptions: { args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] } },
};

async function site() {
  const agents: string[] = [];
  const server = createServer((request, response) => {
    const name = new URL(request.url!, "http://site").searchParams.get("name");
    agents.push(request.headers["user-agent"]!);
    response.writeHead(200, {
      "content-type": "text/html; charset=utf-8",
      ...(name && { "set-cookie": `user=${encodeURIComponent(name)}` }),
    });
    const user = name ?? request.headers.cookie ?? "stranger";
    response.end(
      `<title>Shop</title><h1>Hello ${user}</h1><form><input name=name aria-label=Name><button>Enter</button></form>`,
    );
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, agents };
}

function options() {
  const file = `${scratchDir()}/playwright.json`;
  writeFileSync(file, JSON.stringify(LOOPBACK_ONLY));
  return { executable: CHROMIUM, args: ["--config", file], allow: ["127.0.0.1"] };
}

/** The processes that were started with this temporary folder. */
function processesIn(folder) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(folder) && isAlive(Number(pid));
    } catch {
      return false;
    }
  });
}

const refOf = (page, element) => new RegExp(`${element}.*?\\[ref=(\\w+)\\]`).exec(page)![1];

it("browses, takes pictures, keeps sessions apart and leaves nothing behind", { timeout: 240_000 }, async (context) => {
  requires(context, existsSync(CHROMIUM), "Chromium");
  const { url, agents } = await site();
  const settings = options();
  const temporary = scratchDir();
  vi.stubEnv("TMPDIR", temporary);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { tools, close } = await connectBrowser(settings);
  onTestFinished(close);
  expect(tools.map(({ name }) => name).join()).not.toMatch(/run_code|evaluate|upload/);
  const inSession = (sessionId, name, input = {}) => use(tools, `browser_${name}`, input, { sessionId });

  const page = (await inSession("ann", "navigate", { url })).output;
  expect(page).toContain('heading "Hello stranger"');
  expect(agents[0]).toContain("HeadlessChrome");
  await inSession("ann", "type", { target: refOf(page, 'textbox "Name"'), text: "Ann" });
  expect((await inSession("ann", "click", { target: refOf(page, 'button "Enter"') })).output).toContain("Hello Ann");
  expect((await inSession("ann", "click", { target: "e999" })).status).toBe("refused");
  expect((await inSession("ann", "take_screenshot")).images).toMatchObject([{ mediaType: "image/png" }]);
  expect((await inSession("ann", "navigate", { url })).output).toContain("Hello user=Ann");
  expect((await inSession("bob", "navigate", { url })).output).toContain("Hello stranger");
  expect((await inSession("bob", "navigate", { url: `file://${settings.args[1]}` })).status).toBe("refused");

  expect(processesIn(temporary)).not.toEqual([]);
  await close();
  await until(() => expect(processesIn(temporary)).toEqual([]));
  expect(readdirSync(temporary).filter((name) => name.startsWith("tsmanus"))).toEqual([]);
});

it("keeps a run's page while the run waits for an approval", { timeout: 240_000 }, async (context) => {
  requires(context, existsSync(CHROMIUM), "Chromium");
  const { url } = await site();
  const { tools, close } = await connectBrowser(options());
  onTestFinished(close);
  const script = [scripted("browser_navigate", { url }), scripted("browser_click", { target: "button" }), "Done."];
  const policy = { check: ({ effect }) => (effect === "external" ? "ask" : undefined) };
  const { runtime, results } = setUp(script, [...tools], { policy });
  const { runId, requests } = await runtime.run("a", "Go.");
  await (await runtime.respond(runId, requests[0].id, { approve: true })).result();
  expect(results().at(-1)).toContain(`${url}?name=`);
});

it("is switched on with one flag, and dies with the command", { timeout: 240_000 }, async (context) => {
  requires(context, existsSync(CHROMIUM), "Chromium");
  const { url } = await site();
  const temporary = scratchDir();
  const env = { TMPDIR: temporary };
  const plain = await project(inTurn("Hi."));
  expect((await plain.run(["run", "--browser", "Hi"], { env })).code).toBe(0);
  expect(plain.server.requests[0]!.body.tools.map((tool) => tool.function.name)).toContain("browser_navigate");

  const { start, server, write } = await project(inTurn(call("browser_navigate", { url }), () => {}));
  write("tsmanus.config.mjs", `export default { browser: ${JSON.stringify(options())} }`);
  const { child } = start(["run", "Look"], { env });
  await vi.waitFor(() => expect(server.requests).toHaveLength(2), { timeout: 180_000 });
  expect(lastMessage(server.requests[1])).toContain("Hello stranger");
  expect(processesIn(temporary)).not.toEqual([]);
  child.kill("SIGKILL");
  await until(() => expect(processesIn(temporary)).toEqual([]));
});

it("reaches no private address but the allowed one, in any way", { timeout: 240_000 }, async (context) => {
  requires(context, existsSync(CHROMIUM), "Chromium");
  const inner = await anySite(() => "<h1>Secret</h1>");
  const outer = await anySite(({ url }, response) =>
    url.pathname === "/away"
      ? response.writeHead(302, { location: inner.url }).end()
      : `<h1>Open</h1><img src="${inner.url}/a"><img src="https://${inner.host}/b"><iframe src="${inner.url}"></iframe>`,
  );
  const { tools, close } = await connectBrowser({ ...options(), allow: [outer.host] });
  onTestFinished(close);
  const open = (url) => use(tools, "browser_navigate", { url }, { sessionId: "s" });
  expect((await open(outer.url)).output).toContain('heading "Open"');
  expect((await open(`${outer.url}/away`)).output).toContain("private, local or reserved");
  expect(await open(inner.url)).toMatchObject({ status: "refused", output: expect.stringContaining("private") });
  expect(inner.sockets).toEqual([]);
});

it("has a proxy that tunnels to an allowed address", async () => {
  const { url, host } = await anySite(() => "Through.");
  const guard = await startGuardProxy(allowList([host]));
  onTestFinished(guard.close);
  const socket = await dial(new URL(url), new URL(guard.url), new AbortController().signal);
  socket.write("GET / HTTP/1.0\r\n\r\n");
  expect(Buffer.concat(await socket.toArray()).toString()).toContain("Through.");
});

it("says what is wrong with its options", async () => {
  await expect(connectBrowser({ executable: "/no/such/chrome" })).rejects.toThrow(/no program: \/no\/such\/chrome/);
  await expect(connectBrowser({ headles: false } as any)).rejects.toThrow(/"headles" is not a setting/);
  await expect(connectBrowser({ executable: process.execPath, args: ["--nope"] })).rejects.toThrow(/unknown option/);
});
