import { expect, it } from "vitest";
import { z } from "zod";
import { collect } from "../support/runtime.js";
import { messagesOf, metric, served } from "./support.js";

const down = () => new Error("no credit on card 4111");
const rules = () => ({ text: '{"n":3}' });

it("a degraded run says so in its result, the list, its last event and the metrics, as the document describes", async () => {
  const agent = { output: z.object({ n: z.int() }), fallback: { rules } };
  const { api } = await served(down, [], { agent, redact: ["4111"] });
  const run = await api.run();
  const told = { status: "completed", output: { n: 3 }, degraded: { by: "rules" } };
  const events = await api.events(run.runId);
  expect([run, (await api.get("/v1/runs")).body.runs[0], events.at(-1)]).toMatchObject([told, told, told]);
  expect(events[1].why).toContain("no credit on card [redacted]");
  expect(await metric(api, 'tsmanus_runs_degraded_total{by="rules"}')).toBe(1);
  const { Run } = (await api.get("/openapi.json")).body.components.schemas;
  expect(Object.keys(run).filter((name) => !(name in Run.properties))).toEqual([]);
});

it.each([
  [{ rules }, ["thought", expect.stringMatching(/^Degraded: .*rules/)], ["complete", '{"n":3}']],
  [{ handOver: true }, ["tool_call", expect.any(String)], ["error", expect.stringContaining("no model is available")]],
])("a JavaManus client is told of the fallback %o", async (fallback, ...last) => {
  const { api } = await served(down, [], { agent: { fallback } });
  const messages = await collect(messagesOf(await api.send("POST", "/api/manus/chat", { prompt: "Go" })));
  expect(messages.slice(-2).map(({ event, data }) => [event, data])).toEqual(last);
});
