import type { Histogram, Meter } from "@opentelemetry/api";

/** The buckets that the conventions advise for model calls. The wider ones for runs are ours. */
const SECONDS = Array.from({ length: 14 }, (_, power) => 0.01 * 2 ** power);
const RUN_SECONDS = Array.from({ length: 16 }, (_, power) => 0.1 * 2 ** power);
const TOKENS = Array.from({ length: 14 }, (_, power) => 4 ** power);

export type Instruments = Readonly<Record<"run" | "chat" | "firstChunk" | "tokens" | "tool", Histogram>>;

export function createInstruments(meter: Meter): Instruments {
  const histogram = (name: string, unit: string, buckets: number[], description: string): Histogram =>
    meter.createHistogram(name, { unit, description, advice: { explicitBucketBoundaries: buckets } });
  return {
    run: histogram("gen_ai.invoke_agent.duration", "s", RUN_SECONDS, "A run, until it finishes or waits."),
    chat: histogram("gen_ai.client.operation.duration", "s", SECONDS, "A model call, with its retries."),
    firstChunk: histogram(
      "gen_ai.client.operation.time_to_first_chunk",
      "s",
      SECONDS,
      "The wait for a reply to begin.",
    ),
    tokens: histogram(
      "gen_ai.client.token.usage",
      "{token}",
      TOKENS,
      "The tokens that a provider reported for a call.",
    ),
    tool: histogram("gen_ai.execute_tool.duration", "s", SECONDS, "A tool call, with its retries."),
  };
}
