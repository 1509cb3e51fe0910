import type { PreparedAgent } from "../../agent/feature.js";
import type { Agent } from "../../core/agent.js";
import type { Entry, EntryBody, RunFinished } from "../../core/entries.js";
import { messageOf } from "../../core/errors.js";
import { fold } from "../../core/fold.js";
import { canonicalJson, stringifyAnything } from "../../core/json.js";
import { limitsOf } from "../../core/limits.js";
import { textOf, type UserMessage } from "../../core/messages.js";
import { runInfoOf } from "../../core/projection.js";
import type { RunState } from "../../core/state.js";
import { flowOf, type StepFinished, type StepStarted } from "../../core/steps.js";
import type { Tool } from "../../core/tool.js";
import { createFlow, type StepRequest } from "../../workflow/flow.js";
import { describeStep, Playback, StepMismatch } from "../../workflow/playback.js";
import type { WorkflowSource } from "../../workflow/program.js";
import { type Change, compareEntries } from "./compare.js";

/** What today's function does with the steps of one recorded run. It is run once, and no step is carried out. */
export class WorkflowReplay {
  /** Step `n` is at `n - 1`. */
  readonly #requests: StepRequest[] = [];
  #mismatch: StepMismatch | undefined;
  #ending: Playback["ending"];
  #lastStep = 0;
  #maxSteps = Number.POSITIVE_INFINITY;
  #finished: RunFinished | undefined;

  /** `entries` are all of the run's. `include` is told of each agent that a step would start. */
  static async of(
    agent: PreparedAgent,
    sessionId: string,
    entries: readonly Entry[],
    include: (agent: Agent) => void,
  ): Promise<WorkflowReplay> {
    const replay = new WorkflowReplay();
    const state = fold(entries);
    const run = state.run as RunState;
    const source = agent.definition.program as WorkflowSource;
    const input = textOf((state.messages[run.inputAt] as UserMessage).content);
    const playback = new Playback(flowOf(state));
    try {
      await playback.catchUp((request) =>
        source.run(
          input,
          createFlow(runInfoOf(run, sessionId), agent.calls.services, (step) => {
            const child = step.kind === "agent" ? step.agent : step.kind === "tool" && step.tool.agent;
            if (child && !source.members.includes(child)) include(child);
            replay.#requests.push(step);
            return request(step);
          }),
        ),
      );
      if (isOwnEnding(run.finished)) await playback.untilEnded();
    } catch (error) {
      if (!(error instanceof StepMismatch)) throw error;
      replay.#mismatch = error;
    } finally {
      playback.close();
    }
    replay.#ending = playback.ending;
    replay.#lastStep = run.steps;
    replay.#maxSteps = limitsOf(run.limits, agent.definition.limits).maxSteps;
    replay.#finished = run.finished;
    return replay;
  }

  /** Today's tool for a recorded step, unless the function has gone another way by then. */
  toolOf(step: number, name: string | null): Tool | undefined {
    const request = this.#requestOf(step);
    return request?.kind === "tool" && request.name === name ? request.tool : undefined;
  }

  checkStep(recorded: StepStarted | StepFinished): Change[] {
    const { step } = recorded;
    const request = this.#requests[step - 1];
    const inputs = recorded.type === "step.started" &&
      request &&
      request.kind !== "step" && { recorded: textOfInput(recorded.input), now: textOfInput(request.input) };
    if (step === this.#mismatch?.step) return [{ kind: "course", summary: this.#mismatch.summary, ...inputs }];
    if (step === this.#maxSteps + 1)
      return [{ kind: "course", summary: "The run now fails (max_steps); in the recording it goes on." }];
    // A live run goes on in spite of these, so they are no mismatch.
    if (!inputs || inputs.recorded === inputs.now || !this.#requestOf(step) || request.name !== recorded.name)
      return [];
    const summary = `Step ${step} is ${describeStep(request)} as before, but with other content.`;
    return [{ kind: request.kind === "agent" ? "prompt" : "course", summary, ...inputs }];
  }

  /** Only the last ending counts: the function is not asked about one that a resume has taken back. */
  checkEnding(recorded: RunFinished): Change[] {
    if (this.#mismatch || recorded !== this.#finished || !isOwnEnding(recorded)) return [];
    if (this.#ending) return compareEntries(withError(recorded), endingEntry(recorded, this.#ending));
    const next = this.#requests[this.#lastStep];
    const now = next ? `goes on to ${describeStep(next)}` : "waits for a step";
    const then = recorded.reason ? `fails (${recorded.reason})` : "completes";
    return [{ kind: "course", summary: `The run now ${now}; in the recording it ${then}.` }];
  }

  #requestOf(step: number): StepRequest | undefined {
    return this.#mismatch && step >= this.#mismatch.step ? undefined : this.#requests[step - 1];
  }
}

/** The function returned or threw. */
function isOwnEnding(finished: RunFinished | undefined): boolean {
  return finished?.status === "completed" || finished?.reason === "workflow_error";
}

function textOfInput(input: StepStarted["input"]): string {
  return typeof input === "string" ? input : canonicalJson(input);
}

function withError(finished: RunFinished): EntryBody {
  return { ...finished, text: finished.error?.message ?? finished.text, output: undefined };
}

function endingEntry({ usage }: RunFinished, ending: NonNullable<Playback["ending"]>): EntryBody {
  const type = "run.finished";
  if ("error" in ending)
    return { type, status: "failed", reason: "workflow_error", usage, text: messageOf(ending.error) };
  const { value = "" } = ending;
  return { type, status: "completed", usage, text: typeof value === "string" ? value : stringifyAnything(value) };
}
