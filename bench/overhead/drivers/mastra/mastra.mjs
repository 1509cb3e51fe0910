import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { z } from "zod";

export const createAgent = ({ baseURL, tools, instructions }) =>
  new Agent({
    id: "bench",
    name: "bench",
    instructions,
    model: { id: "mock/mock", url: baseURL, apiKey: "mock" },
    tools: Object.fromEntries(
      tools.map((t) => [
        t.name,
        createTool({ id: t.name, description: t.description, inputSchema: t.schema(z), execute: t.execute }),
      ]),
    ),
  });

/** Streams a run and returns its last turn's text (output.text joins all turns). */
export async function consume(output, onDelta) {
  let text = "";
  for await (const chunk of output.fullStream) {
    if (chunk.type === "error") throw chunk.payload.error;
    if (chunk.type === "tool-result") text = "";
    if (chunk.type !== "text-delta") continue;
    text += chunk.payload.text;
    onDelta(chunk.payload.text);
  }
  return text;
}

export function create(options) {
  const agent = createAgent(options);
  return {
    run: async (prompt, onDelta) => consume(await agent.stream(prompt, { maxSteps: options.maxTurns }), onDelta),
  };
}
