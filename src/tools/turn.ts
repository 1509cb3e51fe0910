import type { EntryBody } from "../core/entries.js";
import { stringifyAnything } from "../core/json.js";
import type { Wait } from "../core/program.js";
import type { CallState, Turn } from "../core/state.js";
import { isDuplicate } from "./business-keys.js";
import { runCall } from "./call.js";
import { earlierOutcome, mayRepeatEarlier } from "./effects.js";
import { isRepeatable, WAITING } from "./execution.js";
import { authorise } from "./gate.js";
import type { CallHost } from "./host.js";
import { type ParsedArguments, parseArguments } from "./input/arguments.js";
import { type CallResult, invalid, type Plan, planCall } from "./plan.js";
import { expiryEntries } from "./requests.js";
import { finishedEntry } from "./results.js";
import type { KnownTool } from "./toolbox.js";
import { continueWait, settleOrWait } from "./waits.js";

const MAX_CALLS_IN_TURN = 256;

/** Calls under way. Only neighbours of one lane overlap; a call with no lane runs alone. */
class CallBatch {
  wait: Wait | undefined;
  #lane: string | undefined;
  #running: Promise<void>[] = [];

  /** Resolves once the call has passed its approval or stopped at it, so that no later call can overtake it. */
  launch(run: (onAuthorised: () => void) => Promise<Wait | undefined>): Promise<void> {
    return new Promise((next) => {
      const done = run(next).then((wait) => {
        this.wait ??= wait;
      });
      this.#running.push(done);
      done.then(next, () => next());
    });
  }

  async enter(lane: string | undefined): Promise<void> {
    if (this.#running.length > 0 && (lane === undefined || lane !== this.#lane)) await this.drain();
    this.#lane = lane;
  }

  /** A halt in one call does not cut its neighbours short: a closing runtime lets them finish. */
  async drain(): Promise<void> {
    for (const settled of await Promise.allSettled(this.#running.splice(0))) {
      if (settled.status === "rejected") throw settled.reason;
    }
  }
}

/** Takes the turn's calls as far as they can go, in order. Every tool that they go to must exist. */
export async function runTurn(host: CallHost, turn: Turn): Promise<Wait | undefined> {
  const expired = (): EntryBody[] => expiryEntries(host.run, host.clock.now());
  if (expired().length > 0) await host.commit(() => ({ entries: expired() }));
  const pending = turn.calls.filter((call) => !call.result);
  const parsed = pending.map((call) => parseArguments(call.call.arguments));
  const rejection = rejectionOf(turn, parsed);
  if (rejection) {
    await host.commit(() => ({ entries: pending.map((call) => finishedEntry(call, rejection)) }));
    return undefined;
  }
  const batch = new CallBatch();
  try {
    for (const [index, call] of pending.entries()) await advance(host, batch, call, parsed[index] as ParsedArguments);
  } finally {
    await batch.drain();
  }
  return batch.wait;
}

/** A reply that was cut off runs nothing: its whole calls may depend on the part that is missing. */
function rejectionOf(turn: Turn, parsed: readonly ParsedArguments[]): CallResult | undefined {
  if (turn.calls.length > MAX_CALLS_IN_TURN) return invalid(`Make at most ${MAX_CALLS_IN_TURN} calls in one reply.`);
  if (!turn.truncated && !parsed.some((each) => each.cutOff)) return undefined;
  const cause = turn.truncated
    ? "Your reply was cut off at the output limit"
    : "Arguments in your reply were cut off (a string or bracket is never closed)";
  return invalid(`${cause}, so none of its calls ran. Send them again whole, or in smaller pieces.`);
}

async function advance(host: CallHost, batch: CallBatch, call: CallState, parsed: ParsedArguments): Promise<void> {
  // Another process may have answered for this call since the turn was read.
  if (call.result) return;
  if (call.open && !call.waiting) {
    batch.wait ??= {};
    return;
  }
  const { toolbox } = host.calls;
  if (call.tool === null)
    return finish(host, call, invalid(toolbox.explainUnknown(call.call.name, host.run.turn?.hiddenTools)));
  const known = toolbox.get(call.tool) as KnownTool;
  const plan = await planCall(call, known, parsed);
  const isPlan = "tool" in plan;
  const { started } = call;
  const input = isPlan ? plan.input : undefined;
  if (call.waiting) {
    const wait = await continueWait(host, call, known.tool, input);
    batch.wait ??= wait;
    return;
  }
  if (started && started.effect !== "read" && !(isPlan && (isRepeatable(started) || call.paused))) {
    await batch.enter(undefined);
    const why = `${call.tool} was running when its process stopped`;
    const wait = await settleOrWait(host, call, known.tool, input, why);
    batch.wait ??= wait;
    return;
  }
  if (!isPlan) return finish(host, call, plan);
  await batch.enter(laneOf(host, plan));
  if (host.run.ending && !started)
    return finish(host, call, { status: "skipped", output: "Not run: an earlier call ended the run." });
  if (batch.wait) await openApproval(host, plan);
  else await batch.launch((onAuthorised) => runCall(host, plan, onAuthorised));
}

/** Behind a wait a call only opens its approval, so that a person sees all of the turn's approvals together. */
async function openApproval(host: CallHost, plan: Plan): Promise<void> {
  const inputText = stringifyAnything(plan.input);
  if (mayRepeatEarlier(host, plan.call, plan.effect) && (await earlierOutcome(host, plan.call, inputText))) return;
  await authorise(host, plan, inputText, async () =>
    (await isDuplicate({ ...plan, host, inputText })) ? WAITING : undefined,
  );
}

function laneOf(host: CallHost, { tool, effect }: Plan): string | undefined {
  if (!host.calls.parallel) return undefined;
  if (effect === "read") return "read";
  return tool.concurrent && !tool.businessKey ? "concurrent" : undefined;
}

function finish(host: CallHost, call: CallState, verdict: CallResult): Promise<void> {
  return host.commit(() => ({ entries: [finishedEntry(call, verdict)] }));
}
