import { expect, test } from "vitest";
import { site } from "../support/site.js";
import { call, inTurn, lastMessage, project } from "./support.js";

const offered = (p) => p.server.requests[0].body.tools.map((tool) => tool.function.name);

test("the general agent searches, fetches, runs bash and finds what it wrote", async () => {
  const web = await site(({ url }) =>
    url.pathname === "/search" ? { results: [{ title: "Tides", url: `${web.url}/tides` }] } : "<p>High at <b>six</b>.",
  );
  const p = await project(
    inTurn(
      call("web_search", { query: "tides" }),
      (request) => call("web_fetch", { url: /http\S+/.exec(lastMessage(request))![0] }),
      (request) => call("bash", { command: `cat > tides.md <<'END'\n${lastMessage(request)}\nEND` }),
      call("search_files", { pattern: "High" }),
      lastMessage,
    ),
  );
  const env = { SEARXNG_URL: web.url, WEB_FETCH_ALLOW: `wiki.internal, ${web.host}` };
  // Where there is no sandbox, a person would be asked.
  expect((await p.json(["run", "go", "--yes"], { env })).text).toBe("tides.md:3: High at **six**.");
});

test("with no settings there is no web search, and a local page is refused", async () => {
  const web = await site(() => "inside");
  const p = await project(inTurn(call("web_fetch", { url: web.url }), lastMessage));
  expect((await p.json(["run", "go"])).text).toContain("private, local or reserved");
  expect([web.sockets, offered(p).includes("web_search")]).toEqual([[], false]);
});

test("Tavily's key switches search on, and WEB_FETCH=off takes fetching away", async () => {
  const web = await site(() => ({ results: [] }));
  const p = await project(inTurn(call("web_search", { query: "tides" }), lastMessage));
  const env = { TAVILY_API_KEY: "tvly-stand-in", TAVILY_API_URL: web.url, WEB_FETCH: "off" };
  expect((await p.json(["run", "go"], { env })).text).toBe("No results.");
  expect([web.requests[0].headers.authorization, offered(p).includes("web_fetch")]).toEqual([
    "Bearer tvly-stand-in",
    false,
  ]);
  expect(await p.run(["run", "go"], { env: { WEB_FETCH: "no" } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("on or off"),
  });
});

test("a config file gives the general agent a folder of tools and a class's methods", async () => {
  const p = await project(inTurn(call("ping", {}), call("count", {}), lastMessage));
  p.write(
    "tools/ping.ts",
    'export default { name: "ping", description: "", input: {}, effect: "read", execute: () => "pong" };',
  );
  p.write(
    "tsmanus.config.ts",
    `import { loadTools, tool, toolsOf } from "tsmanus/toolkit";
    export class Stock {
      #count = 7;
      @tool({ description: "", input: {}, effect: "read" })
      count(): number { return this.get(); }
      get(): number { return this.#count; }
    }
    const tools = [...(await loadTools(new URL("tools", import.meta.url))), ...toolsOf(new Stock())];
    export default { extensions: [{ name: "mine", tools }] };`,
  );
  expect((await p.json(["run", "go"])).text).toBe("7");
  expect(lastMessage(p.server.requests[1])).toBe("pong");
});
