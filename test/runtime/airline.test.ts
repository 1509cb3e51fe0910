import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createRuntime, defineAgent } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";
import { sqliteStore } from "tsmanus/sqlite";
import { expect, it } from "vitest";
import { publicData, scratchDir } from "../support/environment.js";
import { modelServer } from "../support/model-server.js";
import { tool } from "../support/runtime.js";

const END = "(end of the recording)";
const callsIn = (messages) =>
  messages.flatMap((message) =>
    (message.tool_calls ?? []).map(({ function: fn }) => [fn.name, JSON.parse(fn.arguments)]),
  );
const gist = (messages) => messages.map((message) => [message.role, message.content || "", callsIn([message])]);

// The data is from tau-bench (MIT License, copyright 2024 Sierra): GPT-4o talking to simulated customers.
it("replays recorded support conversations over HTTP, call for call", { timeout: 240_000 }, async (context) => {
  const lines = readFileSync(publicData(context, "airline-conversations.jsonl"), "utf8").trim().split("\n");
  const conversations = lines.map((line) => JSON.parse(line).messages);
  let recorded;
  let made;
  let lastSent;
  const server = await modelServer(({ body }) => {
    lastSent = body.messages.slice(1);
    const { content = END, tool_calls = [] } = recorded[lastSent.length] ?? {};
    return { text: content ?? "", calls: tool_calls.map(({ id, function: fn }) => ({ id, ...fn })) };
  });
  const names = new Set<string>(conversations.flatMap(callsIn).map(([name]) => name));
  const tools = [...names].map((name) => {
    const execute = (input, ctx) => {
      const { content } = recorded.filter((message) => message.role === "tool")[made.push([name, input]) - 1];
      return content.startsWith("Error") ? ctx.refuse(content) : content;
    };
    return tool(name, execute, { effect: /^(book|cancel|send|update)_/.test(name) ? "external" : "read" });
  });
  const model = openaiCompatible({ baseURL: server.baseURL, model: "recorded" });
  const instructions = readFileSync(publicData(context, "airline-system-prompt.txt"), "utf8");
  const agent = defineAgent({ name: "airline", instructions, model, tools, limits: { maxSteps: 50 } });
  const runtime = createRuntime({ agents: [agent], store: sqliteStore(join(scratchDir(), "airline.db")) });

  for (const [index, messages] of conversations.entries()) {
    [recorded, made] = [messages, []];
    for (const { role, content } of messages) {
      if (role === "user")
        expect((await runtime.run(agent, content, { sessionId: `c${index}` })).status).toBe("completed");
    }
    expect(made).toEqual(callsIn(messages));
    expect(gist(lastSent)).toEqual(gist(messages));
  }
  await runtime.close();
  expect(conversations.length).toBeGreaterThanOrEqual(100);
});
