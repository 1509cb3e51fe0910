import { isRecord, type Json, type JsonObject } from "../../core/json.js";
import type { AssistantMessage, ToolCall } from "../../core/messages.js";
import type { Speaker } from "./dialect.js";

/** What this adapter keeps in `echo`, under the provider's name. Journals hold it, so it may only grow. */
export type Echo = {
  /** The field that the reasoning came in. The text itself is the message's `reasoning`. */
  reasoningField?: string;
  /** Signed or encrypted fields, which only `model` can verify. */
  sealed?: JsonObject;
  model?: string;
  /** The block of `sealed.reasoning_details`, and its key, whose text is the message's `reasoning`. */
  reasoningAt?: [index: number, key: string];
  /** The call's id has a form that other providers refuse, and this one may depend on. */
  ownId?: true;
};

/** Google's documented stand-in for the signature of a call that Gemini did not make. */
const UNSIGNED: JsonObject = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

/** The value for a message's or call's `echo`, or `undefined` where there is nothing to keep. */
export function storedEcho(speaker: Speaker, echo: Echo): JsonObject | undefined {
  if (Object.keys(echo).length === 0) return undefined;
  return { [speaker.provider]: echo.sealed ? { ...echo, model: speaker.model } : echo };
}

export function ownEcho(speaker: Speaker, holder: AssistantMessage | ToolCall): Echo | undefined {
  const echo = holder.echo?.[speaker.provider];
  return isRecord(echo) ? (echo as Echo) : undefined;
}

/** The fields to put back on an assistant message. */
export function messageFields(speaker: Speaker, message: AssistantMessage): JsonObject | undefined {
  const echo = ownEcho(speaker, message);
  if (!echo && !speaker.needsReasoning) return undefined;
  const reasoning = message.reasoning ?? "";
  const fields: Record<string, Json> = { ...sealedFields(speaker, echo) };
  if (echo?.reasoningField) fields[echo.reasoningField] = reasoning;
  if (speaker.needsReasoning) fields.reasoning_content ??= "";
  if (echo?.reasoningAt && Array.isArray(fields.reasoning_details)) {
    const [index, key] = echo.reasoningAt;
    const blocks: readonly JsonObject[] = fields.reasoning_details;
    fields.reasoning_details = blocks.with(index, { ...blocks[index], [key]: reasoning });
  }
  return fields;
}

/** The fields to put back on a call. Gemini signs only the first call of a turn. */
export function callFields(speaker: Speaker, call: ToolCall, isFirst: boolean): JsonObject | undefined {
  return sealedFields(speaker, ownEcho(speaker, call)) ?? (speaker.needsSignature && isFirst ? UNSIGNED : undefined);
}

function sealedFields(speaker: Speaker, echo: Echo | undefined): JsonObject | undefined {
  return echo?.model === speaker.model ? echo.sealed : undefined;
}
