import type { Entry, RunStarted } from "./entries.js";
import { imagesOf } from "./images.js";
import { type HistoryMessage, type Message, runtimeMessage } from "./messages.js";
import type { DroppedCall, PastEffect } from "./past-effects.js";
import { type Digest, oversizedInputAt, type SessionState, type Versioned } from "./state.js";
import { afterRefusal } from "./withholding.js";

/** The conversation that an edit or a fork goes on from. The entries before it stay as they are. */
export interface Branch {
  /** It begins with this many of the messages that the session had, and `messages` follow them. */
  readonly keep: number;
  readonly messages: readonly Message[];
  readonly digest?: Digest;
  readonly digestAt?: number;
  readonly dropped: readonly DroppedCall[];
  /** For a fork: what its run and the later ones did in the other session, which may be erased. */
  readonly effects?: readonly PastEffect[];
  /** For a fork, whose `messages` hold its run's input: where that is, and the working memory. */
  readonly inputAt?: number;
  readonly memory?: readonly (readonly [string, Versioned])[];
}

/** Some providers refuse a conversation that the model begins. */
const OPENING = "[runtime] The conversation begins.";

/** Makes the messages ready for a run's first step, and gives the place of its input in them. */
export function beginTurn(state: SessionState, { input, history, branch }: Entry & RunStarted): number {
  if (branch) takeBranch(state, branch);
  else if (history) state.messages = imported(history);
  else endTurn(state);
  if (branch?.inputAt !== undefined) return branch.inputAt;
  const message = { role: "user", content: input } as const;
  if (imagesOf(message).length > 0) state.hasImages = true;
  return state.messages.push(message) - 1;
}

/** Leaves the messages as the session's next run finds them. */
export function endTurn(state: SessionState): void {
  dropOversizedInput(state);
  if (state.run?.finished?.refused) state.messages = afterRefusal(state.messages);
  deliverInbox(state);
}

export function deliverInbox(state: SessionState): void {
  state.messages.push(...state.inbox);
  state.inbox = [];
}

function imported(history: readonly HistoryMessage[]): Message[] {
  const messages = history.map(
    ({ role, text }): Message => (role === "user" ? { role, content: text } : { role, text, calls: [] }),
  );
  return history[0]?.role === "assistant" ? [runtimeMessage(OPENING), ...messages] : messages;
}

function takeBranch(state: SessionState, { keep, messages, digest, digestAt, memory = [] }: Branch): void {
  state.messages = [...state.messages.slice(0, keep), ...messages];
  state.inbox = [];
  state.digest = digest;
  state.digestAt = digestAt;
  state.calibration = { ...state.calibration, estimate: 0 };
  if (messages.some((message) => imagesOf(message).length > 0)) state.hasImages = true;
  for (const [key, versioned] of memory) state.memory.set(key, versioned);
}

/** An input that the provider refused for its size would make every later prompt of the session too long. */
function dropOversizedInput(state: SessionState): void {
  const at = oversizedInputAt(state);
  if (at === undefined) return;
  // With the session's first request goes all that followed from it, so that the next input becomes the first.
  state.messages = at === 0 ? [] : state.messages.toSpliced(at, 1);
  if (at === 0) state.digestAt = undefined;
  else if (state.digestAt !== undefined && state.digestAt > at) state.digestAt--;
}
