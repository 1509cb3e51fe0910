import { expect, test } from "vitest";
import { call, collect, setUp, tool } from "../support/runtime.js";

const PARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

test("a run continues the caller's trace in its events, its summary, its model calls and its tools", async () => {
  const outgoing: unknown[] = [];
  const reply = (scripted) => (request) => outgoing.push(request.traceparent) && scripted;
  const { runtime } = setUp(
    [reply(call("look")), reply("Done")],
    [tool("look", (_, ctx) => outgoing.push(ctx.traceparent))],
  );
  const run = await runtime.start("a", "Go", { traceparent: PARENT });
  const events = await collect(run.events());
  expect(events.map(({ type }) => type)).toContain("text.delta");
  expect(new Set([...events, await runtime.get(run.id)].map(({ traceId }) => traceId))).toEqual(
    new Set([PARENT.slice(3, 35)]),
  );
  expect(outgoing).toEqual([PARENT, PARENT, PARENT]);
});

test.each([undefined, "nonsense", `00-${"0".repeat(32)}-00f067aa0ba902b7-01`, `${PARENT}\r\nx: y`])(
  "with the traceparent %j a run has a trace of its own",
  async (traceparent) => {
    const { runtime } = setUp(["Done"]);
    const { runId } = await runtime.run("a", "Go", { traceparent });
    expect(`run_${(await runtime.get(runId)).traceId}`).toBe(runId);
  },
);

test("prompt gives what the model saw at each step, redacted, and only to those who may see the run", async () => {
  const { runtime, model } = setUp(["Hello", call("look"), "Done"], [tool("look", () => "pin 4711")], {
    redact: ["4711"],
  });
  const ann = runtime.as({ tenant: "t", user: "ann", roles: ["admin"] });
  await ann.run("a", "Hi", { sessionId: "s" });
  const { runId } = await ann.run("a", "Go", { sessionId: "s" });
  expect(await ann.prompt(runId, 1)).toEqual({
    system: "Be brief.",
    messages: model.requests[1].messages,
    tools: ["look"],
  });
  expect((await ann.prompt(runId, 2)).messages.at(-1)).toMatchObject({ role: "tool", content: "pin [redacted]" });
  await expect(ann.prompt(runId, 3)).rejects.toMatchObject({ code: "not_found" });
  await expect(runtime.as({ tenant: "t", user: "bob" }).prompt(runId, 1)).rejects.toMatchObject({ code: "not_found" });
});

test("runs are searched by title in any letter case, page by page, and not by redacted text", async () => {
  const { runtime } = setUp(() => "Done", [], { redact: ["4711"] });
  for (const input of ["Refund Ärger 1", "退款订单", "refund ärger 2", "pin 4711"]) await runtime.run("a", input);
  const titles = async (filter) => (await runtime.runs(filter)).map(({ title }) => title);
  const [first] = await runtime.runs({ search: "ÄRGER", limit: 1 });
  expect(first.title).toBe("refund ärger 2");
  expect(await titles({ search: "ÄRGER", before: first.runId })).toEqual(["Refund Ärger 1"]);
  expect(await titles({ search: "订单" })).toEqual(["退款订单"]);
  expect(await titles({ search: "pin 47" })).toEqual([]);
});

test("agents lists each agent with its tools' schemas and effects", () => {
  const { runtime } = setUp([], [tool("edit", () => "", { effect: () => "write" })], {
    agent: { description: "Edits." },
  });
  expect(runtime.agents()).toMatchObject([
    { name: "a", description: "Edits.", tools: [{ name: "edit", effect: "varies", parameters: { type: "object" } }] },
  ]);
});

test("a listener that edits an event does not edit the run", async () => {
  const onEvent = (event) => event.type === "model.replied" && Object.assign(event.message, { text: "***" });
  const script = [{ text: "Looking", ...call("look") }, "Done"];
  const { runtime, model } = setUp(script, [tool("look", () => "")], { extensions: [{ name: "mask", onEvent }] });
  await runtime.run("a", "Go");
  expect(model.requests[1].messages[1]).toMatchObject({ text: "Looking" });
});

test("the journal has a fingerprint of the prompt once in a run, and again when the tools change; events have none", async () => {
  const script = [call("look"), call("long"), call("look"), "Done"];
  const { runtime } = setUp(script, [tool("look", () => ""), tool("long", () => "x".repeat(20_000))]);
  const run = await runtime.start("a", "Go");
  expect(JSON.stringify(await collect(run.events()))).not.toContain("fingerprint");
  const lines = (await collect(runtime.export({ sessionId: run.sessionId }))).filter((line) =>
    line.includes('"model.replied"'),
  );
  expect(lines.map((line) => line.includes('"fingerprint"'))).toEqual([true, false, true, false]);
  expect(lines[2]).toContain('["read_output",');
  expect(lines.join("")).not.toContain("Be brief.");
});
