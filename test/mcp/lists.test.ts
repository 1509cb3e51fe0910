import { once } from "node:events";
import { serve } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { defineTeam } from "tsmanus";
import { mcpPerTenant } from "tsmanus/mcp";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { call, setUp } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ASKING_2025, connect, isAlive, ledger, raw, rawOptions, reference, use } from "./support.js";

const names = (tools) => tools.map(({ name }) => name);

/** A server of 2026 in this process. `toolsOf` names the tools of a bearer token, each of which tells its token. */
async function modern(toolsOf) {
  const handler = createMcpHandler(({ requestInfo }: any) => {
    const token = requestInfo.headers.get("authorization")?.slice(7);
    const server = new McpServer({ name: "shop", version: "1" });
    for (const name of toolsOf(token))
      server.registerTool(name, {}, () => ({ content: [{ type: "text", text: `${token?.split("-")[0]} ${token}` }] }));
    return server;
  });
  const fetch = (request) =>
    toolsOf(request.headers.get("authorization")?.slice(7))
      ? handler.fetch(request)
      : new Response("", { status: 401 });
  const server: any = serve({ fetch, port: 0, hostname: "127.0.0.1" });
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, notify: handler.notify };
}

describe("a changed list", () => {
  const shop = (options = {}) =>
    connect({ command: process.execPath, args: [ASKING_2025], env: { LEDGER: ledger().path }, ...options });
  async function offeredAfterUpgrade(tools, options = {}) {
    const { runtime, model } = setUp([call("upgrade"), "Done."], tools, options);
    expect((await runtime.run("a", "Go.")).status).toBe("completed");
    return names(model.requests[1]!.tools);
  }

  it("reaches the very next step of a run, with the defaults on the new tool", async () => {
    const overrides = { upgrade: { approval: false } };
    const { tools } = await shop({ followChanges: true, defaults: { approval: true }, overrides });
    const { runtime, model } = setUp([call("upgrade"), call("fresh")], tools as any);
    expect((await runtime.run("a", "Go.")).requests).toMatchObject([{ kind: "approval", tool: "fresh" }]);
    expect(model.requests.map((request) => names(request.tools).includes("old"))).toEqual([true, false]);
  });

  it.each([{ overrides: { old: { approval: true } } }, { exclude: ["old"] }])(
    "takes no new name while a tool of %j is gone, since it may have been renamed",
    async (guard) => {
      expect(await offeredAfterUpgrade((await shop({ followChanges: true, ...guard })).tools)).not.toContain("fresh");
    },
  );

  it("adds nothing without the option, to a part of the list, or against the policy", async () => {
    expect(await offeredAfterUpgrade((await shop()).tools)).not.toContain("fresh");
    expect(await offeredAfterUpgrade((await shop({ followChanges: true })).tools.slice(1))).not.toContain("fresh");
    const { tools } = await shop({ followChanges: true });
    const offered = await offeredAfterUpgrade(tools, { policy: { allowTools: names(tools) } });
    expect(offered).toEqual(names(tools).filter((name) => name !== "old"));
  });

  it("reaches a team's worker", async () => {
    const { tools } = await shop({ followChanges: true });
    const model = scriptedModel([
      call("upgrade"),
      call("fresh"),
      "Done.",
      call("submit_review", { pass: true, feedback: "" }),
      "All done.",
    ]);
    const team = defineTeam({
      name: "team",
      model,
      tools,
      planner: { tasks: [{ id: "a", description: "Upgrade." }] },
      roles: { critic: false },
    } as any);
    const { status, error } = await setUp([], [], { agents: [team] }).runtime.run("team", "Go.");
    expect([status, error]).toEqual(["completed", undefined]);
    expect(model.requests[2]!.messages.at(-1)).toMatchObject({ content: "fresh" });
  });

  it("is heard of from a server of 2026", async () => {
    let listed = ["a"];
    const { url, notify } = await modern(() => listed);
    const { runtime, model } = setUp(() => "Hi.", (await connect({ url, followChanges: true })).tools as any);
    listed = ["b"];
    notify.toolsChanged();
    await until(async () => {
      await runtime.run("a", "Go.");
      expect(names(model.requests.at(-1)!.tools)).toEqual(["b"]);
    });
  });

  it("stays as it was while the server is gone", async () => {
    const { tools, close } = await shop({ followChanges: true });
    await close();
    expect(await use(tools, "old")).toMatchObject({
      status: "refused",
      output: expect.stringContaining("did not reach"),
    });
  });
});

describe("resources", () => {
  it("are listed by pages with their templates, and read", async () => {
    const place = { command: process.execPath, args: [reference("everything"), "stdio"] };
    const { tools } = await connect({ ...place, resources: true, prefix: "x_", defaults: { effect: "external" } });
    expect(tools.slice(-2)).toMatchObject([
      { name: "x_list_resources", effect: "read" },
      { name: "x_read_resource", effect: "read" },
    ]);
    const listed = (await use(tools, "x_list_resources")).output.split("\n").map(JSON.parse);
    const { uriTemplate } = listed.find((each) => each.uriTemplate?.includes("text"));
    expect((await use(tools, "x_read_resource", { uri: uriTemplate.replace(/\{.*\}/, "7") })).output).toContain(
      "Resource 7",
    );
    expect((await use(tools, "x_read_resource", { uri: listed.at(-1).uri })).output).toMatch(/^\[resource demo:.*\n#/);
    expect((await use(tools, "x_read_resource", { uri: "demo://none" })).status).toBe("refused");
    expect(names((await connect(place)).tools)).not.toContain("read_resource");
  });

  it("add no tool where the server has none", async () => {
    expect((await raw({ resources: true })).tools).toHaveLength(9);
  });

  it("come by pages from a server without templates", async () => {
    const { tools } = await raw({ resources: true, env: { MODE: "library" } });
    expect((await use(tools, "list_resources")).output).toBe(
      'There are more. For the next page, give the cursor "b".\n{"uri":"x://a","name":"a"}',
    );
    expect((await use(tools, "list_resources", { cursor: "b" })).output).toBe('{"uri":"x://b","name":"b"}');
    expect((await use(tools, "read_resource", { uri: "x://a" })).output).toBe('[resource x://a]\n{"名":1}');
    expect((await use(tools, "read_resource", { uri: "x://c" })).status).toBe("refused");
  });
});

describe("a server for each tenant", () => {
  function perTenant(optionsOf, limits?) {
    const made = mcpPerTenant(optionsOf, limits);
    onTestFinished(() => made.close());
    return made;
  }
  async function inTenant(tools, tenant, name) {
    const { runtime, model, results } = setUp([call(name), "Done."], tools);
    const result = await runtime.as({ tenant, user: "u" }).run("a", "Go.");
    return {
      result,
      offered: model.requests[0] && names(model.requests[0].tools),
      output: model.requests[1] && results()[0],
    };
  }

  it("gives each its own list and key, masks that key, and serves no other", async () => {
    const { url } = await modern(
      (token) => ({ "acme-0123456789": ["who", "refund"], "tea-0123456789ab": ["who"] })[token],
    );
    const keys = { acme: "acme-0123456789", tea: "tea-0123456789ab", bad: "bad-0123456789ab" };
    const { toolsFor } = perTenant(
      (tenant) => keys[tenant] && { url, headers: { Authorization: `Bearer ${keys[tenant]}` } },
    );
    expect(
      await Promise.all(["acme", "tea", "other"].map((tenant) => inTenant(toolsFor, tenant, "who"))),
    ).toMatchObject([
      { offered: ["who", "refund"], output: "acme [key]" },
      { offered: ["who"], output: "tea [key]" },
      { offered: [] },
    ]);
    expect((await inTenant(await toolsFor({ tenant: "acme" }), "tea", "refund")).output).toContain("another tenant");
    expect((await inTenant(toolsFor, "bad", "who")).result).toMatchObject({
      status: "failed",
      reason: "settings_error",
    });
  });

  it("follows a key that is changed or taken away, in tools that a run already holds", async () => {
    const { url } = await modern(() => ["who"]);
    let key: string | undefined = "old-0123456789ab";
    const { toolsFor } = perTenant(() => (key ? { url, headers: { Authorization: `Bearer ${key}` } } : undefined));
    const held = await toolsFor({ tenant: "acme" });
    expect(await toolsFor({ tenant: "acme" })).toBe(held);
    key = "new-0123456789ab";
    expect((await inTenant(held, "acme", "who")).output).toBe("new [key]");
    key = undefined;
    expect((await inTenant(held, "acme", "who")).output).toContain("no longer has");
  });

  it("renews a refused token once, and asks the latest function for it", async () => {
    let valid = "one-0123456789ab";
    const { url } = await modern((token) => token === valid && ["who"]);
    let stored = valid;
    const refusals: string[] = [];
    const { toolsFor } = perTenant(() => {
      let held = stored;
      function token(refused) {
        if (refused) [held, stored] = [valid, valid];
        if (refused) refusals.push(refused);
        return held;
      }
      return { url, token };
    });
    expect((await inTenant(toolsFor, "acme", "who")).output).toBe("one [key]");
    valid = "two-0123456789ab";
    expect((await inTenant(toolsFor, "acme", "who")).output).toBe("two [key]");
    [valid, stored] = ["six-0123456789ab", "six-0123456789ab"];
    expect([(await inTenant(toolsFor, "acme", "who")).output, refusals]).toEqual(["six [key]", ["one-0123456789ab"]]);
  });

  it("shares no process even where the options are equal, and ends the idle ones", async () => {
    const { book, options } = rawOptions();
    const { toolsFor, close } = perTenant(() => options, { maxOpen: 2 });
    const [first] = await Promise.all([toolsFor({ tenant: "a" }), toolsFor({ tenant: "a" })]);
    for (const tenant of ["b", "c"]) await toolsFor({ tenant });
    await until(() => expect(book.pids().map(isAlive)).toEqual([false, true, true]));
    expect((await inTenant(first, "a", "echo")).output).toBe("{}");
    await close();
    expect(book.pids().map(isAlive)).toEqual([false, false, false, false]);

    await perTenant(() => options, { idleMs: 1 }).toolsFor({ tenant: "a" });
    await until(() => expect(isAlive(book.pids()[4])).toBe(false));
  });
});
