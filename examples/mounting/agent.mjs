import { createRuntime, defineAgent } from "tsmanus";
import { openaiCompatible } from "tsmanus/models";

const { LLM_API_URL: baseURL, LLM_API_KEY: apiKey, LLM_MODEL: name } = process.env;
const model = openaiCompatible({ baseURL, apiKey, model: name });

export const runtime = createRuntime({ agents: [defineAgent({ name: "assistant", model })] });

export const port = Number(process.env.PORT ?? 3000);

/** Runs that do not end in time are stored, and go on at the next start. */
export function closeOnSigterm(handler) {
  process.once("SIGTERM", async () => {
    await handler.close();
    await runtime.close();
    process.exit(0);
  });
}
