import { agentTool, defineAgent } from "tsmanus";
import { openTelemetry, structuredLogs } from "tsmanus/telemetry";
import { scriptedModel } from "tsmanus/testing";
import { expect, it } from "vitest";
import { call, calls, setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { pass, reject, setUpTeam } from "../team/support.js";
import { sdk } from "./support.js";

const pay = tool("pay", () => "paid", { effect: "external", approval: true });
const plan = (...ids) =>
  call("submit_plan", {
    tasks: ids.map((id) => ({ id, description: `do ${id} PRIVATE`, dependsOn: [] })),
    finalGoalCheck: "PRIVATE check",
  });

it("an agent that is a tool nests under its own call, at any depth", async () => {
  const { spans } = await sdk();
  const leaf = defineAgent({ name: "leaf", model: scriptedModel(["ok"]) });
  const left = defineAgent({
    name: "left",
    model: scriptedModel([call("leaf", { task: "t" }), "ok"]),
    tools: [agentTool(leaf)],
  });
  const right = defineAgent({ name: "right", model: scriptedModel(["ok"]) });
  const script = [calls(["left", { task: "t" }], ["right", { task: "t" }]), "ok"];
  const { runtime } = setUp(script, [agentTool(left), agentTool(right)], { extensions: [openTelemetry()] });
  const { traceId, sessionId } = await runtime.get((await runtime.run("a", "go")).runId);

  const all = (await spans()).filter(({ name }) => /^(invoke_agent|execute_tool)/.test(name));
  expect(all.map(({ parent, name }) => `${parent} > ${name}`).sort()).toEqual([
    "execute_tool leaf > invoke_agent leaf",
    "execute_tool left > invoke_agent left",
    "execute_tool right > invoke_agent right",
    "invoke_agent a > execute_tool left",
    "invoke_agent a > execute_tool right",
    "invoke_agent left > execute_tool leaf",
    "start_run a > invoke_agent a",
  ]);
  for (const span of all) expect(span).toMatchObject({ traceId, attributes: { "gen_ai.conversation.id": sessionId } });
});

it("a team's members nest under it, hold no span while it waits, and go on under its next span", async () => {
  const { spans, openSpans } = await sdk();
  const { runtime, another } = setUpTeam(
    {
      orchestrator: [plan("x", "y")],
      worker: ({ task, result }) => (task === "x" && !result ? call("pay") : "done"),
      roles: { worker: { tools: [pay] } },
    },
    { extensions: [openTelemetry()] },
  );
  const { runId, requests } = await runtime.run("team", "go");
  await until(() => expect(openSpans()).toEqual([]));
  const before = (await spans("invoke_agent")).length;
  const run = await another().respond(runId, requests[0].id, { approve: true });
  expect((await run.result()).status).toBe("completed");

  const { traceId } = await runtime.get(runId);
  const runs = await spans("invoke_agent");
  for (const stretch of [runs.slice(0, before), runs.slice(before)]) {
    const team = stretch.pop();
    expect(team).toMatchObject({ name: "invoke_agent team", parent: "start_run team" });
    expect(stretch.length).toBeGreaterThanOrEqual(3);
    for (const member of stretch) expect(member).toMatchObject({ traceId, parentSpanId: team.spanId });
  }
  expect(openSpans()).toEqual([]);
});

it("a team's log has one trace, names each child's root, and has none of the plan's words", async () => {
  const lines: any[] = [];
  const write = (level) => (fields) => void lines.push({ level, ...fields });
  const logger = { debug: write("debug"), info: write("info"), warn: write("warn"), error: write("error") };
  const { runtime } = setUpTeam(
    {
      orchestrator: [plan("x")],
      worker: [new Error("PRIVATE failure"), "PRIVATE draft", "PRIVATE result"],
      critic: [reject("PRIVATE feedback"), pass],
    },
    { extensions: [structuredLogs({ logger })] },
  );
  const { status, runId, traceId } = await runtime.get((await runtime.run("team", "PRIVATE goal")).runId);
  expect(status).toBe("completed");
  expect(JSON.stringify(lines)).not.toContain("PRIVATE");
  expect(lines.every((line) => line.traceId === traceId && (line.rootRunId ?? line.runId) === runId)).toBe(true);
  expect(lines.filter(({ event }) => event === "review.result").map((line) => line.pass)).toEqual([false, true, true]);
  expect(lines.filter(({ event, status }) => event === "run.finished" && status === "failed")).toMatchObject([
    { level: "warn", parentRunId: runId },
  ]);
});
