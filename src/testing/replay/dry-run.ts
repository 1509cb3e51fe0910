import type { AnswerReview } from "../../core/agent-hooks.js";
import type { Entry, EntryBody } from "../../core/entries.js";
import type { ModelCall } from "../../core/extension.js";
import type { ModelSizes } from "../../core/fingerprint.js";
import { Halt } from "../../core/halt.js";
import type { ModelReply } from "../../core/model.js";
import type { CallState, RunState, SessionState } from "../../core/state.js";
import type { SessionKey } from "../../core/store.js";
import type { Decide } from "../../core/write.js";
import type { PreparedAgent } from "../../agent/prepare.js";
import { ChildSupervisor } from "../../runtime/children/supervisor.js";
import { RunExecution } from "../../runtime/execution/execution.js";
import { Engine } from "../../runtime/engine.js";
import { Journal } from "../../runtime/journal.js";

const NEVER = Number.POSITIVE_INFINITY;
const PLACEHOLDER_RESULT: CallState["result"] = { status: "ok", content: "", hash: "", polling: false, outputId: "" };

/** A point in a recorded run. */
export interface ReplayPoint {
  readonly session: SessionKey;
  readonly state: SessionState;
  /** What was written next. */
  readonly recorded: Entry;
  readonly sizes: ModelSizes | undefined;
  /** History has just been compacted for this step, which is not done twice. */
  readonly isCompacted: boolean;
}

/** Children have journals of their own, which are replayed by themselves. */
class IdleBrood extends ChildSupervisor {
  override schedule(): void {}
}

/** It stores nothing. Since no call starts before its intent is stored, no tool can run on it. */
class DryJournal extends Journal {
  onWrite: (entries: readonly EntryBody[]) => void = () => {};

  override async commit(_runId: string, decide: Decide): Promise<void> {
    const { entries = [] } = (await decide(this.state)) ?? {};
    if (entries.length === 0) return;
    this.onWrite(entries);
    throw new Halt();
  }

  override stage(_runId: string, body: EntryBody): void {
    this.onWrite([body]);
    throw new Halt();
  }
}

/** Takes a run over at any point, as after a crash, to see what the loop would write next. */
export class Rehearsal extends Engine {
  override broodFor(parent: RunExecution): ChildSupervisor {
    return new IdleBrood(this, parent);
  }

  override async checkAncestors(): Promise<void> {}

  async nextWrite(agent: PreparedAgent, point: ReplayPoint): Promise<readonly EntryBody[]> {
    const callId = callIdOf(point.recorded);
    const journal = new DryJournal(this, point.session);
    journal.state = { ...point.state, inbox: [], run: runFor(point.state.run as RunState, callId) };
    if (point.isCompacted) journal.state.window = undefined;
    let written: readonly EntryBody[] | undefined;
    journal.onWrite = (entries) => {
      if (entries.some((entry) => [callId, undefined].includes(callIdOf(entry)))) written ??= entries;
    };
    await new RunExecution(this, stubAgent(agent, point), journal).ended;
    return written ?? [];
  }
}

export function callIdOf(entry: EntryBody): string | undefined {
  if (entry.type === "request.opened") return entry.request.callId;
  return entry.type === "tool.started" || entry.type === "tool.finished" ? entry.callId : undefined;
}

/** The run with this call next in line, and with nothing in it that the clock decides. */
function runFor(run: RunState, callId: string | undefined): RunState {
  const at = run.turn?.calls.findIndex(({ id }) => id === callId) ?? 0;
  const calls = run.turn?.calls.map((call, index) =>
    index < at || call.started || call.open ? { ...call, open: undefined, result: PLACEHOLDER_RESULT } : call,
  );
  const children = run.children.map((child) => ({
    ...child,
    requests: child.requests.map((request) => ({ ...request, expiresAt: NEVER })),
  }));
  return {
    ...run,
    turn: run.turn && calls && { ...run.turn, calls },
    children,
    crashes: 0,
    limits: { ...run.limits, stepTimeoutMs: NEVER },
    parent: run.parent && { ...run.parent, timeoutMs: undefined },
  };
}

/** The agent with the recording in the place of its models and its memory. */
function stubAgent(agent: PreparedAgent, { state, recorded, sizes, isCompacted }: ReplayPoint): PreparedAgent {
  const { model, lightModel, route, fallback, memory, compaction, hooks, ...definition } = agent.definition;
  const answer = async ({ purpose }: Pick<ModelCall, "purpose">): Promise<ModelReply> => {
    const summary = purpose === "summary" && recorded.type === "context.compacted" ? recorded.summary : undefined;
    return { message: { role: "assistant", text: summary ?? "", calls: [] } };
  };
  const stand = {
    id: state.window?.model ?? model.id,
    contextWindow: isCompacted ? NEVER : (sizes ?? model).contextWindow,
    maxOutputTokens: (sizes ?? model).maxOutputTokens,
    generate: () => answer({ purpose: "step" }),
  };
  // The workspace is gone, so the recording says how the answer was judged.
  const review = async (): Promise<AnswerReview> =>
    recorded.type === "run.noted" && recorded.rejects === "work"
      ? { sendBack: recorded.text }
      : { files: recorded.type === "run.finished" ? recorded.files : undefined };
  return {
    ...agent,
    definition: {
      ...definition,
      model: stand,
      compaction: isCompacted ? undefined : compaction,
      hooks: { actions: hooks?.actions, review: hooks?.review && review },
    },
    modelMiddleware: [answer],
    calls: { ...agent.calls, ignoresConcerns: true },
  };
}
