import { agentTool, defineAgent } from "tsmanus";
import { scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { call, collect, tool } from "../support/runtime.js";
import { pass, seen, setUpTeam, submit } from "./support.js";

function twoLevels(options = {}) {
  const helper = defineAgent({
    name: "helper",
    model: scriptedModel((request) => ({ text: ["pin 47", `11 ${seen(request).brief}`] })),
  });
  const worker = ({ task, result }) => result ?? call("helper", { task });
  const coordinator = ({ result }) => (result ? { text: ["The ", "answer."] } : pass);
  return setUpTeam(
    { orchestrator: () => submit({ a: [], b: [] }), tools: [agentTool(helper)], worker, coordinator },
    options,
  );
}

const stored = (events) => events.filter(({ cursor }) => cursor);

test("events cover the children, in one order for every reader, and any cursor gives exactly the rest", async () => {
  const { runtime, another } = twoLevels();
  const run = await runtime.start("team", "Go");
  const live = stored(await collect(run.events()));
  const replied = live.filter(({ type }) => type === "model.replied");
  expect([replied.length, new Set(replied.map(({ runId }) => runId)).size]).toEqual([11, 8]);
  expect(live.filter(({ type }) => type.startsWith("run.")).map(({ type }) => type)).toEqual([
    "run.started",
    "run.finished",
  ]);
  const later = await another().open(run.id);
  for (const [index, { cursor }] of live.entries()) {
    expect(await collect(later.events({ after: cursor }))).toEqual(JSON.parse(JSON.stringify(live.slice(index + 1))));
  }
});

test("only the answer is streamed as the run's text, and children's text is redacted too", async () => {
  const { runtime } = twoLevels({ redact: ["4711"] });
  const run = await runtime.start("team", "Go");
  const events = await collect(run.events());
  const textOf = (wanted) => events.flatMap(({ type, text }) => (type === wanted ? text : [])).join("");
  expect(textOf("text.delta")).toBe("The answer.");
  expect(textOf("child.delta")).toContain("[redacted]");
  expect(JSON.stringify(events)).not.toContain("4711");
  expect(new Set(events.map(({ traceId }) => traceId)).size).toBe(1);
});

test("an extension hears each message of the team once", async () => {
  const heard: string[] = [];
  const { runtime } = twoLevels({ extensions: [{ name: "ear", onEvent: ({ type }) => heard.push(type) }] });
  await runtime.run("team", "Go");
  const count = (type) => heard.filter((each) => each === type).length;
  expect(["task.assigned", "task.completed", "review.requested", "review.result", "child.advanced"].map(count)).toEqual(
    [2, 2, 3, 3, 0],
  );
});

test("children can be read by their user, but are not listed, started, steered or seen by others", async () => {
  const { runtime } = twoLevels();
  const ann = runtime.as({ tenant: "t", user: "ann" });
  const run = await ann.start("team", "Go");
  const { childRunId, childSessionId } = (await collect(run.events())).find(({ type }) => type === "child.started");
  expect((await ann.runs()).map(({ runId }) => runId)).toEqual([run.id]);
  expect(ann.agents().map(({ name }) => name)).toEqual(["team"]);
  expect(await ann.get(childRunId)).toMatchObject({ agent: "team/orchestrator", parentRunId: run.id });
  await expect(runtime.as({ tenant: "u", user: "ann" }).get(childRunId)).rejects.toMatchObject({ code: "not_found" });
  await expect(ann.start("team/worker", "Go")).rejects.toMatchObject({ code: "unknown_agent" });
  const child = await ann.open(childRunId);
  for (const steer of [
    () => ann.start("team", "Go", { sessionId: childSessionId }),
    () => ann.resume(childRunId),
    () => child.send("Hi"),
    child.cancel,
  ]) {
    await expect(steer()).rejects.toThrow(`is part of run ${run.id}`);
  }
});

test("a session is exported and erased with its children", async () => {
  const { runtime, store } = twoLevels();
  const { sessionId } = await runtime.run("team", "Go");
  const lines = (await collect(runtime.export({ sessionId }))).map((line) => JSON.parse(line));
  const sessions = [...new Set(lines.map((line) => line.sessionId))].map((id) => ({
    tenant: "default",
    sessionId: id,
  }));
  expect(sessions).toHaveLength(9);
  expect(await runtime.erase({ sessionId })).toMatchObject({ sessions: 1 });
  expect([await store.listRuns({ limit: 99 }), await store.heads(sessions)]).toEqual([[], Array(9).fill(0)]);
});

test("a team is listed with its members' tools", () => {
  const [look, pay] = [tool("look", () => ""), tool("pay", () => "", { effect: "external" })];
  const { runtime } = setUpTeam({ tools: [look], roles: { cashier: { tools: [look, pay] } } });
  expect(runtime.agents()).toMatchObject([{ name: "team", tools: [{ name: "look" }, { name: "pay" }] }]);
});
