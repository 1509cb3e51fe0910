import { Agent, OpenAIProvider, Runner, setTraceProcessors, setTracingDisabled, tool } from "@openai/agents";
import { z } from "zod";

setTracingDisabled(true);
setTraceProcessors([]);

export function create({ baseURL, tools, instructions, maxTurns }) {
  const modelProvider = new OpenAIProvider({ baseURL, apiKey: "mock", useResponses: false });
  const runner = new Runner({ modelProvider, tracingDisabled: true });
  const agent = new Agent({
    name: "bench",
    model: "mock",
    instructions,
    tools: tools.map((t) =>
      tool({ name: t.name, description: t.description, parameters: t.schema(z), execute: t.execute }),
    ),
  });
  return {
    async run(prompt, onDelta) {
      const result = await runner.run(agent, prompt, { stream: true, maxTurns });
      for await (const delta of result.toTextStream()) onDelta(delta);
      await result.completed;
      return result.finalOutput;
    },
  };
}
