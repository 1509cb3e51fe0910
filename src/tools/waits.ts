import type { ToolStarted } from "../core/entries.js";
import { jobsOf, removal } from "../core/jobs.js";
import type { Wait } from "../core/program.js";
import { keptSignals, signalKey } from "../core/signals.js";
import type { CallState } from "../core/state.js";
import type { Tool } from "../core/tool.js";
import type { ToolWaiting } from "../core/waits.js";
import type { Write } from "../core/write.js";
import { adoptsAnothers, resultForAnother, settleClaim } from "./business-keys.js";
import { withoutChanges } from "./changes.js";
import type { CallHost } from "./host.js";
import { resolveInterrupted } from "./interrupted.js";
import { finishedEntry, outputFor } from "./results.js";

/**
 * Ends a call's wait if its signal has come or its time is up. Otherwise the run must park. The tool's `execute` is
 * never called again. `input` is the call's input as today's schema reads it.
 */
export async function continueWait(
  host: CallHost,
  call: CallState,
  tool: Tool,
  input: unknown,
): Promise<Wait | undefined> {
  const { signal, until } = call.waiting as ToolWaiting;
  if (signal !== undefined) await host.commit(() => signalWrite(host, call, tool, signal));
  if (call.result) return undefined;
  if (call.open || until === undefined || until > host.clock.now()) return {};
  if (signal === undefined) {
    await host.commit(() =>
      resultWrite(host, call, tool, outputFor(call, call.isStep ? undefined : "The wait is over.")),
    );
    return undefined;
  }
  const why = `the signal ${JSON.stringify(signal)} did not come in time`;
  if (call.started?.effect !== "read") return settleOrWait(host, call, tool, input, `${tool.name} ran, but ${why}`);
  await host.commit(() => ({
    entries: [finishedEntry(call, { status: "refused", output: `Timed out: ${why}.` }, tool)],
  }));
  return undefined;
}

/** For a call that may have taken effect and will not be run again. Its `reconcile` may begin a wait. */
export async function settleOrWait(
  host: CallHost,
  call: CallState,
  tool: Tool,
  input: unknown,
  why: string,
): Promise<Wait | undefined> {
  if (await resolveInterrupted(host, call, tool, input, why)) return undefined;
  return call.waiting ? continueWait(host, call, tool, input) : {};
}

/** The signal leaves the store in the write that makes it the result, so it is used once. */
async function signalWrite(host: CallHost, call: CallState, tool: Tool, name: string): Promise<Write | undefined> {
  if (call.result) return undefined;
  const key = signalKey(host.info.tenant, name);
  const [signal] = await keptSignals(jobsOf(host.store, "signals"), key, host.clock.now(), 1);
  if (!signal) return undefined;
  const isAnothers = await adoptsAnothers(host, call.started as ToolStarted);
  const output = outputFor(call, isAnothers ? resultForAnother(call) : signal.data.payload);
  const write = await resultWrite(host, call, tool, output, "signal");
  return { ...write, jobs: [removal(signal)] };
}

async function resultWrite(
  host: CallHost,
  call: CallState,
  tool: Tool,
  output: string,
  via?: "signal",
): Promise<Write> {
  const refusal = call.waiting?.reason;
  const result = refusal ? withoutChanges(call, output, refusal) : ({ status: "ok", output } as const);
  return {
    entries: [{ ...finishedEntry(call, result, tool), ...(via && { via }) }],
    claims: await settleClaim(host.store, host.info.runId, call.started as ToolStarted, output),
  };
}
