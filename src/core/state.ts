import type { Limits } from "./agent.js";
import type { Parent } from "./children/entries.js";
import type { PlanState, Round } from "./children/plan.js";
import { type Child, childRequests } from "./children/state.js";
import type { CallStatus, RunFinished, ToolLate, ToolStarted } from "./entries.js";
import type { Identity } from "./identity.js";
import type { Json, JsonObject } from "./json.js";
import type { InitialMemory } from "./memory.js";
import type { ImagePart, Message, ToolCall, UserMessage } from "./messages.js";
import type { ModelSize } from "./model.js";
import type { DroppedCall } from "./past-effects.js";
import type { Request } from "./requests.js";
import type { Degraded } from "./resilience.js";
import type { Conflict, RunStatus, VoidedApproval } from "./result.js";
import type { FlowState } from "./steps.js";
import type { RunEnding } from "./tool.js";
import type { Usage } from "./usage.js";
import type { RunWait, ToolWaiting } from "./waits.js";

export interface Grant {
  readonly requestId: string;
  readonly input: Json;
}

export interface CallState {
  readonly id: string;
  readonly call: ToolCall;
  /** The tool that the call goes to; null if the model named none that exists. */
  readonly tool: string | null;
  /** How many requests it has opened. */
  asked: number;
  open?: Request;
  /** The exact input that an approver approved, and the one that the run's own user confirmed. */
  approved?: Grant;
  confirmed?: Grant;
  /** The fields that those answers changed. They take the place of the model's. */
  edit?: JsonObject;
  /** What the tool's `describe` said. */
  summary?: string;
  /** Its result is a person's answer to a question, or their reason for a denial. */
  fromPerson?: true;
  /** It is a `read` that gave the run's answer. */
  answersRun?: boolean;
  /** A workflow made it, and gets its result as a value. */
  readonly isStep?: true;
  started?: ToolStarted;
  /** Its last attempt ended in a question, so it is not under way, and the next attempt is no repeat. */
  paused?: true;
  /** It may have taken effect before that question, so only a result or a settlement resolves it. */
  mayHaveActed?: true;
  /** What that attempt left for the next, and the answer. */
  continuation?: { readonly state: Json; readonly answer?: string };
  waiting?: ToolWaiting;
  late?: ToolLate;
  result?: {
    readonly status: CallStatus;
    readonly content: string;
    readonly images?: readonly ImagePart[];
    readonly hash: string;
    readonly polling: boolean;
    readonly outputId: string;
  };
}

/** The calls of one reply, until each has its result. */
export interface Turn {
  readonly calls: readonly CallState[];
  readonly truncated: boolean;
  /** No model chose these calls, so any that is not a `read` is denied. */
  readonly readOnly?: boolean;
  /** Tools that results must not name. */
  readonly hiddenTools?: readonly string[];
}

/** What stuck detection compares, for one call. */
export interface CallSignature {
  readonly name: string;
  readonly arguments: string;
  readonly failed: boolean;
  readonly hash: string;
}

export interface RunState {
  readonly id: string;
  agent: string;
  /** These four are as in the run's summary. */
  via?: string;
  readonly replaces?: string;
  readonly forkOf?: string;
  readonly messageId?: string;
  /** Absent where there are none, and in a child, whose `parent` has them. */
  dropped?: readonly DroppedCall[];
  /** How often the conversation has been passed on. */
  transfers?: number;
  /** What its user has written. Read it with `saidIn`. */
  said?: readonly string[];
  voided?: readonly VoidedApproval[];
  readonly identity: Identity;
  readonly context: JsonObject;
  readonly traceparent: string;
  readonly title: string;
  readonly firstSeq: number;
  readonly startedAt: number;
  citations: boolean;
  /** Where the run's input is in `messages`. */
  inputAt: number;
  /** What the request brought for long-term memory. Absent once memory has been consulted. */
  memories?: readonly InitialMemory[];
  /** An answer has been sent back for citing what does not exist. */
  wasCorrected: boolean;
  /** Answers that have been sent back for their form. */
  rejections: number;
  degraded?: Degraded;
  /** The summary at the run's end has been tried. */
  isSummarised: boolean;
  updatedAt: number;
  limits: Limits;
  status: RunStatus;
  owner?: string;
  blockedOn?: string;
  /** Of its last wait. */
  paused?: true;
  /** Of its last wait: the tokens that it lacked. */
  needs?: number;
  /** For a child on a queue: the total that its usage may reach before it must ask its parent for more. */
  allowance?: number;
  /** For a task: how long it had taken when a runtime last let go of it. */
  workedMs?: number;
  readonly hasFolders?: true;
  steps: number;
  usage: Usage;
  /** The last text that the model wrote. */
  text: string;
  turn?: Turn;
  /** Those of its own calls. The list is replaced, never changed, and is absent when empty. */
  waits?: readonly RunWait[];
  /** How the run ends, unless a message arrives first. `cut`: the output cap ended the answer. */
  ending?: RunEnding & {
    readonly cut?: boolean;
    /** A person gave it in a hand-over, whose request showed the messages that wait. */
    readonly isFinal?: true;
  };
  /** The history does not end in something that the model can respond to. */
  needsNudge: boolean;
  /** The runtime has spoken since the last reply. */
  noted: boolean;
  lastTurn?: readonly CallSignature[];
  /** How many turns in a row were the same as `lastTurn`, itself included. */
  repeats: number;
  /** Counts what can end a wait: answers, signals, and wake-ups of children. */
  answers: number;
  /** Owners that died since the run last advanced. */
  crashes: number;
  conflicts: readonly Conflict[];
  /** The requests of calls that were closed with an unknown outcome. They stay open, though the run is over. */
  unsettled?: readonly Request[];
  finished?: RunFinished;
  readonly parent?: Parent;
  /** The session's previous run, if it did not complete. */
  readonly follows?: string;
  children: readonly Child[];
  plan?: PlanState;
  round?: Round;
}

export interface Versioned {
  readonly value?: Json;
  readonly version: number;
}

/** What compaction has kept of the messages that it took out. */
export interface Digest {
  readonly summary: string;
  readonly identifiers: readonly Identifier[];
  readonly userWords: readonly string[];
  /** What long-term memory last recalled. */
  readonly recalled?: string;
  /** The skills that the model has loaded, each with its instructions if they fit. */
  readonly skills?: readonly { readonly name: string; readonly text?: string }[];
}

export interface Identifier {
  readonly value: string;
  /** The key or word that stood before it. */
  readonly label: string;
  /** The model used it. */
  readonly used?: true;
}

/** How our estimates compare with the provider's counts. */
export interface Calibration {
  /** The provider's count divided by our estimate. */
  readonly ratio: number;
  /** Our estimate of the prompt that was counted. 0 once that prompt is no longer the start of the next. */
  readonly estimate: number;
}

/** All that a journal means. Only the session's latest run is in it. */
export interface SessionState {
  /** Whose session it is. */
  user?: string;
  /** The prompt's messages. Well formed whenever the run has no open turn: each call is followed by its result. */
  messages: Message[];
  /** Stands in `messages` at `digestAt`, after the goals. */
  digest?: Digest;
  digestAt?: number;
  calibration: Calibration;
  /** A model's real window, as learned from its refusing a prompt. */
  window?: { readonly model: string; readonly tokens: number };
  /** The model that gave the last reply, if `wrapModel` put it in the place of the agent's own. */
  swapped?: ModelSize;
  /** The hash of the last reply's system prompt, and those of the texts that this journal holds. */
  system?: string;
  storedSystems?: readonly string[];
  /** Some output is no longer whole in `messages`. */
  hasHiddenOutput: boolean;
  /** The session has had an image. */
  hasImages?: boolean;
  /** The tools of which an `exec` call has run. */
  executed?: readonly string[];
  /** Of an agent with many tools, those that the model has been offered, in order. */
  offered: readonly string[];
  /** Messages that wait for the next step. */
  inbox: UserMessage[];
  readonly memory: Map<string, Versioned>;
  /** How many calls other than reads have started, and when one last started or ended. */
  writes: number;
  lastWriteAt: number;
  run?: RunState;
  /** Present if the run is a workflow's, and has begun a step. */
  flow?: FlowState;
}

export function emptySession(): SessionState {
  return {
    messages: [],
    calibration: { ratio: 1, estimate: 0 },
    hasHiddenOutput: false,
    offered: [],
    inbox: [],
    memory: new Map(),
    writes: 0,
    lastWriteAt: 0,
  };
}

export function isUnfinished(status: RunStatus): boolean {
  return status === "running" || status === "waiting";
}

export function findCall(run: RunState, callId: string): CallState | undefined {
  const call = run.turn?.calls[Number(callId.slice(callId.indexOf(".") + 1)) - 1];
  return call?.id === callId ? call : run.turn?.calls.find(({ id }) => id === callId);
}

/** A checkpoint may have only the title. */
export function saidIn(run: RunState): readonly string[] {
  return run.said ?? [run.title];
}

export function droppedCalls({ parent, dropped }: RunState): readonly DroppedCall[] {
  return parent?.dropped ?? dropped ?? [];
}

export function openRequests(run: RunState): Request[] {
  if (!isUnfinished(run.status)) return [];
  return [...(run.turn?.calls.flatMap((call) => call.open ?? []) ?? []), ...run.children.flatMap(childRequests)];
}

/** Where the latest run's input is, if the provider refused it for its size. The next run drops it from the prompt. */
export function oversizedInputAt({ run }: SessionState): number | undefined {
  return run?.steps === 0 && run.finished?.error?.code === "context_overflow" ? run.inputAt : undefined;
}
