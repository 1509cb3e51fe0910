import { createHash } from "node:crypto";
import { expect, it } from "vitest";
import { call, calls, collect, setUp, tool } from "../support/runtime.js";

const tools = [tool("price", () => "3 yuan"), tool("stock", (_, ctx) => ctx.refuse("closed"))];
const agent = { citations: true };
const idIn = ({ messages }) => /^\[(\w+)\]/.exec(messages.find((message) => message.role === "tool").content)![1];

it("gives each successful call a source, and shows it to the model only with citations on", async () => {
  const { runtime, results } = setUp([calls("price", "stock"), "3 yuan"], tools);
  const run = await runtime.start("a", "go");
  const [price, stock] = (await collect(run.events()))
    .filter((event) => event.type === "tool.finished")
    .sort((a, b) => a.callId - b.callId);
  const hash = createHash("sha256").update("3 yuan").digest("hex");
  expect(price.source).toEqual({
    id: expect.any(String),
    runId: run.id,
    callId: "1.1",
    tool: "price",
    at: price.at,
    hash,
  });
  expect([stock.source, (await run.result()).sources, results()[0]]).toEqual([undefined, undefined, "3 yuan"]);
});

it("lists the cited sources, also those of the session's earlier runs", async () => {
  const cite = (request) => `三元【${idIn(request)}】, yes [${idIn(request)}]. See src_dir too.`;
  const { runtime } = setUp([call("price"), cite, cite], tools, { agent });
  const first = await runtime.run("a", "go", { sessionId: "s" });
  expect(first.sources).toMatchObject([{ runId: first.runId, callId: "1.1", tool: "price" }]);
  expect((await runtime.run("a", "again", { sessionId: "s" })).sources).toEqual(first.sources);
});

it.each([
  ["mends it", (request) => `3 yuan [${idIn(request)}]`, undefined],
  ["insists", (request) => `3 yuan [${idIn(request)}] [src_4_0000]`, ["src_4_0000"]],
])("sends a forged id back once, and the model %s", async (_, second, forgedSources) => {
  const { runtime, model } = setUp([call("price"), "Free [src_4_0000].", second], tools, { agent });
  const result = await runtime.run("a", "go");
  expect((model.requests[2].messages.at(-1) as any).content).toContain("cites src_4_0000");
  expect(result).toMatchObject({ status: "completed", sources: [{ tool: "price" }] });
  expect(result.forgedSources).toEqual(forgedSources);
  model.assertDone();
});

it("does not take a failed call for a source", async () => {
  const id = `src_4_${createHash("sha256").update("closed").digest("hex").slice(0, 4)}`;
  const { runtime } = setUp([call("stock"), `[${id}]`, `[${id}]`], tools, { agent });
  expect(await runtime.run("a", "go")).toMatchObject({ sources: [], forgedSources: [id] });
});
