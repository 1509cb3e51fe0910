import type { Briefing, Entry } from "./entries.js";
import type { RunInfo } from "./identity.js";
import type { ModelReply, ModelRequest } from "./model.js";
import type { Tool } from "./tool.js";

/** The parts of a request that the model reads. */
export type Prompt = Pick<ModelRequest, "system" | "messages" | "tools">;

export interface BriefingRequest {
  readonly run: RunInfo;
  readonly input: string;
  /** An earlier run of the session was briefed, and the model still has that. */
  readonly isFollowUp: boolean;
  /** Whether a message that the model still has holds this text. */
  readonly hasTold: (text: string) => boolean;
  readonly signal: AbortSignal;
}

/** An answer with which a run is about to complete. */
export interface ProposedAnswer {
  readonly run: RunInfo;
  readonly startedAt: number;
  readonly text: string;
  /** The model gave it through a tool, and not as a plain reply. */
  readonly isExplicit: boolean;
  /** How often the run's answer has been sent back. */
  readonly rejections: number;
  /** The run's stored entries, in order. */
  readonly entries: () => AsyncIterable<Entry>;
}

export type AnswerReview =
  /** The run completes, and hands these files back unless the model named its own. */
  | { readonly files?: readonly string[] }
  /** The model reads this, and goes on. */
  | { readonly sendBack: string }
  /** The run fails with this message. */
  | { readonly failure: string };

/** Carries tools, calls and results as plain text. The journal and middleware see ordinary calls. */
export interface ActionFormat {
  /** The prompt as the model gets it, with no tools. */
  encode(prompt: Prompt): Prompt;
  /** Sends the encoded request, and reads the calls out of the reply. */
  generate<Request extends ModelRequest>(
    request: Request,
    send: (encoded: Request) => Promise<ModelReply>,
  ): Promise<ModelReply>;
}

/** Where the general agent takes part in the loop. */
export interface AgentHooks {
  /** Its result is stored, so that every later prompt begins the same way. It must not throw. */
  readonly brief?: (request: BriefingRequest) => Promise<Briefing>;
  readonly review?: (answer: ProposedAnswer) => Promise<AnswerReview>;
  readonly actions?: ActionFormat;
  /** Gives a tool that has `usesFiles` the agent's workspace. */
  readonly equip?: (tool: Tool) => Tool;
}
