import { build } from "esbuild";
import { createClient } from "tsmanus/client";
import { decisionsCsv } from "tsmanus/server";
import { describe, expect, it } from "vitest";
import { projectRoot } from "../support/environment.js";
import { call, tool } from "../support/runtime.js";
import { connected } from "./support.js";

const asJson = (value) => JSON.parse(JSON.stringify(value));

it("reads what the library reads", async () => {
  const refund = tool("refund", () => "paid", { approval: true });
  const script = ({ messages }) => (messages.length === 1 ? call("refund") : "Done.");
  const { client, as, runtime } = await connected(script, [refund]);
  const [first, second] = [await client.run("a", "退款 & 1+1"), await client.run(undefined, "Other")];
  expect(await client.requests({ all: true, sessionId: second.sessionId })).toMatchObject([{ mayAnswer: false }]);
  const admin = as("root/admin,approver");
  await (await admin.respond(first.runId, first.requests[0].id, { approve: true })).result();
  const view = runtime.as({ tenant: "acme", user: "root", roles: ["admin", "approver"] });
  for (const [method, ...args] of [
    ["get", first.runId],
    ["runs", { search: "款 & 1+" }],
    ["runs", { before: second.runId, limit: 1 }],
    ["prompt", first.runId, 2],
    ["requests", { kind: "approval", all: false }],
    ["decisions", { from: new Date(1_000), by: "root" }],
    ["usage", { by: ["user", "model"], from: "2020-01-01T00:00:00+08:00" }],
    ["agents"],
  ] as any[]) {
    const expected = asJson(await view[method](...args));
    expect(expected).not.toEqual([]);
    expect(await admin[method](...args), method).toEqual(expected);
  }
  expect(await admin.decisionsCsv({ by: "root" })).toBe(decisionsCsv(await view.decisions()));
  expect([await admin.notices(), (await client.me()).user]).toEqual([[], "ann"]);
  const run = await client.open(second.runId);
  await run.cancel();
  expect([run.sessionId, (await run.result()).status]).toEqual([second.sessionId, "cancelled"]);
});

it("starts with files, edits, forks, resumes and erases", async () => {
  const { client } = await connected(["One.", "Two.", new Error("down"), "Three."]);
  await client.upload("s", "in/a.bin", new Uint8Array([0, 255]));
  const first = await client.run("a", "Read", { sessionId: "s", files: ["in/a.bin"] });
  const second = await client.run("a", "More", { sessionId: "s" });
  const edit = await client.run("a", "Less", { replaces: second.runId });
  expect(edit.status).toBe("failed");
  expect((await (await client.resume(edit.runId, { limits: { maxSteps: 5 } })).result()).text).toBe("Three.");
  expect((await client.session("s")).runs).toMatchObject([
    { input: "Less" },
    { input: expect.stringContaining("in/a.bin") },
  ]);
  const { sessionId } = await client.fork(first.runId);
  expect(await client.erase({ sessionId: "s" })).toMatchObject({ sessions: 1 });
  expect(await client.sessions()).toMatchObject([{ sessionId, forkOf: first.runId }]);
  expect([...new Uint8Array(await (await client.download(sessionId, "in/a.bin")).arrayBuffer())]).toEqual([0, 255]);
});

describe("in a URL", () => {
  const NAMES = ["a/b", "../me", "100%", "%2e%2e", "a%2Fb", "a?b=c#d", "a b+c", "销售", "...", "a\\b"];

  it("ids and signals stay text", async () => {
    const { as } = await connected(() => "Done.");
    const admin = as("root/admin");
    for (const name of NAMES) {
      await admin.schedule({ id: name, input: "Go", signal: name, sessionId: name });
      const { runIds } = await admin.signal(name);
      expect((await admin.session(name)).runs).toMatchObject([{ runId: runIds[0], sessionId: name }]);
      expect(await admin.unschedule(name)).toBe(true);
      await expect(admin.get(name)).rejects.toMatchObject({
        code: "not_found",
        message: expect.stringContaining(JSON.stringify(name)),
      });
    }
  });

  it("file names stay text, and a path that climbs reaches no other route", async () => {
    const { client } = await connected([]);
    const names = NAMES.filter((name) => name !== "../me");
    for (const name of names) await client.upload("s/1", name, name);
    expect((await client.files("s/1")).files.map(({ path }) => path)).toEqual(names.toSorted());
    for (const name of names) expect(await (await client.download("s/1", name)).text()).toBe(name);
    await expect(client.download("s/1", "../../../me")).rejects.toMatchObject({ code: "not_found" });
    await expect(client.deleteFile("s/1", "a/../../")).rejects.toMatchObject({ code: "not_found" });
    await expect(client.upload("s/1", "../x", "")).rejects.toMatchObject({ status: 400, field: "path" });
  });

  it.each(["..", ".", "", "\uD800"])("%j cannot be written, so nothing is sent", async (name) => {
    const { client, proxy } = await connected([]);
    await expect(client.deleteFile("s", name)).rejects.toMatchObject({ code: "invalid_input", field: "path" });
    await expect(client.erase({ sessionId: name })).rejects.toMatchObject({ field: "sessionId" });
    await expect(client.get(name)).rejects.toMatchObject({ field: "runId" });
    expect(proxy.seen).toEqual([]);
  });
});

it("asks for the token and the headers at each attempt, under a prefix", async () => {
  const { proxy } = await connected([], [], { server: { basePath: "/agent" } });
  let count = 0;
  const headers = async () => ({ Authorization: `Bearer acme/user${++count}` });
  proxy.fail(/./, "before");
  expect((await createClient({ url: `${proxy.url}/agent/`, headers, retry: { delayMs: 1 } }).me()).user).toBe("user2");
  const thrown = new TypeError("signed out");
  await expect(createClient({ url: proxy.url, token: () => Promise.reject(thrown) }).me()).rejects.toBe(thrown);
  await expect(createClient({ url: `${proxy.url}/agent` }).me()).rejects.toMatchObject({
    status: 401,
    code: "unauthenticated",
  });
});

it("says what is wrong with a call, a header, an answer or its options", async () => {
  const { client, as, proxy } = await connected([]);
  await expect(client.start("b", "Go")).rejects.toMatchObject({ status: 400, code: "unknown_agent", field: "agent" });
  await expect(client.start("a", "Go", { idempotencyKey: "订单" })).rejects.toMatchObject({ field: "idempotency-key" });
  await expect(as("se\ncret").me()).rejects.toMatchObject({
    code: "invalid_input",
    message: expect.not.stringContaining("cret"),
  });
  proxy.fail(/./, { status: 200 }, { status: 301, headers: { location: "/v1/runs" } });
  await expect(client.runs()).rejects.toMatchObject({ code: "bad_response" });
  await expect(client.start("a", "Go")).rejects.toThrow("redirect");
  for (const url of ["localhost:18080", "/agent", undefined])
    expect(() => createClient({ url })).toThrow("url: must be");
  expect(() => createClient({ url: proxy.url, retry: { attempts: Number.NaN } })).toThrow("retry.attempts");
});

it("the built entry bundles for a browser, with no other part of the package", async () => {
  const settings = {
    absWorkingDir: projectRoot,
    bundle: true,
    platform: "browser",
    write: false,
    metafile: true,
  } as const;
  const { metafile } = await build({ ...settings, entryPoints: ["dist/client.js"] });
  expect(Object.keys(metafile.inputs).filter((path) => !path.includes("eventsource-parser"))).toEqual([
    "dist/client.js",
  ]);
});
