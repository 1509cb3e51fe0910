import type { ModelReplied } from "../../core/entries.js";
import type { Drive } from "./drive.js";
import { callModel } from "./model-call.js";

/** Asks the model for the next step, and records its reply. */
export async function think(drive: Drive): Promise<void> {
  const { agent, state, run, calls } = drive;
  const begunAt = Date.now();
  const prompt = { system: agent.system, messages: [...state.messages], tools: calls.toolbox.specs };
  const { message, usage, truncated, model } = await callModel(drive, agent.definition.model, prompt);
  const resolved = message.calls.map(({ name }) => calls.toolbox.resolve(name));
  const replied: ModelReplied = {
    type: "model.replied",
    step: run.steps + 1,
    model,
    message,
    usage,
    durationMs: Date.now() - begunAt,
    ...(truncated && { truncated }),
    ...(resolved.some((name, index) => name !== message.calls[index]?.name) && { resolved }),
  };
  drive.stage(replied);
}
