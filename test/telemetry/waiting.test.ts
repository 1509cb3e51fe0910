import { createRuntime, defineAgent, defineWorkflow } from "tsmanus";
import { openTelemetry, structuredLogs } from "tsmanus/telemetry";
import { fakeClock, memoryStore, scriptedModel } from "tsmanus/testing";
import { expect, it, onTestFinished } from "vitest";
import { HOUR, START } from "../waiting/support.js";
import { sdk } from "./support.js";

/** All that is content has the word "private" in it. */
async function runWith(extension) {
  const helper = defineAgent({ name: "helper", model: scriptedModel(["private answer"]) });
  const claim = defineWorkflow({
    name: "claim",
    async run(input, flow) {
      await flow.step("rate", () => "private rate");
      await flow.step("broken", () => Promise.reject(new Error("private error"))).catch(() => {});
      await flow.agent(helper, input);
      return flow.waitFor("private:1042", { timeoutMs: HOUR });
    },
  });
  const options = { store: memoryStore(), clock: fakeClock(START), extensions: [extension] };
  const runtime = createRuntime({ agents: [claim], ...options });
  onTestFinished(() => runtime.close());
  const { runId } = await runtime.run(claim, "private input");
  await runtime.signal("private:1042", "private payload");
  await (await runtime.open(runId)).result();
  await runtime.close();
}

async function linesWith(options) {
  const lines: any[] = [];
  const at = (level) => (fields) => lines.push({ level, ...fields });
  const logger = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
  await runWith(structuredLogs({ logger, ...options }));
  return lines;
}

it("logs steps and waits, without content", async () => {
  const lines = await linesWith({});
  expect(lines.filter(({ event }) => /^step\.|^tool\.(waiting|finished)/.test(event))).toMatchObject([
    { level: "info", event: "step.finished", step: 1, name: "rate", status: "ok" },
    { level: "warn", event: "step.finished", step: 2, name: "broken", status: "error" },
    { event: "step.started", step: 3, kind: "agent", name: "helper" },
    { event: "step.started", step: 4, kind: "waitFor", callId: "4.1" },
    { event: "tool.waiting", callId: "4.1", waitsFor: "signal", until: START + HOUR },
    { event: "tool.finished", callId: "4.1", via: "signal" },
  ]);
  expect(JSON.stringify(lines)).not.toContain("private");
});

it("logs a signal's name and a step's error when asked", async () => {
  const lines = await linesWith({ content: true, causes: true });
  expect(lines.find(({ event }) => event === "tool.waiting").content).toEqual({ signal: "private:1042" });
  expect(lines.find(({ name }) => name === "broken").cause).toBe("private error");
});

it("traces steps and waits in one trace, without content", async () => {
  const { spans, exported, openSpans } = await sdk();
  await runWith(openTelemetry());
  const parent = "invoke_agent claim";
  expect(await spans("run_step")).toMatchObject([
    { name: "run_step rate", parent, failed: false, attributes: { "tsmanus.step": 1 } },
    { name: "run_step broken", parent, failed: true },
  ]);
  expect([await spans("invoke_agent helper"), await spans("execute_tool")]).toMatchObject([[{ parent }], [{ parent }]]);
  const stretches = await spans(parent);
  expect(stretches.map(({ events }) => events.map(({ name }) => name))).toEqual([
    ["tool.waiting"],
    ["signal.received"],
  ]);
  expect(stretches[0].events[0].attributes).toContainEqual({
    key: "tsmanus.wait.for",
    value: { stringValue: "signal" },
  });
  expect(new Set((await spans()).map(({ traceId }) => traceId)).size).toBe(1);
  expect(exported()).not.toContain("private");
  expect(openSpans()).toEqual([]);
});
