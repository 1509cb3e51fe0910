import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { agentTool, defineAgent } from "tsmanus";
import { longTermMemory, sqliteMemoryStorage } from "tsmanus/memory";
import { migrateStore } from "tsmanus/migrate";
import { scriptedModel } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { defaultWorkspace } from "../../src/stores/session-folders.js";
import { authenticate, served } from "../server/support.js";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { call, collect, deferred, never, setUp, tool } from "../support/runtime.js";

const ann = { tenant: "acme", user: "ann" };
const admin = { tenant: "acme", user: "root", roles: ["admin"] };
const boss = { tenant: "acme", user: "boss", roles: ["approver"] };

/** A store with only the members that the port requires. `before` is called ahead of each of them. */
function plain(store, before = async (_name, _argument) => {}): any {
  const names = "append read heads lastCheckpoint getRun listRuns renew getClaim erase close".split(" ");
  const member =
    (name) =>
    async (...values) => {
      await before(name, values[0]);
      return store[name](...values);
    };
  return Object.fromEntries(names.map((name) => [name, member(name)]));
}

/** Ann's session "s", with a memory. The agent answers with the number of the user's messages that it sees. */
async function scene(context, kind) {
  const url = freshStoreUrl(context, kind);
  const storage = sqliteMemoryStorage(join(scratchDir(), "memories.db"));
  const memory = longTermMemory({ store: storage });
  const eraseFiles = vi.fn(async () => {});
  const hooks = { before: async (_name, _argument) => {} };
  const script = ({ messages }) => `${messages.filter((each) => each.role === "user" && !each.fromRuntime).length}`;
  const store = plain(await storeAt(url), (name, argument) => hooks.before(name, argument));
  const { runtime, another } = setUp(script, [], { store, agent: { memory, eraseFiles } });
  await runtime.as(ann).run("a", "first", { sessionId: "s", memories: [{ text: "Likes tea" }] });
  const other = another({ store: await storeAt(url) });
  const memories = async () => (await collect(memory.list({ tenant: "acme" }))).length;
  return { url, runtime, other, another, eraseFiles, hooks, memories, storage };
}

const isMark = (name, append) => name === "append" && append.entries[0].type === "session.erasing";

/** Without the ledger's rows, which outlive every session. */
async function exported(view, scope) {
  return (await collect(view.export(scope))).map((line) => JSON.parse(line)).filter(({ kind }) => kind !== "spending");
}

describe.for(KINDS)("on %s", (kind) => {
  it("a prune that loses its race removes nothing", async (context) => {
    const { runtime, other, eraseFiles, hooks } = await scene(context, kind);
    hooks.before = async (name, append) => {
      if (isMark(name, append)) await other.as(ann).run("a", "back", { sessionId: "s" });
    };
    expect((await runtime.prune({ olderThanMs: 0 })).sessions).toBe(0);
    expect(eraseFiles).not.toHaveBeenCalled();
    expect((await other.as(ann).run("a", "more", { sessionId: "s" })).text).toBe("3");
  });

  it.for([{ sessionId: "s" }, { user: "ann" }])(
    "an erasure of %j that loses its race removes nothing",
    async (scope, context) => {
      const { url, runtime, another, eraseFiles, hooks, memories } = await scene(context, kind);
      const gate = deferred<string>();
      const slow = defineAgent({ name: "a", model: scriptedModel(() => gate.promise) });
      const other = another({ agents: [slow], store: await storeAt(url) });
      hooks.before = async (name, append) => {
        if (isMark(name, append)) await other.as(ann).start("a", "back", { sessionId: "s" });
      };
      await expect(runtime.as(ann).erase(scope)).rejects.toMatchObject({ code: "session_busy" });
      gate.resolve("done");
      expect([eraseFiles.mock.calls, await memories(), (await other.as(ann).runs()).length]).toEqual([[], 1, 2]);
    },
  );

  it("a run that loses the race waits for the erasure, and begins a new session", async (context) => {
    const { runtime, other, eraseFiles } = await scene(context, kind);
    let late;
    eraseFiles.mockImplementationOnce(async () => {
      late = other.as(ann).run("a", "back", { sessionId: "s" });
      await other.recover();
    });
    expect((await runtime.prune({ olderThanMs: 0 })).sessions).toBe(1);
    expect([(await late).text, eraseFiles.mock.calls.length]).toEqual(["1", 1]);
  });

  it("a run whose session is erased between its read and its write begins a new one", async (context) => {
    const { runtime, other, hooks } = await scene(context, kind);
    hooks.before = async (name, append) => {
      if (name === "append" && append.entries[0].type === "run.started" && append.entries[0].seq > 1)
        await other.as(ann).erase({ sessionId: "s" });
    };
    expect((await runtime.as(ann).run("a", "back", { sessionId: "s" })).text).toBe("1");
  });

  it("an erasure that fails keeps the journal, and is finished by another runtime", async (context) => {
    const { runtime, other, eraseFiles } = await scene(context, kind);
    eraseFiles.mockRejectedValue(new Error("The volume is gone."));
    await expect(runtime.as(ann).erase({ sessionId: "s" })).rejects.toThrow("The volume is gone.");
    expect(await other.as(ann).runs()).toHaveLength(1);
    eraseFiles.mockResolvedValue();
    expect(await other.recover()).toEqual({ resumed: [], skipped: [] });
    expect(await other.as(ann).runs()).toEqual([]);
  });

  it("a tenant's erasure that is killed is finished by recover", async (context) => {
    const { url, other, eraseFiles } = await scene(context, kind);
    for (const sessionId of ["t", "u"]) await other.as(ann).run("a", "hi", { sessionId });
    const dist = (name) => pathToFileURL(join(projectRoot, "dist", `${name}.js`));
    const program = `
      import { createRuntime, defineAgent } from "${dist("index")}";
      import { longTermMemory, sqliteMemoryStorage } from "${dist("memory")}";
      import { scriptedModel } from "${dist("testing")}";
      import { ${kind}Store as open } from "${dist(kind)}";
      const memory = longTermMemory({ store: sqliteMemoryStorage(":memory:") });
      const agent = defineAgent({ name: "a", model: scriptedModel([]), memory, eraseFiles: () => process.kill(process.pid, "SIGKILL") });
      await createRuntime({ agents: [agent], store: open(process.argv[1]) }).erase({ tenant: "acme" });`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", program, url], { stdio: "inherit" });
    expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
    expect(await other.as(ann).runs()).toHaveLength(3);
    await other.recover();
    expect([await collect(other.export({ tenant: "acme" })), eraseFiles.mock.calls.length]).toEqual([[], 3]);
  });

  it("a tenant's erasure reaches all sessions, though the last one of a page is erased meanwhile", async (context) => {
    const url = freshStoreUrl(context, kind);
    let isFirst = true;
    const store = plain(await storeAt(url), async (name, query) => {
      if (name !== "listRuns" || !query.before || !isFirst) return;
      isFirst = false;
      await other.as(ann).erase({ sessionId: (await other.as(ann).get(query.before)).sessionId });
    });
    const { runtime, another } = setUp(() => "ok", [], { store });
    const other = another({ store: await storeAt(url) });
    await Promise.all(Array.from({ length: 510 }, () => other.as(ann).run("a", "hi")));
    expect((await runtime.erase({ tenant: "acme" })).sessions).toBe(509);
    expect(await store.listRuns({ limit: 9 })).toEqual([]);
  });

  it("a cursor outlives its run, and means nothing in another tenant", async (context) => {
    const url = freshStoreUrl(context, kind);
    const { runtime } = setUp(() => "ok", [], { store: plain(await storeAt(url)) });
    const [user, stranger] = [runtime.as(ann), runtime.as({ tenant: "other", user: "ann" })];
    await stranger.run("a", "old");
    const ids: Record<string, string> = {};
    for (const [index, sessionId] of [..."abcbdbe"].entries()) {
      const who = sessionId === "c" ? runtime.as({ ...ann, user: "bo" }) : user;
      ids[index] = (await who.run("a", `job ${index}`, { sessionId })).runId;
    }
    const older = async (index, rest = {}, who = user) =>
      (await who.runs({ before: ids[index], ...rest })).map(({ title }) => title.at(-1)).join("");
    await user.erase({ sessionId: "b" });
    expect([await older(5), await older(5, { limit: 1 }), await older(3), await older(1)]).toEqual([
      "40",
      "4",
      "0",
      "0",
    ]);
    expect([await older(5, { search: "job" }), await older(5, {}, runtime.as(admin))]).toEqual(["40", "420"]);
    expect([await older(6, {}, stranger), await older(5, {}, stranger)]).toEqual(["", ""]);
    await user.erase({ sessionId: "d" });
    expect(await older(5)).toBe("0");
    await user.erase({ sessionId: "a" });
    expect(await older(5)).toBe("");
  });

  it("who approved or settled a call outlives the session, until an admin erases its user", async (context) => {
    const url = freshStoreUrl(context, kind);
    const pay = tool("pay", () => Promise.reject(new Error("secret reset")), { effect: "external", approval: true });
    const firstCall = (name, input) => (request) => (request.messages.length > 1 ? "secret end" : call(name, input));
    const payer = defineAgent({
      name: "payer",
      model: scriptedModel(firstCall("pay", { note: "secret" })),
      tools: [pay],
    });
    const { runtime, another } = setUp(
      firstCall("payer", { task: "secret" }),
      [agentTool(payer, { description: "Pays." })],
      {
        store: await storeAt(url),
      },
    );
    for (const user of ["ann", "bo"]) {
      let result = await runtime.as({ ...ann, user }).run("a", "secret", { sessionId: user });
      for (const answer of [
        { approve: true, reason: "secret" },
        { happened: true, result: "secret" },
      ])
        result = await (await runtime.as(boss).respond(result.runId, result.requests[0].id, answer)).result();
    }
    await runtime.as(ann).erase({ sessionId: "ann" });
    await runtime.as({ ...ann, user: "bo" }).erase({ user: "bo" });
    await runtime.prune({ olderThanMs: 0 });
    expect([await runtime.as(admin).runs(), await exported(runtime.as(ann), { user: "ann" })]).toEqual([[], []]);
    expect(await collect(runtime.export({ tenant: "other" }))).toEqual([]);
    await runtime.close();

    const target = freshStoreUrl(context, kind);
    await migrateStore({ from: url, to: target });
    const store = await storeAt(target);
    const moved = another({ store }).as(admin);
    const rows = () => exported(moved, { tenant: "acme" });
    const kept = (user) =>
      [{ approve: true }, { happened: true }].map((answer) => ({
        ...{ kind: "decision", requester: user, sessionId: user, tool: "pay", answer, by: "boss" },
        at: expect.any(Number),
      }));
    expect(await rows()).toMatchObject([...kept("bo"), ...kept("ann")]);
    expect(JSON.stringify(await rows())).not.toContain("secret");
    await moved.erase({ user: "bo" });
    expect(await rows()).toMatchObject(kept("ann"));
    await moved.erase({ tenant: "acme" });
    expect(await collect(store.contents!.sessions())).toEqual([]);
  });
});

describe("a session stays intact", () => {
  it.for([
    ["lacks its agent", "b", /agent "a", which this runtime lacks/],
    ["has its agent without the memory", "a", /agent "a", which has no memory/],
  ] as const)("where the runtime %s", async ([_, name, message], context) => {
    const { url, runtime, another, memories } = await scene(context, "sqlite");
    const lacking = another({
      agents: [defineAgent({ name, model: scriptedModel(["ok"]) })],
      store: await storeAt(url),
    });
    await lacking.as(ann).run(name, "hi", { sessionId: "t" });
    await expect(lacking.as(ann).erase({ user: "ann" })).rejects.toMatchObject({ code: "unknown_agent", message });
    expect([await memories(), (await runtime.as(ann).runs()).length]).toEqual([1, 2]);
    expect((await runtime.as(ann).run("a", "more", { sessionId: "s" })).text).toBe("2");
  });

  it("where a prune lacks its agent", async (context) => {
    const { url, runtime, another } = await scene(context, "sqlite");
    const lacking = another({ agents: [], store: await storeAt(url) });
    expect(await lacking.prune({ olderThanMs: 0 })).toEqual({ sessions: 0, memories: 0, missingAgents: ["a"] });
    expect(await runtime.as(ann).runs()).toHaveLength(1);
  });

  it("where its memories cannot be reached", async (context) => {
    const { runtime, storage, eraseFiles } = await scene(context, "sqlite");
    vi.spyOn(storage, "list").mockRejectedValueOnce(new Error("The server is down."));
    await expect(runtime.as(ann).erase({ sessionId: "s" })).rejects.toThrow("The server is down.");
    expect(eraseFiles).not.toHaveBeenCalled();
    expect((await runtime.as(ann).run("a", "more", { sessionId: "s" })).text).toBe("2");
  });
});

it("a cancelled call keeps its session until it is settled, and that decision stays", async () => {
  const started = deferred();
  function hang() {
    started.resolve();
    return never();
  }
  const pay = tool("pay", hang, { effect: "external" });
  const payer = defineAgent({ name: "payer", model: scriptedModel([call("pay")]), tools: [pay] });
  const { runtime } = setUp([call("payer", { task: "Pay." })], [agentTool(payer, { description: "Pays." })]);
  const run = await runtime.as(ann).start("a", "hi");
  await started.promise;
  await run.cancel();
  await expect(runtime.as(ann).erase({ user: "ann" })).rejects.toThrow("when an approver has settled it");
  expect((await runtime.prune({ olderThanMs: 0 })).sessions).toBe(0);
  const [request] = await runtime.as(boss).requests();
  await runtime.as(boss).respond(request.runId, request.id, { happened: false });
  await runtime.as(ann).erase({ user: "ann" });
  expect(await exported(runtime, { tenant: "acme" })).toMatchObject([
    { sessionId: run.sessionId, tool: "pay", by: "boss", answer: { happened: false } },
  ]);
});

it("every run of a long session stays a cursor", async () => {
  const { runtime } = setUp(() => "ok");
  const oldest = await runtime.run("a", "kept");
  const ids: string[] = [];
  for (let index = 0; index < 230; index++) ids.push((await runtime.run("a", "hi", { sessionId: "s" })).runId);
  await runtime.erase({ sessionId: "s" });
  for (const before of ids) expect(await runtime.runs({ before })).toMatchObject([{ runId: oldest.runId }]);
});

it("a failed run cannot be resumed once its erasure has begun", async () => {
  const eraseFiles = () => Promise.reject(new Error("The volume is gone."));
  const { runtime } = setUp([new Error("down"), "ok"], [], { agent: { eraseFiles } });
  const { runId, sessionId, status } = await runtime.run("a", "hi");
  await expect(runtime.erase({ sessionId })).rejects.toThrow("The volume is gone.");
  await expect(runtime.resume(runId)).rejects.toThrow("is being erased");
  expect([status, (await runtime.recover()).skipped]).toEqual([
    "failed",
    [{ runId, reason: expect.stringContaining("The volume is gone.") }],
  ]);
  expect((await collect((await runtime.open(runId)).events())).at(-1).type).toBe("run.finished");
});

describe("over HTTP", () => {
  it("a client that deletes as it pages reaches every session", async () => {
    const { api } = await served(() => "ok");
    for (let index = 0; index < 10; index++) await api.run();
    let deleted = 0;
    for (let query: string | undefined = ""; query !== undefined; ) {
      const { sessions, next } = (await api.get(`/v1/sessions?limit=3${query}`)).body;
      for (const { sessionId } of sessions) deleted += (await api.delete(`/v1/sessions/${sessionId}`)).body.sessions;
      query = next && `&before=${next}`;
    }
    expect(deleted).toBe(10);
  });

  it("uploads go with their session or their user, whatever the agent, and also before the first run", async () => {
    const { api, runtime } = await served(() => "ok", [], { server: { authenticate } });
    const all = ["ann/pruned", "ann/waiting", "bo/deleted", "bo/kept"].map((each) => each.split("/"));
    for (const [user, id] of all) await api.as(`acme/${user}`).put(`/v1/sessions/${id}/files/a.txt`, "mine");
    const left = () =>
      all.flatMap(([, sessionId]) => (existsSync(defaultWorkspace({ tenant: "acme", sessionId })) ? sessionId : []));
    await api.as("acme/ann").run("Go", { sessionId: "pruned" });
    await runtime.prune({ olderThanMs: 0 });
    expect(left()).toEqual(["waiting", "deleted", "kept"]);
    await api.as("acme/bo").delete("/v1/sessions/deleted");
    await runtime.as(ann).erase({ user: "ann" });
    expect(left()).toEqual(["kept"]);
    expect((await api.as("acme/bo").put("/v1/sessions/pruned/files/a.txt", "free again")).status).toBe(200);
  });
});
