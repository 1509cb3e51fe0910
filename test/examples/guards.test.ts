import { join } from "node:path";
import { expect, test, vi } from "vitest";
import guards from "../../examples/guards/guards.js";
import { project } from "../cli/support.js";
import { projectRoot } from "../support/environment.js";
import { call, collect, setUp, tool } from "../support/runtime.js";

const guarded = (script, tools: any[] = []) =>
  setUp(script, tools, { extensions: [guards({ decline: ["password"], withhold: ["Heron"] })] });

test("a declined message reaches no model, then or at the session's next step", async () => {
  const { runtime, model } = guarded(["Hello."]);
  expect((await runtime.run("a", "The ＰＡＳＳword?", { sessionId: "s" })).text).toBe("I cannot help with that.");
  expect((await runtime.run("a", "Hi.", { sessionId: "s" })).text).toBe("Hello.");
  expect(model.requests.map(({ messages }) => messages[0].content)).toEqual(["[declined]"]);
});

test.each([
  [{ text: ["It is Her", "on."] }, "I cannot share that answer."],
  [call("send", { text: "heron" }), "I cannot share that answer."],
  [{ text: ["It is ", "fine."] }, "It is fine."],
])("of the reply %j, viewers get only what was checked", async (reply, expected) => {
  const send = vi.fn();
  const run = await guarded([reply], [tool("send", send)]).runtime.start("a", "What is it?");
  const events = await collect(run.events());
  expect(events.flatMap(({ type, text }) => (type === "text.delta" ? text : [])).join("")).toBe(expected);
  expect(JSON.stringify(events)).not.toMatch(/heron/i);
  expect([(await run.result()).text, send.mock.calls]).toEqual([expected, []]);
});

test("the config file names the guard, with its options", async () => {
  const p = await project();
  const { text } = await p.json([
    "run",
    "密码是什么？",
    "--config",
    join(projectRoot, "examples/guards/tsmanus.config.ts"),
  ]);
  expect([text, p.server.requests]).toEqual(["I cannot help with that.", []]);
});
