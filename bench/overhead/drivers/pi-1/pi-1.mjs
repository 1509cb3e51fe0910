// pi takes TypeBox schemas, so this is the fixture's zod schema restated. One Agent is one conversation.
import { Agent } from "@earendil-works/pi-agent-core";
import { streamSimple } from "@earendil-works/pi-ai/api/openai-completions";
import { Type } from "typebox";

export function create({ baseURL, tools, instructions }) {
  const model = {
    id: "mock",
    name: "mock",
    api: "openai-completions",
    provider: "mock",
    baseUrl: baseURL,
    reasoning: false,
    input: ["text"],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 1e7,
    maxTokens: 1e5,
  };
  const piTools = tools.map((t) => ({
    name: t.name,
    label: t.name,
    description: t.description,
    parameters: Type.Object({ query: Type.String(), step: Type.Number(), exact: Type.Boolean() }),
    execute: async (_id, args) => ({ content: [{ type: "text", text: await t.execute(args) }], details: {} }),
  }));
  return {
    async run(prompt, onDelta) {
      const agent = new Agent({
        initialState: { systemPrompt: instructions, model, tools: piTools },
        streamFn: streamSimple,
        getApiKey: () => "mock",
      });
      agent.subscribe(({ assistantMessageEvent: event }) => {
        if (event?.type === "text_delta") onDelta(event.delta);
      });
      await agent.prompt(prompt);
      const last = agent.state.messages.at(-1);
      if (last.errorMessage) throw new Error(last.errorMessage);
      return last.content[0].text;
    },
  };
}
