import { TSManusError } from "../core/errors.js";
import { checkId } from "../core/ids.js";
import type { Json, JsonObject } from "../core/json.js";
import { checkOptions, is } from "../core/options.js";
import type { Directive, RunEnding, WaitOptions } from "../core/tool.js";

const LONGEST_WAIT_MS = 100 * 365 * 24 * 60 * 60 * 1000;
const DURATION = is.such<number>(
  "milliseconds, from 0 to 100 years",
  (ms) => typeof ms === "number" && ms >= 0 && ms <= LONGEST_WAIT_MS,
);
const WAIT = is.lazy(() => is.options<WaitOptions>({ timeoutMs: DURATION }));

export class EndDirective implements Directive {
  readonly directive = "end";
  readonly ending: RunEnding;

  constructor({ text, gaveUp, files }: RunEnding) {
    this.ending = { text: String(text ?? ""), ...(gaveUp && { gaveUp }), ...(files?.length && { files: [...files] }) };
  }
}

export class AskDirective implements Directive {
  readonly directive = "ask";
  readonly question: string;

  constructor(question: string) {
    this.question = String(question);
  }
}

/**
 * A question whose answer is not the call's result. The run parks, and then `execute` is called again, with `state`
 * and the answer in `ctx.continuation`. So the tool must have nothing under way, and must know what that call repeats.
 */
export class PauseDirective extends AskDirective {
  readonly details: { readonly form?: JsonObject; readonly url?: string };
  readonly state: Json;
  /** The work had begun, and was stopped at the question. */
  readonly isMidway: boolean;

  constructor(question: string, details: PauseDirective["details"], state: Json, isMidway: boolean) {
    super(question);
    this.details = details;
    this.state = state;
    this.isMidway = isMidway;
  }
}

export class WaitDirective implements Directive {
  readonly directive = "wait";
  /** Absent for a sleep. */
  readonly signal: string | undefined;
  readonly ms: number | undefined;

  constructor(signal: string | undefined, ms: number | undefined) {
    this.signal = signal;
    this.ms = ms;
  }
}

export function endRun(ending: RunEnding): Directive {
  return new EndDirective(ending);
}

export function ask(question: string): Directive {
  return new AskDirective(question);
}

export function waitFor(signal: string, options: WaitOptions = {}): Directive {
  checkOptions("waitFor", options, WAIT, "invalid_input");
  return new WaitDirective(checkId("The signal's name", signal), options.timeoutMs);
}

export function sleep(ms: number): Directive {
  if (DURATION.safeParse(ms).success) return new WaitDirective(undefined, ms);
  const given = typeof ms === "number" ? ms : `a value of type ${typeof ms}`;
  throw new TSManusError("invalid_input", `sleep takes milliseconds, from 0 to 100 years. It got ${given}.`);
}
