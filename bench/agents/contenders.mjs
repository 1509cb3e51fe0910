// Each contender runs the same agent (instructions and tools, as TSManus defines them) against the same server.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { Validator } from "@cfworker/json-schema";
import { jsonSchema, stepCountIs, ToolLoopAgent } from "ai";
import { createRuntime } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";
import { memoryStore } from "tsmanus/testing";

const baseURL = process.env.LLM_API_URL ?? "http://127.0.0.1:8091/v1";
const name = process.env.LLM_MODEL ?? "smollm3";
const apiKey = process.env.LLM_API_KEY ?? "none";
const SLOW_MACHINE_MS = 1_800_000;

export function modelWith(maxOutputTokens) {
  return openaiCompatible({ baseURL, model: name, apiKey, maxOutputTokens, temperature: 0 });
}

async function tsmanus(agent, input, maxSteps) {
  const runtime = createRuntime({ agents: [agent], store: memoryStore(), policy: { grantExec: true } });
  const run = await runtime.start(agent, input, { limits: { maxSteps, modelIdleMs: SLOW_MACHINE_MS } });
  const trace = [];
  const calls = [];
  for await (const event of run.events()) {
    if (event.type === "model.replied") {
      trace.push({ said: event.message.text, calls: event.message.calls.map((call) => call.name + call.arguments) });
    }
    if (event.type === "tool.started") calls.push({ tool: event.tool, input: event.input });
    if (event.type === "tool.finished") trace.push({ result: event.output });
  }
  const { status, reason, text, usage } = await run.result();
  await runtime.close();
  return { status, reason, text, calls, trace, tokens: usage.input + usage.output };
}

/** The SDK validates plain JSON Schema only if it is given a validator, so it gets the one that TSManus uses. */
function schemaFor({ input }, { parameters }) {
  const validate = async (value) => {
    if (input["~standard"]) {
      const { issues, value: parsed } = await input["~standard"].validate(value);
      return issues ? { success: false, error: new Error(JSON.stringify(issues)) } : { success: true, value: parsed };
    }
    const { valid, errors } = new Validator(structuredClone(input), "2020-12", false).validate(value);
    return valid ? { success: true, value } : { success: false, error: new Error(errors.map((each) => each.error)) };
  };
  return jsonSchema(parameters, { validate });
}

async function aiSdk(agent, input, maxSteps) {
  const describer = createRuntime({ agents: [agent], store: memoryStore() });
  const [{ tools: specs }] = describer.agents();
  await describer.close();
  const calls = [];
  let ending;
  const state = new Map();
  const context = {
    ...{ runId: "run", sessionId: "session", tenant: "default", user: "user", context: {} },
    state: { get: (key) => state.get(key), set: (key, value) => state.set(key, value), version: () => 0 },
    signal: new AbortController().signal,
    refuse(reason) {
      throw new Error(reason);
    },
    endRun({ text, gaveUp }) {
      ending ??= { status: gaveUp ? "failed" : "completed", text };
      return "Done.";
    },
    ask() {
      ending ??= { status: "waiting", text: "" };
      return "Asked.";
    },
  };
  const tools = agent.tools.map((tool, index) => {
    const execute = async (value) => {
      // Without a sandbox, code needs an approval that nobody is here to give.
      if (await tool.approval?.(value)) return context.ask();
      const callId = String(calls.push({ tool: tool.name, input: value }));
      return tool.execute(value, { ...context, callId, idempotencyKey: callId });
    };
    return [tool.name, { description: tool.description, inputSchema: schemaFor(tool, specs[index]), execute }];
  });
  const result = await new ToolLoopAgent({
    model: createOpenAICompatible({ name: "bench", baseURL, apiKey, includeUsage: true })(name),
    instructions: agent.instructions,
    tools: Object.fromEntries(tools),
    stopWhen: [stepCountIs(maxSteps), () => ending !== undefined],
    maxOutputTokens: agent.model.maxOutputTokens,
    temperature: 0,
    experimental_telemetry: { isEnabled: false },
  }).stream({ prompt: input });
  await result.consumeStream();
  const steps = await result.steps;
  const trace = steps.flatMap(({ text, toolCalls, content }) => [
    { said: text, calls: toolCalls.map((call) => call.toolName + JSON.stringify(call.input)) },
    ...content.flatMap(({ type, output, error }) => (/^tool-[re]/.test(type) ? { result: `${output ?? error}` } : [])),
  ]);
  const { text, finishReason } = steps.at(-1);
  ending ??= finishReason === "stop" ? { status: "completed", text } : { status: "failed", reason: finishReason, text };
  return { ...ending, calls, trace, tokens: (await result.totalUsage).totalTokens };
}

export const CONTENDERS = { tsmanus, "ai-sdk": aiSdk };
