const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(?:-|$)/;

/** A W3C `traceparent` in the form of version 00. The standard says to ignore one that is not valid. */
export function readTraceparent(given: unknown): string | undefined {
  const match = typeof given === "string" ? TRACEPARENT.exec(given.trim()) : null;
  return match ? `00-${match[1]}-${match[2]}-${match[3]}` : undefined;
}

/** For a run that nobody gave a trace: the random part of its id is the trace's id, and its second half the span's. */
export function ownTraceparent(runId: string): string {
  return `00-${runId.slice(-32)}-${runId.slice(-16)}-01`;
}

export function traceIdOf(traceparent: string): string {
  return traceparent.slice(3, 35);
}
