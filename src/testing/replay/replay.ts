import { prepareAgents, sharedBy } from "../../agent/programs.js";
import type { Agent } from "../../core/agent.js";
import type { Entry } from "../../core/entries.js";
import { messageOf, TSManusError } from "../../core/errors.js";
import { apply } from "../../core/fold.js";
import { checkOptions, is } from "../../core/options.js";
import { recordOf } from "../../core/projection.js";
import { emptySession, type RunState } from "../../core/state.js";
import { stepOf } from "../../core/steps.js";
import type { Store } from "../../core/store.js";
import type { RuntimeOptions } from "../../runtime/api.js";
import { Redactor } from "../../runtime/events/redactor.js";
import { checkRuntimeOptions } from "../../runtime/options.js";
import { memoryStore } from "../../stores/memory.js";
import type { Change } from "./compare.js";
import { callIdOf } from "./dry-run.js";
import { type Recording, type RunInStore, readRecording, record } from "./recording.js";
import { type ReplayContext, Walker } from "./walker.js";

/** One way in which today's code departs from a recorded run. */
export interface ReplayDifference {
  /** `prompt`: the model would read something else. `call`: a call would go otherwise. `course`: the run would. */
  readonly kind: "prompt" | "call" | "course";
  /** The replayed run, or a child of it. */
  readonly runId: string;
  readonly agent: string;
  /** The step that was being prepared or carried out. 0 for a team's own decisions. */
  readonly step: number;
  readonly callId?: string;
  readonly summary: string;
  /** The texts that differ, redacted. Recorded tool descriptions are not known. */
  readonly recorded?: string;
  readonly now?: string;
}

export interface ReplayReport {
  readonly runId: string;
  /** What was gone through, children included. */
  readonly steps: number;
  readonly calls: number;
  /** In the order of the run, each where it first shows. Empty if today's code does the same. */
  readonly differences: readonly ReplayDifference[];
}

export interface ReplayOptions {
  /** Passes each call through the extensions' `wrapTool` too, up to where it would start. */
  readonly middleware?: boolean;
}

/**
 * Goes through a recorded run with today's agents and policy. It calls no model, runs no tool and writes nothing.
 * `source` is a run in a store, or the path of a recording. `options` are those of `createRuntime`.
 */
export async function replay(
  source: RunInStore | string,
  options: RuntimeOptions,
  settings: ReplayOptions = {},
): Promise<ReplayReport> {
  checkOptions("replay", settings, is.options<ReplayOptions>({ middleware: is.flag }));
  const recording = typeof source === "string" ? readRecording(source) : await record(source);
  return replayRecording(recording, options, settings);
}

export async function replayRecording(
  recording: Recording,
  options: RuntimeOptions,
  { middleware = false }: ReplayOptions,
): Promise<ReplayReport> {
  checkRuntimeOptions(options);
  const { runId, tenant, sessionId, sessions } = recording;
  const extensions = options.extensions?.map((each) => ({
    name: each.name,
    tools: each.tools,
    wrapTool: middleware ? each.wrapTool?.bind(each) : undefined,
  }));
  const store = await copyOf(recording);
  const shared = sharedBy({ ...options, extensions }, () => store);
  const redactor = new Redactor(options.redact);
  const differences = new Map<string, ReplayDifference>();
  const counts = { steps: 0, calls: 0 };
  const agents = prepareAgents(options.agents, shared);

  const context: ReplayContext = {
    shared,
    agents,
    include(agent: Agent): void {
      if (agents.has(agent.name)) return;
      for (const [name, prepared] of prepareAgents([agent], shared, agents)) agents.set(name, prepared);
    },
    withMiddleware: middleware,
    runIds: new Set([runId]),
    async visit(entry: Entry, run: RunState, changes: readonly Change[]): Promise<void> {
      for (const change of changes) {
        const key = JSON.stringify([run.agent, change]);
        if (!differences.has(key)) differences.set(key, { ...placeOf(entry, run), ...redacted(change) });
      }
      if (entry.type === "model.replied") {
        counts.steps++;
        counts.calls += entry.message.calls.length;
      }
      if (entry.type === "step.started" || entry.type === "step.finished") counts.steps++;
      if (entry.type === "step.started" && entry.kind === "tool") counts.calls++;
      if (entry.type === "child.started") context.runIds.add(entry.childRunId);
      if (entry.type === "child.advanced") await walkers.get(entry.childSessionId)?.walk(entry.upTo);
    },
  };
  function redacted({ recorded, now, ...change }: Change): Change {
    return {
      ...change,
      ...(recorded && { recorded: redactor.text(recorded) }),
      ...(now && { now: redactor.text(now) }),
    };
  }
  const walkers = new Map(
    [...sessions].map(([id, entries]) => [id, new Walker(context, { tenant, sessionId: id }, entries)]),
  );
  // A child that was cut short has entries that its parent never heard of.
  for (const id of new Set([sessionId, ...sessions.keys()])) await walkers.get(id)?.walk();
  return { runId, ...counts, differences: [...differences.values()] };
}

/** `run` has `entry` folded in. */
function placeOf(entry: Entry, run: RunState): Pick<ReplayDifference, "runId" | "agent" | "step" | "callId"> {
  const callId = callIdOf(entry);
  const isAhead = entry.type === "run.noted" || (entry.type === "context.compacted" && entry.trigger !== "run_end");
  // A workflow has several steps under way at once.
  const isStep = entry.type === "step.started" || entry.type === "step.finished";
  const step = isStep ? entry.step : callId ? stepOf(callId) : run.steps + Number(isAhead);
  return { runId: run.id, agent: run.agent, step, ...(callId && { callId }) };
}

/** What the loop reads from a store, such as cited outputs and what earlier attempts did, it finds here. */
async function copyOf({ tenant, sessions }: Recording): Promise<Store> {
  const store = memoryStore();
  for (const [sessionId, entries] of sessions) {
    const state = emptySession();
    let from = 0;
    for (const [index, entry] of entries.entries()) {
      try {
        apply(state, entry);
      } catch (cause) {
        const message = `Entry ${entry.seq} of session "${sessionId}" cannot be read: ${messageOf(cause)}`;
        throw new TSManusError("store_format", message, { cause });
      }
      if (index < entries.length - 1 && entries[index + 1]?.type !== "run.started") continue;
      const run = state.run && recordOf(state.run, sessionId, entry.seq);
      await store.append({ tenant, sessionId, entries: entries.slice(from, index + 1), run });
      from = index + 1;
    }
  }
  return store;
}
