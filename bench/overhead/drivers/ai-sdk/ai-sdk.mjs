import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { isStepCount, ToolLoopAgent, tool } from "ai";
import { z } from "zod";

export function create({ baseURL, tools, instructions, maxTurns }) {
  const agent = new ToolLoopAgent({
    model: createOpenAICompatible({ name: "mock", baseURL, apiKey: "mock" })("mock"),
    instructions,
    tools: Object.fromEntries(
      tools.map((t) => [t.name, tool({ description: t.description, inputSchema: t.schema(z), execute: t.execute })]),
    ),
    stopWhen: isStepCount(maxTurns),
    telemetry: { isEnabled: false },
  });
  return {
    async run(prompt, onDelta) {
      const result = await agent.stream({ prompt });
      for await (const delta of result.textStream) onDelta(delta);
      return result.text;
    },
  };
}
