import {
  existsSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { defaultWorkspace } from "tsmanus/manus";
import { describe, expect, it } from "vitest";
import { VersionStore } from "../../src/server/files/version-store.js";
import { filesIn } from "../../src/server/session-files.js";
import { call, deferred, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { refusal, toolkit } from "../toolkit/support.js";
import { authenticate, served } from "./support.js";

const FILES = "/v1/sessions/s/files";
const workspace = () => defaultWorkspace({ tenant: "default", sessionId: "s" });
const versions = () => `${workspace()}.versions`;
const kept = () => readdirSync(versions()).filter((name) => name.includes("-"));

const write = tool("write", ({ name, text }) => {
  mkdirSync(workspace(), { recursive: true });
  if (text === undefined) rmSync(join(workspace(), name));
  else writeFileSync(join(workspace(), name), text);
});
const writing = (name, text?) => [call("write", { name, text }), "Done."];

async function read(api, path, query = {}) {
  const response = await api.send("GET", `${FILES}/${path}?${new URLSearchParams(query)}`);
  return response.ok ? response.text() : response.status;
}

const turn = async (api, files?) => (await api.run("Go", { sessionId: "s", files })).runId;

describe("the versions of a session's files", () => {
  it("each turn has what was attached to it, and what it left", async () => {
    const script = [...writing("data.csv", "first, cleaned"), ...writing("chart.png", "two"), ...writing("chart.png")];
    const { api } = await served(script, [write]);
    await api.put(`${FILES}/chart.png`, "one");
    await api.put(`${FILES}/data.csv`, "first");
    const one = await turn(api, ["./data.csv"]);
    await api.put(`${FILES}/data.csv`, "second");
    const two = await turn(api, ["data.csv"]);
    const three = await turn(api);
    const seen = (path, at) => Promise.all([one, two, three].map((runId) => read(api, path, { runId, at })));
    expect(await seen("data.csv", "start")).toEqual(["first", "second", "second"]);
    expect(await seen("data.csv", "end")).toEqual(["first, cleaned", "second", "second"]);
    expect(await seen("chart.png", "end")).toEqual(["one", "two", 404]);
    expect([await read(api, "data.csv"), await read(api, "chart.png")]).toEqual(["second", 404]);
    const { body } = await api.get(`/v1/sessions/s/previews/data.csv?runId=${one}&at=start`);
    expect(body.tables[0].header).toEqual(["first"]);
    // A version that several turns have is kept once.
    expect(kept()).toHaveLength(5);
  });

  it("an edit keeps the files that its text lists", async () => {
    const { api } = await served(["Ok.", ...writing("a", "changed")], [write]);
    await api.put(`${FILES}/a`, "attached");
    const replaces = await turn(api, ["a"]);
    const { runId } = await api.run("Again\n\nFiles in the workspace:\n- a\n- missing", { replaces });
    expect([await read(api, "a", { runId, at: "start" }), await read(api, "a", { runId })]).toEqual([
      "attached",
      "changed",
    ]);
  });

  it("a run under way has the files as they are, and a repeated start changes nothing", async () => {
    const held = deferred<string>();
    const { api } = await served([call("write", { name: "a", text: "changed" }), () => held.promise], [write]);
    await api.put(`${FILES}/a`, "attached");
    const start = () => api.start("Go", { sessionId: "s", files: ["a"] }, { "idempotency-key": "k" });
    const runId = await start();
    await until(async () => expect(await read(api, "a", { runId })).toBe("changed"));
    expect(await start()).toBe(runId);
    expect(await read(api, "a", { runId, at: "start" })).toBe("attached");
    held.resolve("Done.");
  });

  it("are kept where the host's own code starts the next run, and never stand in for each other", async () => {
    const script = ["one", "two", "three"].flatMap((text) => writing("a", text));
    const { api, runtime, agent } = await served(script, [write]);
    const one = await turn(api);
    await until(() => expect(readdirSync(versions()).filter((name) => !name.includes("."))).toHaveLength(2));
    const two = (await runtime.run(agent, "Go", { sessionId: "s" })).runId;
    await new Promise((resolve) => setTimeout(resolve, 20));
    const three = (await runtime.run(agent, "Go", { sessionId: "s" })).runId;
    expect(await Promise.all([one, two, three].map((runId) => read(api, "a", { runId })))).toEqual([
      "one",
      404,
      "three",
    ]);
  });

  it("are hidden from the agent, the list and other people", async () => {
    const { api } = await served(() => "Ok.", [], { server: { authenticate } });
    const [ann, bob] = [api.as("default/ann"), api.as("default/bob")];
    await ann.put(`${FILES}/a`, "private");
    const runId = await turn(ann, ["a"]);
    const copy = join(versions(), kept()[0]);
    const { editor } = toolkit({ workspace: workspace() });
    expect(await refusal(editor("view", copy))).toContain("outside the workspace");
    symlinkSync(copy, join(workspace(), "link"));
    expect((await ann.get(FILES)).body.files.map(({ path }) => path)).toEqual(["a"]);
    expect([await read(ann, "link", { runId }), await read(bob, "a", { runId })]).toEqual([404, 404]);
    const other = (await ann.run("Go", { sessionId: "other" })).runId;
    expect(await read(ann, "a", { runId: other })).toBe(400);
  });

  it("go with their file, and with their session", async () => {
    const { api } = await served(() => "Ok.");
    for (const name of ["a", "b"]) await api.put(`${FILES}/${name}`, name);
    const runId = await turn(api, ["a"]);
    await api.put(`${FILES}/a`, "later");
    await api.delete(`${FILES}/a`);
    expect([await read(api, "a", { runId, at: "start" }), kept().length]).toEqual([404, 1]);
    await api.delete("/v1/sessions/s");
    expect(readdirSync(dirname(workspace()))).toEqual([]);
  });

  it("can be deleted after the agent has removed their file", async () => {
    const { api } = await served(writing("a"), [write]);
    await api.put(`${FILES}/a`, "private");
    const runId = await turn(api, ["a"]);
    expect(await read(api, "a", { runId, at: "start" })).toBe("private");
    expect((await api.delete(`${FILES}/a`)).body).toEqual({ path: "a" });
    expect([kept(), (await api.delete(`${FILES}/a`)).status]).toEqual([[], 404]);
  });

  it("a message without a key keeps its files, and the host's own message never gets later ones", async () => {
    const held = deferred<string>();
    const { api, runtime } = await served(() => held.promise);
    const runId = await api.start("Go", { sessionId: "s" });
    const text = "Look\n\nFiles in the workspace:\n- a";
    await api.put(`${FILES}/a`, "sent");
    await api.post(`/v1/runs/${runId}/messages`, { text });
    await (await runtime.open(runId)).send(text, { idempotencyKey: "k" });
    await new Promise((resolve) => setTimeout(resolve, 20));
    await api.put(`${FILES}/a`, "later");
    held.resolve("Done.");
    const sent = (await api.events(runId)).filter(({ type }) => type === "message.sent");
    const seen = sent.map(({ key }) => read(api, "a", { runId, at: `message:${key}` }));
    expect(await Promise.all(seen)).toEqual(["sent", 404]);
  });

  it("an erasure in the middle of a copy leaves nothing", async () => {
    const { api } = await served([]);
    await api.put(`${FILES}/a`, "x");
    const store = new VersionStore(workspace());
    const { files } = await filesIn(workspace());
    await store.change(async () => {
      await api.delete("/v1/sessions/s");
      await store.saveManifest("key", await store.copy(files));
    });
    await store.change(() => store.copy(files));
    expect(readdirSync(dirname(workspace()))).toEqual([]);
  });

  it("are bounded: the oldest go first, and a file that is too large is not copied", async () => {
    const { api } = await served(() => "Ok.");
    await api.put(`${FILES}/a`, "one");
    const one = await turn(api, ["a"]);
    await api.put(`${FILES}/a`, "two");
    // Sparse files stand for the copies of earlier turns, and for a large result.
    for (const path of [join(versions(), "filler"), join(workspace(), "huge")]) {
      writeFileSync(path, "");
      truncateSync(path, 512 * 2 ** 20);
    }
    const two = await turn(api, ["a"]);
    await api.put(`${FILES}/a`, "three");
    expect(existsSync(join(versions(), "filler"))).toBe(false);
    expect([await read(api, "a", { runId: one }), await read(api, "a", { runId: two })]).toEqual([404, "two"]);
    expect(kept().map((name) => statSync(join(versions(), name)).size)).toEqual([3]);
    const huge = async () => (await api.send("HEAD", `${FILES}/huge?runId=${two}`)).status;
    expect(await huge()).toBe(200);
    await api.put(`${FILES}/huge`, "small");
    expect(await huge()).toBe(404);
  });
});
