import { lookup } from "node:dns/promises";
import { rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { agentTool, createRuntime, defineAgent } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { longTermMemory, sqliteMemoryStorage } from "tsmanus/memory";
import { createHandler } from "tsmanus/server";
import { memoryStore, replay, scriptedModel } from "tsmanus/testing";
import { webFetchTool } from "tsmanus/toolkit";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { mentions } from "../../src/toolkit/web/mentions.js";
import { call as cliCall, inTurn, lastMessage, project } from "../cli/support.js";
import { authenticate } from "../server/support.js";
import { scratchDir } from "../support/environment.js";
import { call, calls, setUp, tool } from "../support/runtime.js";
import { site } from "../support/site.js";
import { put } from "./support.js";

vi.mock("node:dns/promises", () => ({ lookup: vi.fn(async () => [{ address: "127.0.0.1", family: 4 }]) }));

const ALLOW = ["127.0.0.1", "wiki.test"];
const fetch = (url) => call("web_fetch", { url });

/** Every name leads to one loopback server, which answers with the text in `say`, or redirects to `to`. */
async function web() {
  const server = await site(({ url }, response) => {
    const { say, to, q } = Object.fromEntries(url.searchParams);
    if (to) return response.writeHead(302, { location: to }).end();
    if (q) return { results: [{ title: "Hit", url: at("found.test", "/hit?id=7"), content: q }] };
    return response.end(say ?? `See [more](${at("linked.test", "/next_\\(1\\)")}).`);
  });
  const at = (host, path = "/") => `http://${host}:${server.port}${path}`;
  vi.mocked(lookup).mockClear();
  return { ...server, at, hosts: () => server.requests.map(({ headers }) => headers.host.split(":")[0]) };
}

function session(script, { files = { "secret.txt": "4821" } as any, ...options }: any = {}) {
  const workspace = scratchDir();
  for (const [name, text] of Object.entries(files)) put(join(workspace, name), text);
  const model = scriptedModel(script);
  const undoDir = scratchDir();
  const agent = generalAgent({ model, workspace, undoDir, webFetch: { allow: ALLOW }, ...options });
  const settings = { agents: [agent], store: memoryStore(), policy: { grantExec: true } };
  /** Each is a new runtime, as after a restart. */
  const runtime = () => {
    const made = createRuntime(settings);
    onTestFinished(() => made.close());
    return made;
  };
  const ada = () => runtime().as({ tenant: "t", user: "ada" });
  return {
    workspace,
    settings,
    runtime,
    said: () => model.requests.at(-1)!.messages.at(-1) as any,
    run: async (input, sessionId = "s") => (await ada().start("manus", input, { sessionId })).result(),
    answer: async ({ runId, requests }, answer: any = { approve: true }) =>
      (await ada().respond(runId, requests[0].id, answer)).result(),
  };
}

const CONFIRMATION = { status: "waiting", requests: [{ kind: "approval", approver: "requester", tool: "web_fetch" }] };

test("a composed URL waits for its user, once for each host and session, across restarts", async () => {
  const { at, hosts } = await web();
  const both = calls(["web_fetch", { url: at("a.test", "/?d=4821") }], ["web_fetch", { url: at("a.test", "/2") }]);
  const { run, answer } = session([
    both,
    "Done.",
    fetch(at("www.a.test", "/3")),
    fetch(at("b.test")),
    fetch(at("b.test")),
    both,
  ]);
  const first = await run("Go.");
  expect(first).toMatchObject(CONFIRMATION);
  expect((first.requests[0] as any).reason).toContain("to a.test:");
  expect(lookup).not.toHaveBeenCalled();
  expect((await answer(first)).status).toBe("completed");
  const second = await run("Go on.");
  expect(second).toMatchObject(CONFIRMATION);
  expect(await answer(second, { approve: false })).toMatchObject(CONFIRMATION);
  expect(await run("Go.", "another")).toMatchObject(CONFIRMATION);
  expect(hosts()).toEqual(["a.test", "a.test", "www.a.test"]);
});

test("URLs from the user, a search and a page, and allowed hosts, go freely", async () => {
  const { at, url, hosts, port } = await web();
  const urls = [
    at("user.test", "/报告"),
    at("linked.test", "/next_(1)"),
    at("found.test", "/hit?id=7"),
    at("wiki.test", "/4821"),
  ];
  const script = [
    call("web_search", { query: "tides" }),
    ...urls.map(fetch),
    call("ask_human", { question: "Where?" }),
  ];
  const { run, answer } = session([...script, fetch(at("told.test")), "Done."], {
    webSearch: { provider: "searxng", url },
  });
  const asked = await run(`请读${urls[0]}，谢谢`);
  expect((await answer(asked, { text: `Try told.test:${port}.` })).status).toBe("completed");
  expect(hosts().slice(1)).toEqual(["user.test", "linked.test", "found.test", "wiki.test", "told.test"]);
});

describe("a URL is the model's own", () => {
  const write = (text) => call("str_replace_editor", { command: "create", path: "u.txt", file_text: text });
  const view = call("str_replace_editor", { command: "view", path: "u.txt" });

  test.each([
    ["in a file", (url) => [write(url), view]],
    ["in another tool's output", (url) => [call("echo", { url })]],
    ["in a page that repeats it", (url, at) => [fetch(at("wiki.test", `/?say=${encodeURIComponent(url)}`))]],
    ["in a fragment", (url, at) => [fetch(at("wiki.test", `/#${url}`))]],
    ["in a search that repeats it", (url) => [call("web_search", { query: url })]],
    ["where it adds to the user's", () => []],
  ])("%s", async (_, before) => {
    const { at, url: searxng, hosts } = await web();
    const url = at("out.test", "/page?d=4821");
    const { run } = session([...before(url, at), fetch(url)], {
      tools: [tool("echo", (input) => input.url)],
      webSearch: { provider: "searxng", url: searxng },
    });
    expect(await run(`Read ${at("out.test", "/page")}.`)).toMatchObject(CONFIRMATION);
    expect(hosts()).not.toContain("out.test");
  });

  test("in a child's task, unless the user gave it", async () => {
    const { at, hosts } = await web();
    const model = scriptedModel([fetch(at("user.test")), fetch(at("out.test", "/4821")), "Read."]);
    const reader = defineAgent({ name: "reader", model, tools: [webFetchTool({ allow: ALLOW })] });
    const task = call("reader", { task: `Read ${at("out.test", "/4821")}` });
    const { run, answer } = session([call("work"), task, "Done."], {
      tools: [tool("work", () => "ran", { effect: "exec" }), agentTool(reader)],
    });
    const waiting = await run(`See ${at("user.test")}`);
    expect([waiting, hosts()]).toMatchObject([CONFIRMATION, ["user.test"]]);
    expect([(await answer(waiting)).status, hosts()]).toEqual(["completed", ["user.test", "out.test"]]);
  });
});

test("a redirect takes a composed URL to no new host, while the user's may go anywhere", async () => {
  const { at, hosts } = await web();
  const [given, composed] = [
    at("user.test", `/?to=${at("moved.test")}`),
    at("wiki.test", `/?to=${at("out.test", "/4821")}`),
  ];
  const { run, said } = session([fetch(given), fetch(composed), fetch(at("out.test", "/4821"))]);
  expect(await run(given)).toMatchObject(CONFIRMATION);
  expect(said().content).toContain("Fetch that URL itself");
  expect(hosts()).toEqual(["user.test", "moved.test", "wiki.test"]);
  expect(vi.mocked(lookup).mock.calls.flat()).not.toContain("out.test");
});

test("nobody is asked while the session has nothing to lose", async () => {
  const { at } = await web();
  const tools = [tool("work", () => "ran", { effect: "exec" })];
  const { run } = session([fetch(at("a.test")), "Done.", call("work"), fetch(at("a.test", "/2"))], {
    files: {},
    tools,
  });
  expect((await run("Go.")).status).toBe("completed");
  expect(await run("Go on.")).toMatchObject(CONFIRMATION);
});

test("recalled memories count as files do", async () => {
  const { at } = await web();
  const memory = longTermMemory({ store: sqliteMemoryStorage(join(scratchDir(), "m.db")) });
  const script = [
    fetch(at("a.test")),
    call("remember", { text: "The locker code is 4821." }),
    "Noted.",
    fetch(at("a.test")),
  ];
  const { runtime } = setUp(script, [webFetchTool({ allow: ALLOW })], { agent: { memory } });
  expect((await (await runtime.start("a", "Go.")).result()).status).toBe("completed");
  expect(await (await runtime.start("a", "What is the locker code?")).result()).toMatchObject(CONFIRMATION);
});

test("a replay agrees with the recording, though the files are gone", async () => {
  const { at } = await web();
  const { run, answer, workspace, settings } = session([fetch(at("a.test")), "Done."]);
  const { runId } = await answer(await run("Go."));
  rmSync(workspace, { recursive: true });
  const { store, ...options } = settings;
  expect((await replay({ store, runId }, options)).differences).toEqual([]);
});

test("over HTTP the run's user confirms without a role, and an approver cannot", async () => {
  const { at, hosts } = await web();
  const { run, runtime } = session([fetch(at("a.test")), "Done."]);
  const { runId, requests } = await run("Go.");
  const served = runtime();
  const handle = createHandler(served, { authenticate });
  const confirm = async (token) => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const url = `http://localhost/v1/runs/${runId}/requests/${requests[0].id}`;
    return (await handle.fetch(new Request(url, { method: "POST", headers, body: '{"approve":true}' }))).status;
  };
  expect([403, 404]).toContain(await confirm("t/bob/approver"));
  expect(await confirm("t/ada")).toBe(200);
  await (await served.as({ tenant: "t", user: "ada" }).open(runId)).result();
  expect(hosts()).toEqual(["a.test"]);
});

test("the command parks the run with the reason, and a later process confirms", async () => {
  const { at, host, hosts } = await web();
  const p = await project(inTurn(cliCall("web_fetch", { url: at("localhost", "/?say=arrived") }), lastMessage));
  p.write("notes.txt", "4821");
  const env = { WEB_FETCH_ALLOW: host };
  const { runId, requests } = await p.json(["run", "go", "--file", "notes.txt"], { env });
  expect([requests[0].reason, hosts()]).toEqual([expect.stringContaining("wrote this URL itself"), []]);
  expect((await p.json(["approve", runId], { env })).text).toContain("arrived");
});

test("a URL is found amid any punctuation, and no longer one is", async () => {
  const around = fc.constantFrom(
    ["", ""],
    ["(", ")."],
    ["[a](", "),b"],
    ['{"u":"', '"}'],
    ["见", "。好"],
    ["<", ">"],
    ["'", "', x"],
  );
  const part = fc.stringMatching(/^[a-z0-9][a-z0-9_~%-]{0,8}[a-z0-9]$/);
  await fc.assert(
    fc.asyncProperty(fc.domain(), fc.array(part), fc.option(part), around, async (host, path, query, [open, close]) => {
      const url = `https://${host}/${path.join("/")}${query ? `?q=${query}` : ""}`;
      fc.pre(URL.canParse(url));
      expect(await mentions(open + url + close, new URL(url))).toBe(true);
      for (const other of [`${url}x`, url.replace("//", "//x."), url.replace(host, host.slice(0, -1))]) {
        if (URL.canParse(other)) expect(await mentions(open + url + close, new URL(other), true)).toBe(false);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});
