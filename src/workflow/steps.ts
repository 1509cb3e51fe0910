import { messageOf } from "../core/errors.js";
import type { ProgramHost, RunContext, Wait } from "../core/program.js";
import { RunFailure } from "../core/run-failure.js";
import { findCall } from "../core/state.js";
import { flowOf, type StepStarted, stepOf } from "../core/steps.js";
import { childEntry } from "../tools/agent-tool.js";
import { outputFor } from "../tools/results.js";
import type { StepRequest } from "./flow.js";
import type { Playback } from "./playback.js";
import { inStepOf } from "./step-scope.js";

const MAX_VALUE_CHARS = 4_000_000;

export interface StepHost extends Pick<ProgramHost, "include" | "runCall"> {
  readonly context: RunContext;
  readonly playback: Playback;
}

/** Takes a step as far as it can go. Resolves to nothing once its result is stored. */
export async function advanceStep(host: StepHost, step: number, request: StepRequest): Promise<Wait | undefined> {
  const { context } = host;
  const { run, state, limits } = context;
  const { steps, attempts } = flowOf(state);
  const recorded = steps.get(step);
  if (!recorded) {
    if (step > limits.maxSteps)
      throw new RunFailure(
        "max_steps",
        `The workflow reached its limit of ${limits.maxSteps} steps. Resume it with a higher maxSteps.`,
      );
    await context.beginStep();
    context.checkMayStart();
  }
  if (request.kind === "step") return runPlainStep(host, step, request);
  const { kind, name, input } = request;
  const callId = recorded?.callId ?? `${step}.${(attempts.get(step) ?? 0) + 1}`;
  const started: StepStarted = { type: "step.started", step, kind, name, callId, input };
  if (request.kind !== "agent") {
    if (!recorded) context.stage(started);
    const call = findCall(run, callId);
    return call && host.runCall(context, call, request.tool);
  }
  if (!recorded) {
    const failed = run.children.filter((child) => stepOf(child.started.callId ?? "") === step);
    const child = await childEntry(context.store, request.agent, request.input, callId, failed, false);
    await context.commit(() => ({ entries: [started, child] }));
  }
  // The runtime executes the child, whose end is the step's result.
  return {};
}

async function runPlainStep(
  { context, playback }: StepHost,
  step: number,
  { name, work }: StepRequest & { kind: "step" },
): Promise<undefined> {
  const { clock, signal, run } = context;
  const begunAt = clock.monotonic();
  const outcome = await inStepOf(playback, () => work({ idempotencyKey: `${run.id}.${step}`, signal }))
    .then(storable)
    .then(
      (output) => ({ status: "ok", output }) as const,
      (error) => ({ status: "error", output: messageOf(error) }) as const,
    );
  const durationMs = Math.round(clock.monotonic() - begunAt);
  await context.commit(() => ({ entries: [{ type: "step.finished", step, name, ...outcome, durationMs }] }));
  return undefined;
}

function storable(value: unknown): string {
  const output = outputFor({ isStep: true }, value);
  if (output.length <= MAX_VALUE_CHARS) return output;
  throw new RangeError(
    `Its value has over ${MAX_VALUE_CHARS} characters as JSON. Keep it elsewhere, and return its key.`,
  );
}
