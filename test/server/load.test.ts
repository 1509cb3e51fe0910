import { once } from "node:events";
import { get } from "node:http";
import { agentTool, defineAgent } from "tsmanus";
import { createHandler } from "tsmanus/server";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { validate } from "../../src/server/input.js";
import { LargeFrames } from "../../src/server/large-frames.js";
import { skipAhead } from "../support/clock.js";
import { call, deferred, tool } from "../support/runtime.js";
import { until, untilTrue } from "../support/until.js";
import { authenticate, metric, refundTool, served } from "./support.js";

describe("a body", () => {
  it.each([
    ["/v1/runs", `{"input":[${"0,".repeat(2_000_000)}0]}`],
    ["/v1/runs", `{"input":"x","files":[${"[],".repeat(1_000_000)}0]}`],
    ["/api/chat", `{"id":"s","message":{"role":"user","parts":[${"{},".repeat(1_000_000)}0]}}`],
    ["/v1/runs/r/requests/q", `{${'"a":0,'.repeat(500_000)}"a":0}`],
  ])("with too many values is refused: %s, %#", async (path, body) => {
    const { api } = await served([]);
    expect(await api.post(path, body)).toMatchObject({
      status: 400,
      body: { field: "body", message: "The body may have at most 100000 values." },
    });
  });

  it("may have any punctuation in its text", async () => {
    const { api } = await served(["Read."], [], {
      model: { contextWindow: 1e7 },
      agent: { limits: { tokenBudget: 1e8 } },
    });
    expect((await api.run('\\",[{'.repeat(110_000))).text).toBe("Read.");
  });

  it("is validated only up to its first wrong item", () => {
    const see = vi.fn((item) => item);
    const schema = z.array(z.preprocess(see, z.string()));
    expect(() => validate(schema, ["a", ...Array(1_000).fill(0)], "files")).toThrow(/^files\.1: /);
    expect(see).toHaveBeenCalledTimes(2);
  });
});

describe("readers that stall in a large event", () => {
  const output = "一行😀 a line of a log\n".repeat(500_000);
  const dump = tool("dump", () => output);
  const helper = defineAgent({
    name: "helper",
    model: scriptedModel(({ messages }) => (messages.length === 1 ? call("dump") : "Dumped.")),
    tools: [dump],
  });

  it.each(["dump", "helper"])("hold a bounded amount together, and miss nothing: %s", async (name) => {
    const script = ({ messages }) => (messages.length === 1 ? call(name, { task: "Dump" }) : "Done.");
    const { api, url } = await served(script, [dump, agentTool(helper)]);
    const paths: string[] = [];
    for (let count = 0; count < 3; count++) paths.push(`/v1/runs/${(await api.run()).runId}/events`);
    const stalled: any[] = [];
    for (const path of [...paths, ...paths]) {
      stalled.push([path, (await once(get(url + path), "response"))[0]]);
      await untilTrue(async () => (await metric(api, "tsmanus_streams_held_chars")) > 0);
      skipAhead(1_000);
    }
    await until(async () => {
      skipAhead(1_000);
      await (await api.send("GET", paths[0])).text();
      expect(await metric(api, "tsmanus_streams_held_chars")).toBeLessThanOrEqual(16_000_000);
    });
    const withoutBeats = (text) => text.replaceAll(": heartbeat\n\n", "");
    for (const [path, reader] of stalled) {
      const whole = withoutBeats(await (await api.send("GET", path)).text());
      expect(whole.includes(JSON.stringify(output))).toBe(true);
      expect(withoutBeats(Buffer.concat(await reader.toArray()).toString()) === whole).toBe(true);
    }
    expect(await metric(api, "tsmanus_streams_held_chars")).toBe(0);
  });

  it("share one copy of the same event, until the last has left", () => {
    const frames = new LargeFrames();
    const [first, second] = [frames.add("x".repeat(100_000)), frames.add("x".repeat(100_000))];
    expect(frames.size).toBe(100_000);
    first.close();
    expect(frames.size).toBe(100_000);
    second.close();
    expect(frames.size).toBe(0);
  });

  it("lose their stream past the highest bound, unless the event can be read again as it was", async () => {
    const frames = new LargeFrames();
    const [a, b, c, d, e] = [..."abcde"].map((letter) => letter.repeat(50_000_000));
    const first = [frames.add(a), frames.add(b, async () => "another"), frames.add(c, async () => c)];
    frames.add(d);
    frames.add(e);
    expect(frames.size).toBe(2 * a.length);
    const pieces = await Promise.all(first.map((frame) => frame.nextPiece()));
    expect(pieces.map((piece) => piece?.length)).toEqual([undefined, undefined, 64_000]);
  });
});

it("approvals that expire together go on within the limits, and leave room for another tenant", async () => {
  const gate = deferred();
  let [open, peak] = [0, 0];
  const script = async ({ messages }) => {
    if (messages.length === 1) return messages[0].content === "Hello" ? "Hi." : call("refund");
    peak = Math.max(peak, ++open);
    await gate.promise;
    open--;
    return "Denied.";
  };
  const server = { authenticate, recoverMs: 10, limits: { maxRuns: 4, maxRunsPerTenant: 3 } };
  const store = memoryStore();
  const { api, runtime } = await served(script, [refundTool().refund], { server, store });
  const big = runtime.as({ tenant: "big", user: "u" });
  for (let count = 0; count < 10; count++) await big.run("a", "Refund");
  const listRuns = vi.spyOn(store, "listRuns");
  const sweeps = () => listRuns.mock.calls.filter(([query]) => query.dueBy !== undefined).length;
  skipAhead(25 * 3_600_000);
  await untilTrue(() => open >= 3 && sweeps() > 5);
  expect((await api.as("small/u").run("Hello")).text).toBe("Hi.");
  gate.resolve();
  await until(async () => expect(await big.runs({ status: "completed" })).toHaveLength(10));
  expect(peak).toBe(3);
});

it("a handler goes on denying expired approvals after another on its runtime has closed", async () => {
  const server = { recoverMs: 10 };
  const { runtime } = await served([call("refund"), "Denied."], [refundTool().refund], { server });
  const { runId } = await runtime.run("a", "Refund");
  await createHandler(runtime, server).close();
  skipAhead(25 * 3_600_000);
  await until(async () => expect((await runtime.get(runId)).status).toBe("completed"));
});

it("/healthz does not wait as long as a run does for a store that is down", async () => {
  const store = memoryStore();
  const { api } = await served([], [], { store, leaseMs: 3_600_000 });
  const listRuns = vi.spyOn(store, "listRuns").mockRejectedValue(new Error("connect ECONNREFUSED"));
  const { status } = await api.get("/healthz");
  listRuns.mockRestore();
  expect(status).toBe(503);
});

describe("a session with many photos", () => {
  const photo = (number) => ({
    type: "image" as const,
    mediaType: "image/png" as const,
    data: Buffer.concat([Buffer.from("\x89PNG\r\n", "latin1"), Buffer.alloc(3_750_000, number)]).toString("base64"),
  });
  const numbersIn = ({ messages }) =>
    messages.flatMap(({ content }) =>
      Array.isArray(content) ? content.flatMap(({ data }) => (data ? Buffer.from(data, "base64")[9] : [])) : [],
    );

  async function album() {
    const parts = await served(() => "Cats.");
    for (const numbers of [
      [1, 2, 3],
      [4, 5, 6],
      [7, 8, 9, 10, 11],
    ])
      await parts.runtime.run("a", numbers.map(photo), { sessionId: "s" });
    return parts;
  }

  it("opens without those that are too old to be sent, and the model gets the newest", async () => {
    const { runtime, store, model } = await album();
    expect(model.requests.map(numbersIn)).toEqual([
      [1, 2, 3],
      [3, 4, 5, 6],
      [8, 9, 10, 11],
    ]);
    const read = vi.spyOn(store, "read");
    await runtime.run("a", "Thanks", { sessionId: "s" });
    const pages = await Promise.all(read.mock.results.map(({ value }) => value));
    expect(JSON.stringify(pages).length).toBeLessThan(24_000_000);
    expect(model.requests[3].messages.slice(0, 5)).toEqual(model.requests[2].messages);
  });

  it.each([
    ["/v1/sessions/s", ({ runs }) => runs.map(({ input }) => input.length)],
    ["/api/chat/s", ({ messages }) => messages.flatMap(({ role, parts }) => (role === "user" ? parts.length : []))],
  ])("has them all in its history, in short pages: %s", async (path, countsOf) => {
    const { api } = await album();
    const pages: number[][] = [];
    for (let next = ""; next !== undefined; ) {
      const { body } = await api.get(`${path}?before=${next}`);
      pages.push(countsOf(body));
      next = body.next;
    }
    expect(pages).toEqual([[5], [3], [3]]);
  });
});
