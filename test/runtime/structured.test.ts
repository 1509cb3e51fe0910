import { Validator } from "@cfworker/json-schema";
import { createRuntime, defineAgent } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, setUp } from "../support/runtime.js";
import { pass, planOf, setUpTeam } from "../team/support.js";

const output = z.object({ city: z.string(), days: z.int().positive().default(1) });
const lastSaid = (model) => model.requests.at(-1).messages.at(-1).content;

test.each([
  call("final_answer", { city: "杭州", days: "3" }),
  '{"city": "杭州", "days": 3}',
  '好的：\n```json\n{"city": "杭州", "days": 3,}\n```',
])("an answer is taken from the tool or from the reply, and is stored (%#)", async (reply) => {
  const { runtime, another } = setUp([reply], [], { agent: { output }, policy: { allowTools: [] } });
  const result = await runtime.run("a", "Go");
  expect(result).toMatchObject({ status: "completed", output: { city: "杭州", days: 3 } });
  expect((await another().get(result.runId)).output).toEqual(result.output);
});

test.each([
  [call("final_answer", { city: 7, days: -1 }), "days:"],
  ['{"days": 2}', "city:"],
  ["It is Hangzhou.", "not JSON"],
  ['{"city": "杭州", "days": 10', "not JSON"],
])("one that does not fit goes back with the cause (%#)", async (reply, cause) => {
  const { runtime, model } = setUp([reply, '{"city": "杭州"}'], [], { agent: { output } });
  expect((await runtime.run("a", "Go")).output).toEqual({ city: "杭州", days: 1 });
  expect(lastSaid(model)).toContain(cause);
  expect(model.requests[1].messages.at(-1)?.role).toBe(typeof reply === "string" ? "user" : "tool");
});

test("a model that never gets it right fails the run, which can be resumed", async () => {
  const { runtime } = setUp(["a", "b", "c", "d", "e", '{"city": "x"}'], [], { agent: { output } });
  const failed = await runtime.run("a", "Go");
  expect([failed.reason, failed.text, failed.output]).toEqual(["invalid_output", "d", undefined]);
  expect((await (await runtime.resume(failed.runId)).result()).status).toBe("completed");
});

test.each([
  [z.array(z.number()), call("final_answer", { answer: [1, 2] }), [1, 2]],
  [{ type: "array", items: { type: "number" } }, "[1, 2]", [1, 2]],
  [z.object({ n: z.string().transform((text) => text.length) }), call("final_answer", { n: "four" }), { n: 4 }],
  [z.boolean(), "false", false],
])("any schema will do (%#)", async (schema: any, reply, expected) => {
  const agent = defineAgent({ name: "a", model: scriptedModel([reply]), output: schema });
  const runtime = createRuntime({ agents: [agent], store: memoryStore() });
  expect((await runtime.run(agent, "Go")).output).toEqual(expected);
});

test("a schema that refers to itself still does so inside the tool's input", async () => {
  const nested = z.array(z.lazy(() => nested));
  const { runtime, model } = setUp([call("final_answer", { answer: [[[]]] })], [], { agent: { output: nested } });
  expect((await runtime.run("a", "Go")).output).toEqual([[[]]]);
  const shown = new Validator(structuredClone(model.requests[0].tools[0].parameters) as any);
  expect([[[[]]], [{ answer: [] }]].map((answer) => shown.validate({ answer }).valid)).toEqual([true, false]);
});

test("a team's answer has a form too", async () => {
  const { runtime } = setUpTeam({
    planner: planOf({ a: [] }),
    output,
    coordinator: [pass, "Hangzhou", '{"city": "杭州"}'],
  });
  expect(await runtime.run("team", "Go")).toMatchObject({ status: "completed", output: { city: "杭州" } });
});

test("a person who takes over is shown the schema, and told when an answer does not fit", async () => {
  const agent = { output: z.object({ days: z.int() }), fallback: { handOver: true, breaker: false } };
  const { runtime } = setUp(() => new Error("down"), [], { agent });
  const answer = async ({ runId, requests }, text) => (await runtime.respond(runId, requests[0].id, { text })).result();
  const first = await runtime.run("a", "How long?");
  expect(first.requests[0]).toMatchObject({ question: expect.stringMatching(/How long.*fits this schema.*"days"/s) });
  const second = await answer(first, "Three days.");
  expect(second.requests[0]).toMatchObject({ question: expect.stringContaining("did not fit") });
  expect(await answer(second, '{"days":3}')).toMatchObject({ output: { days: 3 }, degraded: { by: "person" } });
});
