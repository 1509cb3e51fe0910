import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { memoryStore } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { patternOf } from "../../src/runtime/sessions/search.js";
import { freshStoreUrl, KINDS, storeAt } from "../support/databases.js";
import { call, collect, setUp, tool } from "../support/runtime.js";

const [ann, bob] = ["ann", "bob"].map((user) => ({ tenant: "acme", user }));
const admin = { tenant: "acme", user: "root", roles: ["admin"] };
const FILLER = "Please look at this. ".repeat(50);

const found = async (view, search, rest = {}) =>
  (await view.sessions({ search, ...rest })).map(({ sessionId }) => sessionId);

describe.each(KINDS)("on %s", (kind) => {
  it("a session is named, found by its whole text in another runtime, and erased with its name", async (context) => {
    const url = freshStoreUrl(context, kind);
    const script = [`${FILLER}华东区的**毛利率**下降了。`, "Fine.", "Fine.", "Anew."];
    const { runtime, another, store } = setUp(script, [], { store: await storeAt(url) });
    const [writer, reader] = [runtime.as(ann), another({ store: await storeAt(url) }).as(ann)];
    const first = await writer.run("a", `${FILLER}发票 Größe 100%_`, { sessionId: "s1" });
    await writer.run("a", "Other", { sessionId: "s2" });
    const latest = await writer.run("a", "And then?", { sessionId: "s1" });
    await writer.rename("s1", "  季度\n复盘 zebra ");

    expect(await reader.sessions()).toMatchObject([
      { runId: latest.runId, name: "季度 复盘 zebra" },
      { sessionId: "s2", name: "Other" },
    ]);
    for (const search of ["发票", "票", "GRÖ", "100%_", "的毛利率下降", "复盘", "s1", first.runId])
      expect([search, await found(reader, search)]).toEqual([search, ["s1"]]);
    for (const search of ["票发", "1%0", ".*", "run_"]) expect(await found(reader, search)).toEqual([]);
    expect((await reader.sessions({ search: "华东" }))[0].match).toMatchObject({
      runId: first.runId,
      text: "华东",
      after: "区的**毛利率**下降了。",
    });
    expect((await collect(reader.export({ sessionId: "s1" }))).join("")).toContain('"name":"季度 复盘 zebra"');

    await writer.erase({ sessionId: "s1" });
    expect([await found(reader, "发票"), await store.jobs.list({ limit: 10 })]).toEqual([[], []]);
    if (kind === "sqlite")
      for (const name of readdirSync(dirname(url)))
        expect(readFileSync(join(dirname(url), name)).includes("zebra")).toBe(false);
    await writer.run("a", "Again", { sessionId: "s1" });
    expect((await reader.sessions())[0].name).toBe("Again");
  });

  it("a message counts once across runtimes, at the same time and after the run has ended", async (context) => {
    const url = freshStoreUrl(context, kind);
    const tools = [tool("pay", () => "paid", { approval: true })];
    const { runtime, another, model } = setUp([call("pay"), "Done."], tools, { store: await storeAt(url) });
    const other = another({ store: await storeAt(url) });
    const { runId, requests } = await runtime.run("a", "Go");
    const send = async (each, text = "Pay invoice 7") => (await each.open(runId)).send(text, { idempotencyKey: "k" });
    await Promise.all([runtime, other, runtime, other].map((each) => send(each)));
    await (await runtime.respond(runId, requests[0].id, { approve: true })).result();
    await runtime.close();
    await send(another({ store: await storeAt(url) }));
    await expect(send(other, "Pay invoice 8")).rejects.toMatchObject({ code: "idempotency_conflict" });
    expect(model.requests[1].messages.filter(({ content }: any) => content === "Pay invoice 7")).toHaveLength(1);
  });
});

it("a search covers all that was said, and no calls, replaced turns or hidden text", async () => {
  const ask = tool("ask", (_, ctx) => ctx.ask("Which currency?"));
  const script = [{ text: "Let me see.", ...call("ask", { note: "argument" }) }, "Key sk-123.", "Dropped.", "Kept."];
  const { runtime } = setUp(script, [ask], { redact: [/sk-\d+/] });
  const history = [{ role: "user", text: "imported" }] as const;
  const input = "Go\n\nFiles in the workspace:\n- 销售.csv";
  const { runId, requests } = await runtime.run("a", input, { sessionId: "s", history });
  await (await runtime.open(runId)).send("a line\n  break");
  await (await runtime.respond(runId, requests[0].id, { text: "Euros" })).result();
  const second = await runtime.run("a", "typo", { sessionId: "s" });
  await runtime.run("a", "mended", { replaces: second.runId });
  await runtime.rename("s", "Name sk-456");
  for (const search of ["imported", "销售.csv", "me see", "currency", "line break", "euros", "mended", "kept"])
    expect([search, await found(runtime, search)]).toEqual([search, ["s"]]);
  for (const search of ["argument", "workspace", "typo", "dropped", "sk-1", "sk-4"])
    expect([search, await found(runtime, search)]).toEqual([search, []]);
  expect(JSON.stringify(await runtime.sessions({ search: "key" }))).not.toContain("sk-");
});

it("a session is named after its first turn, which an edit may change, until it is given a name", async () => {
  const { runtime } = setUp(() => "Ok.");
  const name = async () => (await runtime.sessions())[0].name;
  const { runId, sessionId } = await runtime.run("a", "Frist");
  await runtime.run("a", "Second", { sessionId });
  expect(await name()).toBe("Frist");
  await runtime.run("a", "First", { replaces: runId });
  await runtime.run("a", "Third", { sessionId });
  await runtime.rename(sessionId, "Mine");
  expect(await name()).toBe("Mine");
  await runtime.rename(sessionId, " ");
  expect(await name()).toBe("First");
  for (const bad of ["x".repeat(201), "a\0b", undefined])
    await expect(runtime.rename(sessionId, bad as any)).rejects.toMatchObject({ code: "invalid_input" });
});

it("a user reaches their own sessions, and an admin the tenant's", async () => {
  const { runtime } = setUp(() => "Ok.");
  await runtime.as(ann).run("a", "Salary", { sessionId: "s" });
  for (const other of [bob, { ...admin, tenant: "other" }]) {
    expect(await found(runtime.as(other), "salary")).toEqual([]);
    await expect(runtime.as(other).rename("s", "Mine")).rejects.toMatchObject({ code: "not_found" });
  }
  await runtime.as(admin).rename("s", "Pay");
  expect(await runtime.as(admin).sessions({ search: "salary" })).toMatchObject([{ name: "Pay" }]);
});

it("pages, filters by the latest run's status, and stops when it is told to", async () => {
  const { runtime } = setUp(({ messages }) => (messages.at(-1).content === "Fail" ? new Error("no") : "Ok."));
  for (const [sessionId, input] of ["a Fail", "b Fail", "c Go", "a Go"].map((each) => each.split(" ")))
    await runtime.run("a", input, { sessionId });
  expect(await found(runtime, undefined, { status: "failed" })).toEqual(["b"]);
  const [first] = await runtime.sessions({ search: "fail", limit: 1 });
  expect([first.sessionId, await found(runtime, "fail", { before: first.runId })]).toEqual(["a", ["b"]]);
  await expect(runtime.sessions({ search: "x", signal: AbortSignal.abort("left") })).rejects.toBe("left");
});

it("a name that comes while its session is erased does not outlast it", async () => {
  const store = memoryStore();
  const { runtime } = setUp(["Ok."], [], { store });
  await runtime.run("a", "Go", { sessionId: "s" });
  const erase = store.erase.bind(store);
  let refusal: unknown;
  store.erase = async (erasure) => {
    refusal = await runtime.rename("s", "Late").catch((error) => error);
    return erase(erasure);
  };
  await runtime.erase({ sessionId: "s" });
  expect([refusal, await store.jobs!.list({ limit: 1 })]).toMatchObject([{ code: "not_found" }, []]);
});

it("any piece of a text finds it", () => {
  const unit = fc.constantFrom(..."aB中😀 \n*`\\.[(-/$^");
  fc.assert(
    fc.property(fc.string({ unit }), fc.string({ unit, minLength: 1 }), (around, piece) =>
      patternOf(piece).test(around + piece + around),
    ),
    { seed: 1, numRuns: 500 },
  );
});
