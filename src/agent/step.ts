import { FIND_TOOLS } from "../context/tool-offer.js";
import { hasCitations } from "../core/agent.js";
import type { Write } from "../core/write.js";
import type { AgentRun } from "./feature.js";
import { betweenSteps } from "./gates.js";
import { stageReply } from "./seen-system.js";

/** Stores what is due between two steps, such as the run's end. If nothing is, it asks the model. */
export function takeStep(context: AgentRun): Promise<void> {
  const { state, run, limits } = context;
  return betweenSteps(state, run, limits) ? context.commit(() => dueWrite(context)) : modelStep(context);
}

async function dueWrite(context: AgentRun): Promise<Write | undefined> {
  const entry = betweenSteps(context.state, context.run, context.limits);
  const isAnswer = entry?.type === "run.finished" && entry.status === "completed";
  return entry && { entries: [isAnswer ? await context.agent.answer({ context, entry }) : entry] };
}

async function modelStep(context: AgentRun): Promise<void> {
  const { agent, run, calls, prompter, clock } = context;
  await context.beginStep();
  for (const feature of agent.features) {
    const work = feature.beforeReply?.(context);
    if (work) await work;
  }
  const begunAt = clock.monotonic();
  const reply = await agent.reply({ context, model: agent.definition.model });
  const { message, usage, model, why, degraded, withheld, truncated, hiddenTools, swapped } = reply;
  const { failures } = context.meter;
  const wasted = context.meter.end();
  const resolved = message.calls.map(({ name }) => calls.toolbox.resolve(name, hiddenTools));
  const mayReveal = hiddenTools?.length && resolved.some((name) => name === null || name === FIND_TOOLS);
  const fingerprint = prompter.takeFingerprint();
  const offered = prompter.newlyOffered;
  const estimate = usage.estimated || degraded ? undefined : Math.ceil(prompter.estimate);
  prompter.newlyOffered = [];
  stageReply(context, {
    type: "model.replied",
    step: run.steps + 1,
    model,
    message,
    usage,
    durationMs: Math.round(clock.monotonic() - begunAt),
    ...(wasted && { wasted }),
    ...(failures && { failed: { attempts: failures.attempts, durationMs: Math.round(failures.until - begunAt) } }),
    ...(why && { why }),
    ...(degraded && { degraded }),
    ...(estimate !== undefined && { estimate }),
    ...(offered.length > 0 && { offered }),
    ...(fingerprint && { fingerprint }),
    ...(!run.citations &&
      typeof agent.source.tools === "function" &&
      hasCitations(agent.definition) && { citations: true }),
    ...(withheld && { withheld }),
    ...(truncated && { truncated }),
    ...(swapped && { swapped }),
    ...(mayReveal && { hiddenTools }),
    ...(resolved.some((name, index) => name !== message.calls[index]?.name) && { resolved }),
  });
}
