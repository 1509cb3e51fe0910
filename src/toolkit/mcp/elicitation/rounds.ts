import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../core/errors.js";
import { isRecord } from "../../../core/json.js";
import type { ToolContext } from "../../../core/tool.js";
import { isAboutLostReply, isAboutOutput } from "../failures.js";
import type { CallOutcome, Sent } from "../outcome.js";
import { type Elicitation, type Reply, readElicitation } from "./elicitation.js";
import { type Answerer, STOPPED } from "./router.js";

const MAX_ROUNDS = 10;
const MAX_QUESTIONS = 20;
const MAX_STATE_CHARS = 1_000_000;
/** Before a server that wants nothing but another request gets it. */
const RETRY_MS = 250;

type Keyed = readonly [key: string, asked: Elicitation];

/** A call between two of its sends. The journal holds it, so any process can go on from it. */
export type Pause = {
  /**
   * - `input`: the server has ended the call with `input_required`, and goes on from the replies and its own state.
   * - `visit`: it has not begun the call, and wants a page opened first.
   * - `restart`: it asked in the middle of the call, which was stopped there. Only a new call can bring the reply.
   */
  readonly how: "input" | "visit" | "restart";
  /** The first is put to the user. */
  readonly open: readonly Keyed[];
  readonly replies: readonly (readonly [...Keyed, Reply])[];
  readonly requestState?: string;
  readonly round: number;
};

/** What a send carries beside the call itself. */
export interface Followup {
  readonly inputResponses?: Readonly<Record<string, Reply>>;
  readonly requestState?: string;
}

export interface Peer {
  readonly label: string;
  mask(text: string): string;
  send(followup: Followup | undefined, answer: Answerer): Promise<Sent>;
}

/** Takes a call to its result, or to the next question for its user. Nothing stays open at the server meanwhile. */
export async function takeRounds(peer: Peer, ctx: ToolContext): Promise<CallOutcome> {
  let pause = ctx.continuation?.state as Pause | undefined;
  if (pause) {
    const [asked, ...open] = pause.open as [Keyed, ...Keyed[]];
    const reply = await (await import("./answer.js")).readAnswer(asked[1], ctx.continuation?.answer ?? "");
    if (typeof reply === "string") return { kind: "asks", pause, problem: reply };
    if (reply.action !== "accept" && pause.how !== "input") {
      const reason = `Not done. The user declined what the ${peer.label} asked: ${asked[1].message}`;
      return { kind: "rejected", reason };
    }
    pause = { ...pause, open, replies: [...pause.replies, [...asked, reply]] };
  }
  while (!pause?.open.length) {
    const next = await sendOnce(peer, pause);
    if (next.kind !== "asks") return next;
    pause = next.pause;
    if (pause.round > MAX_ROUNDS)
      return { kind: "rejected", reason: `Not done. The ${peer.label} asked again after ${MAX_ROUNDS} answers.` };
    if (pause.open.length > 0) return next;
    await sleep(RETRY_MS, undefined, { signal: ctx.signal });
  }
  return { kind: "asks", pause };
}

async function sendOnce(peer: Peer, last: Pause | undefined): Promise<CallOutcome> {
  const unused = last && last.how !== "input" ? [...last.replies] : [];
  const used: typeof unused = [];
  let unanswered: Elicitation | undefined;
  let wasTurnedDown = false;
  // A reply holds only for the very question that the user read: a price in it may have changed.
  const reply: Answerer["reply"] = (params) => {
    const asked = readElicitation(params, peer.mask);
    const at = unused.findIndex(([, earlier]) => isDeepStrictEqual(earlier, asked));
    const [known] = at < 0 ? [] : unused.splice(at, 1);
    if (known) {
      used.push(known);
      return known[2];
    }
    unanswered ??= asked;
    // An error ends a tool where it asked. After "cancel", many go on without the answer.
    throw new Error(`${STOPPED}.`);
  };
  const onTurnedDown = (): void => {
    wasTurnedDown = true;
  };
  const sent = await peer.send(last?.how === "input" ? followupOf(last) : undefined, { reply, onTurnedDown });
  const round = (last?.round ?? 0) + 1;
  if (sent.kind === "input" || sent.kind === "visit") {
    try {
      const open = questionsIn(sent, peer);
      const pause = { how: sent.kind, open, round: open.length > 0 ? round : round - 1 };
      const kept = sent.kind === "input" ? { replies: [], requestState: sent.requestState } : { replies: used };
      return { kind: "asks", pause: { ...pause, ...kept } };
    } catch (error) {
      return { kind: "rejected", reason: `Not done. The ${peer.label} needs input, but ${messageOf(error)}.` };
    }
  }
  if (!unanswered && wasTurnedDown && hasStopped(sent)) {
    const reason = `The ${peer.label} asked a question, and did not say for which of its calls. This one stopped midway.`;
    return { kind: "lost", reason };
  }
  if (!unanswered) return sent;
  const pause: Pause = { how: "restart", open: [["", unanswered]], replies: used, round };
  if (hasStopped(sent)) return { kind: "asks", pause };
  return sent.kind === "answered" ? { kind: "asks", pause, wentOn: sent } : sent;
}

function followupOf({ replies, requestState }: Pause): Followup {
  const inputResponses = Object.fromEntries(replies.map(([key, , reply]) => [key, reply]));
  return { ...(replies.length > 0 && { inputResponses }), ...(requestState !== undefined && { requestState }) };
}

function questionsIn(sent: Sent & { kind: "input" | "visit" }, { mask }: Peer): Keyed[] {
  const requests = Object.entries(sent.requests);
  if (requests.length > MAX_QUESTIONS) throw new Error(`it has over ${MAX_QUESTIONS} questions at once`);
  if ((sent.requestState?.length ?? 0) > MAX_STATE_CHARS)
    throw new Error(`its state has over ${MAX_STATE_CHARS} characters`);
  return requests.map(([key, request]) => {
    if (isRecord(request) && request.method === "elicitation/create")
      return [key, readElicitation(request.params, mask)];
    throw new Error("what it wants is no question for the user. Sampling and roots are not supported");
  });
}

/** The tool ended at its question. Some report an error as a plain result, which then quotes it. */
function hasStopped(sent: CallOutcome): boolean {
  if (sent.kind !== "answered") return sent.kind === "rejected" || ("reason" in sent && sent.reason.includes(STOPPED));
  const text = (sent.result.content ?? []).map((block) => (block.type === "text" ? block.text : "")).join("\n");
  return text.includes(STOPPED) || (sent.result.isError === true && !isAboutOutput(text) && !isAboutLostReply(text));
}
