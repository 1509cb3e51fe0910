// The product as a user gets it, journal on. The window is wide because no other contender compacts.
import { createRuntime, defineAgent, defineTool } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";
import { sqliteStore } from "tsmanus/sqlite";
import { z } from "zod";

export function create({ baseURL, tools, instructions, maxTurns, file }, effect = "read") {
  const agent = defineAgent({
    name: "bench",
    instructions,
    model: openaiCompatible({ baseURL, model: "mock", apiKey: "mock", contextWindow: 10_000_000 }),
    tools: tools.map((t) =>
      defineTool({ name: t.name, description: t.description, input: t.schema(z), effect, execute: t.execute }),
    ),
    limits: { maxSteps: maxTurns },
  });
  const runtime = createRuntime({ agents: [agent], store: sqliteStore(file) });
  return {
    close: () => runtime.close(),
    async run(prompt, onDelta) {
      const run = await runtime.start("bench", prompt);
      for await (const event of run.events()) if (event.type === "text.delta") onDelta(event.text);
      return (await run.result()).text;
    },
  };
}
