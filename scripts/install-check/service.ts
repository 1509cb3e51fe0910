// A service that uses only the library. The install check and test/bundle.test.ts build it in several ways.
import { createRuntime, defineAgent, defineTool } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";
import { sqliteStore } from "tsmanus/sqlite";

const add = defineTool({
  name: "add",
  description: "Adds two numbers.",
  input: { type: "object", properties: { a: { type: "number" }, b: { type: "number" } }, required: ["a", "b"] },
  effect: "read",
  execute: (input) => (input as { a: number }).a + (input as { b: number }).b,
});

/** Runs an agent, and reads its answer back from the SQLite file with a second runtime. */
export async function answer(): Promise<string> {
  const model = openaiCompatible({ baseURL: process.env.LLM_API_URL as string, model: "scripted" });
  const agents = [defineAgent({ name: "adder", model, tools: [add] })];
  const writer = createRuntime({ agents, store: sqliteStore("service.db") });
  const { runId } = await writer.run("adder", "Add 2 and 3.");
  await writer.close();
  const reader = createRuntime({ agents, store: sqliteStore("service.db") });
  const { status, text, error } = await reader.get(runId);
  await reader.close();
  return `${status}: ${error?.message ?? text}`;
}
