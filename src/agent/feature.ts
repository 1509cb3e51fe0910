import type { Agent, FixedAgent } from "../core/agent.js";
import type { EntryBody, ModelReplied, RunFinished } from "../core/entries.js";
import type { Middleware, ModelCall } from "../core/extension.js";
import type { AgentMemory } from "../core/memory.js";
import type { Model, ModelReply } from "../core/model.js";
import type { RunContext, Wait } from "../core/program.js";
import type { Turn } from "../core/state.js";
import type { Tool } from "../core/tool.js";
import type { Withheld } from "../core/withholding.js";
import type { CallSettings } from "../tools/host.js";
import type { Meter } from "./model/meter.js";
import type { Prompter, PromptParts } from "./prompt.js";

/**
 * One ability of the agent loop. Each is a file in `features/`, and `features/index.ts` gives their order.
 * The hooks are listed as a step passes through them.
 */
export interface Feature {
  /** Offered beside the agent's own. */
  readonly tools?: readonly Tool[];
  /** They can be called, but are offered only where they are of use. */
  readonly builtIns?: readonly Tool[];
  /** Added to the system prompt. */
  readonly instructions?: string;
  /** Around carrying out the calls of a reply. */
  readonly wrapTurn?: Middleware<OpenTurn, Wait | undefined>;
  /** Around all that happens between two turns of calls. It may store something first, in place of calling `next`. */
  readonly wrapStep?: Middleware<AgentRun, void>;
  /** Called once it is certain that a model will be asked. */
  readonly beforeReply?: (run: AgentRun) => Promise<unknown> | undefined;
  /** Around getting the step's reply, outside the host's `wrapModel`. It may ask several times, or answer itself. */
  readonly wrapReply?: Middleware<ReplyRequest, Reply>;
  /** Around a request, inside the host's `wrapModel`. It sees the model that is really called. */
  readonly wrapRequest?: Middleware<InnerCall, ModelReply>;
  /** Around the entry that would complete the run. It may give another entry, such as one that sends the answer back. */
  readonly wrapAnswer?: Middleware<ProposedEnding, EntryBody>;
}

/** What an agent has in one runtime, beside its settings. */
export interface Placement {
  /** As the host gave it. */
  readonly source: Agent;
  readonly memory?: AgentMemory;
  /** The agents to which it can pass the conversation. */
  readonly handoffs: readonly Agent[];
}

/** An agent with everything worked out. Where functions give its settings, each run has one of its own. */
export interface PreparedAgent extends PromptParts, Placement {
  readonly definition: FixedAgent;
  /** It has one run's settings, which are not worked out again. */
  readonly isForRun?: true;
  readonly calls: CallSettings;
  /** The host's `wrapModel` functions, the outermost first. */
  readonly modelMiddleware: readonly Middleware<ModelCall, ModelReply>[];
  readonly features: readonly Feature[];
  /** The features' hooks, composed around the loop's own work. */
  turn(open: OpenTurn): Promise<Wait | undefined>;
  step(run: AgentRun): Promise<void>;
  reply(request: ReplyRequest): Promise<Reply>;
  request(call: InnerCall): Promise<ModelReply>;
  answer(ending: ProposedEnding): Promise<EntryBody>;
}

/** A run of an agent, while this process executes it. */
export interface AgentRun extends RunContext {
  readonly agent: PreparedAgent;
  readonly calls: CallSettings;
  readonly prompter: Prompter;
  readonly meter: Meter;
}

export interface OpenTurn {
  readonly context: AgentRun;
  readonly turn: Turn;
}

export interface ReplyRequest {
  readonly context: AgentRun;
  readonly model: Model;
  /** The parts of the history to leave out. */
  readonly withheld?: readonly Withheld[];
  /** Something else can answer, so a model that keeps failing need not be asked. */
  readonly hasAlternative?: boolean;
  /** The prompt is as small as it can be made, so it is sent whatever its size. */
  readonly isCompacted?: boolean;
}

/** The fields of a `model.replied` entry that features decide. */
export type Reply = Pick<
  ModelReplied,
  "message" | "usage" | "model" | "truncated" | "why" | "degraded" | "withheld" | "hiddenTools" | "swapped"
>;

/** A request as the host's middleware has passed it on. */
export interface InnerCall extends ModelCall {
  /** What the loop asked for. */
  readonly origin: ReplyRequest;
  /** Marks an error as the model's own, and not an extension's, and throws it. */
  fail(error: unknown, outcome?: "skipped" | "too_long"): never;
  /** Tells the meter and the watchers that the reply begins again. */
  restart(delayMs: number, reason: string): void;
}

export interface ProposedEnding {
  readonly context: AgentRun;
  readonly entry: RunFinished;
}
