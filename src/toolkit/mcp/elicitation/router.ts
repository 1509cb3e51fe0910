import { systemClock } from "../../../core/clock.js";
import type { ToolContext } from "../../../core/tool.js";
import type { Reply } from "./elicitation.js";

/** How long a call that was given up may yet ask something. */
const STRAY_MS = 60_000;
/** What a tool that asks in the middle of a call is told. Some quote it in their result. */
export const STOPPED = "The user cannot answer while this call is open";

export interface Answerer {
  /** Replies to the parameters of `elicitation/create`, or throws. */
  reply(params: unknown): Reply;
  /** A question that may have been this call's was turned down. */
  onTurnedDown(): void;
}

interface Call {
  readonly user: string;
  readonly answer: Answerer;
}

interface Question {
  /** The calls that were under way when it came, and still are. */
  readonly candidates: Set<Call>;
  readonly settle: (asker: Call | undefined) => void;
}

/**
 * Finds the call that a question belongs to, which the protocol of 2025 does not say. A call that asks cannot end
 * before its answer, so it is the one that remains. In any doubt the question is turned down: it may be another user's.
 */
export class QuestionRouter {
  readonly #calls = new Set<Call>();
  readonly #questions = new Set<Question>();
  /** When a call of each user was last given up. */
  readonly #abandoned = new Map<string, number>();

  async during<Result>(ctx: ToolContext, answer: Answerer, send: () => Promise<Result>): Promise<Result> {
    const call = { user: JSON.stringify([ctx.tenant, ctx.user]), answer };
    this.#calls.add(call);
    try {
      return await send();
    } finally {
      this.#calls.delete(call);
      this.#forgetOldCalls();
      if (ctx.signal.aborted) this.#abandoned.set(call.user, systemClock.monotonic());
      for (const question of this.#questions) {
        if (question.candidates.delete(call) && ctx.signal.aborted) question.settle(undefined);
      }
      this.#match();
    }
  }

  /** `withdrawn` aborts when the server no longer waits for the reply. */
  async route(params: unknown, withdrawn: AbortSignal): Promise<Reply> {
    const possible = [...this.#calls];
    const asker = await new Promise<Call | undefined>((resolve) => {
      const settle = (found: Call | undefined): void => {
        this.#questions.delete(question);
        resolve(found);
      };
      const question = { candidates: new Set(possible), settle };
      this.#questions.add(question);
      withdrawn.addEventListener("abort", () => settle(undefined));
      this.#match();
    });
    this.#forgetOldCalls();
    if (asker && [...this.#abandoned.keys()].every((user) => user === asker.user)) return asker.answer.reply(params);
    for (const { answer } of possible) answer.onTurnedDown();
    throw new Error(`${STOPPED}.`);
  }

  #match(): void {
    for (const { candidates, settle } of this.#questions) if (candidates.size <= 1) settle([...candidates][0]);
    const open = [...this.#questions];
    // Every candidate may be waiting for a reply, and then none of them would end.
    if (open.length >= (open.at(-1)?.candidates.size ?? 0)) for (const { settle } of open) settle(undefined);
  }

  #forgetOldCalls(): void {
    for (const [user, at] of this.#abandoned) if (systemClock.monotonic() - at > STRAY_MS) this.#abandoned.delete(user);
  }
}
