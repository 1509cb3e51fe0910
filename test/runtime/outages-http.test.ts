import { anthropic, openaiCompatible } from "tsmanus/models";
import { expect, test } from "vitest";
import { z } from "zod";
import { claudeServer, text, use } from "../models/claude-server.js";
import { strictChatServer } from "../models/strict-chat-server.js";
import { watchedClock } from "../support/clock.js";
import { chunk } from "../support/model-server.js";
import { collect, setUp, tool } from "../support/runtime.js";

const KEY = "sk-0123456789abcdef";
const callOf = (name, args = {}) => ({ calls: [{ name, arguments: args }] });
const refusal = (response, status, message = "No.", wait = "0") =>
  response.writeHead(status, { "retry-after": wait }).end(JSON.stringify({ error: { message } }));
const down = (_, response) => refusal(response, 503);

async function served(name, script, settings = {}) {
  const server = await strictChatServer(script);
  return { ...server, model: openaiCompatible({ baseURL: server.baseURL, model: name, apiKey: KEY, ...settings }) };
}

test("each model gets its own system prompt, and the journal says which one answered", async () => {
  const light = await served("light", ({ index }, response) => (index ? down(0, response) : callOf("look")), {
    systemPrompt: "/no_think",
  });
  const strong = await served("strong", down, { systemPrompt: "Reasoning: high" });
  const spare = await served("spare", () => "Done.");
  const agent = { model: strong.model, lightModel: light.model, fallback: { models: [spare.model] } };
  const { runtime } = setUp([], [tool("look", () => "x")], { agent });
  const run = await runtime.start("a", "Hi");
  const replies = (await collect(run.events())).filter(({ type }) => type === "model.replied");
  expect(replies.map(({ model, why }) => [model, why])).toEqual([
    [light.model.id, "The request is short."],
    [spare.model.id, expect.stringMatching(/light.*503.*strong.*503/)],
  ]);
  const systems = ["/no_think\n\nBe brief.", "Reasoning: high\n\nBe brief.", "Be brief."];
  expect([light, strong, spare].map(({ requests }) => requests[0].body.messages[0].content)).toEqual(systems);
  expect([(await runtime.prompt(run.id, 1)).system, (await runtime.prompt(run.id, 2)).system]).toEqual([
    systems[0],
    systems[2],
  ]);
});

test("a run goes from a broken stream to rules, to another provider and back, and ends in its schema", async () => {
  const own = await served("own", ({ index }, response) => {
    if (index === 0) return void response.writeHead(200).write(chunk({ content: "Let me" }), () => response.destroy());
    return index === 1 ? refusal(response, 401, `Bad key ${KEY}`) : callOf("final_answer", { days: 3 });
  });
  const claude = await claudeServer(({ index }, response) =>
    index === 0 ? down(0, response) : [text("So."), use("final_answer", { days: "many" })],
  );
  const spare = anthropic("claude", { baseURL: claude.baseURL, apiKey: KEY });
  const fallback = { models: [spare], rules: () => ({ calls: [{ name: "look" }] }) };
  const agent = { model: own.model, fallback, output: z.object({ days: z.int() }), limits: { modelRetries: 0 } };
  const { runtime } = setUp([], [tool("look", () => "x")], { agent });
  const run = await runtime.start("a", "How long?");
  const events = await collect(run.events());
  expect(events.flatMap((event) => (event.type === "model.replied" ? event.model : []))).toEqual([
    "rules",
    spare.id,
    own.model.id,
  ]);
  expect(await run.result()).toMatchObject({ status: "completed", output: { days: 3 }, degraded: { by: "rules" } });
  expect([own.refusals, claude.refusals, JSON.stringify(events).includes(KEY)]).toEqual([[], [], false]);
});

test("a provider's Retry-After holds back another run, and its count of tokens fills the minute", async () => {
  const clock = watchedClock();
  const askedAt: number[] = [];
  const script = (_, response) =>
    askedAt.push(clock.monotonic()) === 1
      ? refusal(response, 429, "Slow down.", "1")
      : { text: "Hi.", usage: { input: 900, output: 100 } };
  const { model } = await served("m", script, { rateLimit: { tokensPerMinute: 1_000 } });
  const { runtime } = setUp([], [], { clock, agent: { model, limits: { modelRetries: 0 } } });
  expect((await runtime.run("a", "Go")).reason).toBe("model_error");
  for (const waits of [[1_000], [59_000, 1_000]]) {
    const run = await runtime.start("a", "Go");
    for (const ms of waits) await clock.untilTimer(ms).then(() => clock.advance(ms));
    expect((await run.result()).text).toBe("Hi.");
  }
  expect(askedAt).toEqual([0, 1_000, 61_000]);
});
