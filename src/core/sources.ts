import type { Entry } from "./entries.js";

/** A successful call, as something that an answer can rest on. */
export interface Source {
  readonly id: string;
  readonly runId: string;
  readonly callId: string;
  readonly tool: string;
  readonly at: number;
  /** SHA-256 of the whole output, in hexadecimal. */
  readonly hash: string;
}

/**
 * Names a call's output within its session. The `seq` finds it with one read, and the piece of the hash
 * keeps a guessed id from passing for a real one.
 */
export function outputId({ seq, hash }: { readonly seq: number; readonly hash: string }): string {
  return `src_${seq}_${hash.slice(0, 4)}`;
}

export function seqOfOutput(id: string): number | undefined {
  const digits = /^src_([1-9]\d{0,8})_/.exec(id)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function sourceOf(entry: Entry): Source | undefined {
  if (entry.type !== "tool.finished" || entry.status !== "ok") return undefined;
  const { runId, callId, tool, at, hash } = entry;
  return { id: outputId(entry), runId, callId, tool, at, hash };
}

export const READ_OUTPUT = "read_output";

/** How many characters `presentOutput` may add. */
export const PRESENTATION_CHARS = 120;

/** Stands where a tool has dropped a part of its output for good. */
export function droppedNotice(bytes: number): string {
  return `\n[${bytes} bytes of output were dropped here]\n`;
}

const KEPT_PART = "The middle was not kept. The rest";
const LACKS_MIDDLE = new RegExp(`\\n\\[\\d{1,16} bytes of output were dropped here]\\n|\\n\\[${KEPT_PART}`);

/** `text` is the output, or what the model has read of it. */
export function pointerTo(id: string, text: string): string {
  return `[${LACKS_MIDDLE.test(text) ? KEPT_PART : "The whole output"} can be read or searched with ${READ_OUTPUT}, id "${id}".]`;
}

/** A result as the model reads it. */
export function presentOutput(entry: Entry & { readonly type: "tool.finished" }, withSource: boolean): string {
  const label = withSource && entry.status === "ok" ? `[${outputId(entry)}]\n` : "";
  return (
    label + (entry.shown === undefined ? entry.output : `${entry.shown}\n${pointerTo(outputId(entry), entry.output)}`)
  );
}
