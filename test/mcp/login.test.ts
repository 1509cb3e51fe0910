import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connectMcp } from "tsmanus/mcp";
import { expect, it } from "vitest";
import { signIn } from "../../src/cli/mcp/login/sign-in.js";
import { call, inTurn, lastMessage, needsPython, project } from "../cli/support.js";
import { scratchDir } from "../support/environment.js";
import { until } from "../support/until.js";
import { protectedShop } from "./oauth-server.js";
import { freePort, RAW } from "./support.js";

const PAGE = /http:\/\/\S+\/authorize\S+/;
const MCP = ["--mcp", "mcp.json"];
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true }).flatMap((each) =>
    each.isFile() ? join(each.parentPath, each.name) : [],
  );

/** A project whose model calls the tool that the goal names, and then answers with its result. */
async function withShop({ entry = {}, handler = undefined as any, ...settings }: any = {}) {
  const shop = await protectedShop(settings);
  const echo = (request) =>
    request.body.messages.find(({ role }) => role === "tool")?.content ?? call(lastMessage(request), {});
  const place = await project(handler ?? echo);
  const env = { HOME: scratchDir() };
  place.write("mcp.json", JSON.stringify({ mcpServers: { shop: { url: shop.url, ...entry } } }));
  const run = (...args) => place.run([...args, ...MCP], { env });
  async function login(browse: (page: string) => Promise<unknown> = fetch) {
    const { seen, done } = place.start(["login", "shop", ...MCP], { env, input: "" });
    await until(() => expect(seen.stderr).toMatch(/authorize\S+\n/));
    await browse(PAGE.exec(seen.stderr)![0]);
    return done;
  }
  return { shop, place, env, run, login, folder: join(env.HOME, ".tsmanus/logins") };
}

it("says how to sign in, keeps the tokens in one closed file and nowhere else, and signs out", async () => {
  const { shop, place, env, run, login, folder } = await withShop({ entry: { headers: { "X-Shop-Key": "k" } } });
  const before = await run("doctor");
  expect(before.stdout).toMatch(
    /FAIL +mcp +Cannot use the MCP server "shop": it needs a sign-in.* login shop --mcp \S+mcp.json` /,
  );

  const signedIn = await login(async (page) => {
    const callback = new URL(page).searchParams.get("redirect_uri");
    expect((await fetch(`${callback}?code=other&state=other`)).status).toBe(404);
    await fetch(page);
  });
  expect(signedIn).toMatchObject({ code: 0, stdout: "Signed in to shop, which has 2 tools.\n" });
  const used = await run("run", "shop_who");
  expect(used.stdout).toBe("who by [key]\n");
  expect([folder, ...filesIn(folder)].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  const elsewhere = [
    ...filesIn(place.dir).map((path) => readFileSync(path, "latin1")),
    JSON.stringify([signedIn, used]),
  ];
  expect(shop.issued.filter((token) => elsewhere.some((text) => text.includes(token)))).toEqual([]);
  expect(shop.strayKeys).toEqual([]);

  expect(await place.run(["logout", "shop"], { env })).toEqual({
    code: 0,
    stdout: "Signed out of shop.\n",
    stderr: "",
  });
  expect([filesIn(folder), shop.access.size, shop.refresh.size]).toEqual([[], 0, 0]);
  expect((await run("logout", "shop")).stdout).toBe("There is no sign-in to shop.\n");
});

it("renews once for processes that start together, keeps the sign-in through an outage, and tells when it is over", async () => {
  const { shop, run, login } = await withShop();
  await login();
  shop.access.clear();
  shop.renewsAfter = 3;
  const together = await Promise.all([1, 2, 3].map((n) => run("run", "shop_who", "--store", `${n}.db`)));
  expect([together.map(({ stdout }) => stdout), shop.renewals]).toEqual([Array(3).fill("who by [key]\n"), 1]);

  shop.access.clear();
  shop.isDown = true;
  expect((await run("run", "shop_who")).stderr).toMatch(/Going on without shop.*could not be renewed/);
  shop.isDown = false;
  expect((await run("run", "shop_who")).stdout).toBe("who by [key]\n");

  shop.access.clear();
  shop.refresh.clear();
  expect((await run("run", "shop_who")).stderr).toMatch(/needs a sign-in.* login shop/);
});

it("renews a token before its end, and one that ends in the middle of a run, with one call", async () => {
  const expire = () => {
    shop.access.clear();
    return call("shop_who", {});
  };
  const { shop, run, login } = await withShop({ handler: inTurn(expire, "Done.") });
  shop.lifeSeconds = 0.002;
  await login(async (page) => {
    await fetch(page);
    await until(() => expect(shop.renewals).toBeGreaterThan(0));
    shop.lifeSeconds = 3600;
  });
  expect([(await run("run", "Go")).code, shop.calls]).toEqual([0, ["who"]]);
});

it("asks for a wider scope at the next sign-in, and keeps the old one when that is refused", async () => {
  const { shop, run, login } = await withShop();
  await login();
  expect((await run("run", "shop_refund")).stderr).toMatch(/did not reach.*more rights.*\(refund\).* login shop/);
  shop.denies = true;
  expect(await login()).toMatchObject({ code: 1, stderr: expect.stringContaining("it was refused: Ask your admin") });
  expect((await run("run", "shop_who")).stdout).toBe("who by [key]\n");
  shop.denies = false;
  await login();
  await run("run", "shop_refund");
  expect(shop.calls).toEqual(["who", "refund"]);
});

it("uses a registered client, and gives its token to no other URL of that name", async () => {
  const callbackPort = await freePort();
  const client = {
    client_id: "ours",
    client_secret: "s3",
    redirect_uris: [`http://localhost:${callbackPort}/callback`],
  };
  const { shop, place, run, login } = await withShop({ client });
  expect(await run("login", "shop")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("only registered clients"),
  });
  place.write(".env", "SHOP_SECRET=s3");
  const oauth = { clientId: "ours", clientSecret: `\${SHOP_SECRET}`, callbackPort, enabled: true };
  place.write("mcp.json", JSON.stringify({ shop: { url: shop.url, oauth } }));
  expect((await login()).code).toBe(0);
  place.write("mcp.json", JSON.stringify({ shop: { url: `${shop.url}?other` } }));
  expect((await run("run", "shop_who")).stderr).toContain("needs a sign-in");
});

it("opens the browser without our keys, or takes the address pasted from another machine", async (context) => {
  needsPython(context);
  const { place, env } = await withShop();
  const browser = join(place.dir, "browser");
  writeFileSync(browser, '#!/bin/sh\n{ env; echo "$1"; } > "$0.draft"; mv "$0.draft" "$0.saw"', { mode: 0o700 });
  const terminal = place.terminal(["login", "shop", ...MCP], {
    env: { ...env, BROWSER: browser, ARK_API_KEY: "ark-1" },
  });
  await terminal.sees("Address:");
  const saw = await until(() => place.read("browser.saw"));
  expect(saw).not.toContain("ark-1");
  terminal.type("what?\r");
  await terminal.sees("That is not it");
  await terminal.sees("Address:");
  terminal.type(`${(await fetch(PAGE.exec(saw)![0], { redirect: "manual" })).headers.get("location")}\r`);
  await terminal.sees("Signed in to shop");
  expect((await terminal.done).code).toBe(0);
});

it("hides the sign-ins from an agent whose workspace holds the home folder", async (context) => {
  needsPython(context);
  const path = "home/.tsmanus/logins/a.json";
  const view = call("str_replace_editor", { command: "view", path });
  const search = call("search_files", { pattern: "tok-" });
  const { run, write, server, dir } = await project(
    inTurn(view, search, call("bash", { command: `cat ${path}` }), "Done."),
  );
  mkdirSync(join(dir, "all"));
  write(`all/${path}`, "tok-0123456789");
  await run(["run", "Go", "-w", "all"], { env: { HOME: join(dir, "all/home") } });
  expect(lastMessage(server.requests[1])).toContain("is protected");
  expect(JSON.stringify(server.requests.map(({ body }) => body))).not.toContain("tok-0123456789");
});

it("refuses what cannot be signed in to", async () => {
  const { shop, place, run } = await withShop();
  const keyed = { url: shop.url, headers: { Authorization: "Bearer k" } };
  place.write("mcp.json", JSON.stringify({ local: { command: process.execPath, args: [RAW] }, keyed }));
  expect(await Promise.all(["shop", "local", "keyed"].map((name) => run("login", name)))).toMatchObject([
    { code: 2, stderr: expect.stringContaining("They have: local, keyed") },
    { code: 2, stderr: expect.stringContaining("is a program") },
    { code: 2, stderr: expect.stringContaining("its own Authorization header") },
  ]);
  // Refused before any request.
  await expect(signIn({ url: "http://shop.invalid/mcp" } as any)).rejects.toThrow("must start with https://");
  await expect(connectMcp({ url: shop.url })).rejects.toThrow(/HTTP 401. It takes a sign-in by OAuth/);
});
