import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { z } from "zod";

export function create({ baseURL, tools, instructions, maxTurns }, checkpointer) {
  const agent = createAgent({
    model: new ChatOpenAI({ model: "mock", apiKey: "mock", useResponsesApi: false, configuration: { baseURL } }),
    systemPrompt: instructions,
    tools: tools.map((t) => tool(t.execute, { name: t.name, description: t.description, schema: t.schema(z) })),
    checkpointer,
  });
  return {
    async run(prompt, onDelta) {
      const stream = await agent.stream(
        { messages: [{ role: "user", content: prompt }] },
        {
          streamMode: ["messages", "values"],
          recursionLimit: maxTurns * 2,
          configurable: { thread_id: crypto.randomUUID() },
        },
      );
      let state;
      for await (const [mode, data] of stream) {
        if (mode === "values") state = data;
        else if (data[0].type === "ai" && data[0].content) onDelta(data[0].content);
      }
      return state.messages.at(-1).content;
    },
  };
}
