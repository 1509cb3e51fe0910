import { isRecord, type Json, type JsonObject } from "../../core/json.js";
import type { AssistantMessage, ToolCall } from "../../core/messages.js";
import type { ModelDialect } from "./dialect.js";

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
export function storedEcho(dialect: ModelDialect, echo: Echo): JsonObject | undefined {
  if (Object.keys(echo).length === 0) return undefined;
  return { [dialect.provider]: echo.sealed ? { ...echo, model: dialect.model } : echo };
}

export function ownEcho(dialect: ModelDialect, holder: AssistantMessage | ToolCall): Echo | undefined {
  const echo = holder.echo?.[dialect.provider];
  return isRecord(echo) ? (echo as Echo) : undefined;
}

/** The fields to put back on an assistant message. */
export function messageFields(dialect: ModelDialect, message: AssistantMessage): JsonObject | undefined {
  const echo = ownEcho(dialect, message);
  if (!echo && !dialect.needsReasoning) return undefined;
  const reasoning = message.reasoning ?? "";
  const fields: Record<string, Json> = { ...sealedFields(dialect, echo) };
  if (echo?.reasoningField) fields[echo.reasoningField] = reasoning;
  if (dialect.needsReasoning) fields.reasoning_content ??= "";
  if (echo?.reasoningAt && Array.isArray(fields.reasoning_details)) {
    const [index, key] = echo.reasoningAt;
    const blocks: readonly JsonObject[] = fields.reasoning_details;
    fields.reasoning_details = blocks.with(index, { ...blocks[index], [key]: reasoning });
  }
  return fields;
}

/** The fields to put back on a call. Gemini signs only the first call of a turn. */
export function callFields(dialect: ModelDialect, call: ToolCall, isFirst: boolean): JsonObject | undefined {
  return sealedFields(dialect, ownEcho(dialect, call)) ?? (dialect.needsSignature && isFirst ? UNSIGNED : undefined);
}

function sealedFields(dialect: ModelDialect, echo: Echo | undefined): JsonObject | undefined {
  return echo?.model === dialect.model ? echo.sealed : undefined;
}
