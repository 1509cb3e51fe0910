import type { AssistantMessage, Message, ToolCall } from "../../core/messages.js";
import { refusesReasoning } from "../http/provider-errors.js";
import type { Generate } from "../settings.js";
import type { ModelDialect } from "./dialect.js";
import { ownEcho } from "./echo.js";

/**
 * Only its maker takes signed or encrypted reasoning back, and one name may stand for several makers. After a refusal
 * the request is made again without it, and later requests leave it out of the same messages.
 */
export function leavingOutRefusedSeals(dialect: ModelDialect, generate: Generate): Generate {
  /** Absent until the first refusal, so that other models pay nothing. */
  let unsealed: WeakMap<Message, Message> | undefined;
  const isSealed = (holder: AssistantMessage | ToolCall): boolean => ownEcho(dialect, holder)?.sealed !== undefined;

  function withoutSeal<Holder extends AssistantMessage | ToolCall>(holder: Holder): Holder {
    const { sealed, reasoningAt, ...rest } = ownEcho(dialect, holder) ?? {};
    return sealed ? { ...holder, echo: { [dialect.provider]: rest } } : holder;
  }
  const send: Generate = (request) =>
    generate(
      unsealed ? { ...request, messages: request.messages.map((each) => unsealed?.get(each) ?? each) } : request,
    );

  return (request) =>
    send(request).catch((error: unknown) => {
      if (!refusesReasoning(error)) throw error;
      const blamed = request.messages
        .filter((message) => message.role === "assistant")
        .filter((message) => !unsealed?.has(message) && [message, ...message.calls].some(isSealed));
      if (blamed.length === 0) throw error;
      unsealed ??= new WeakMap();
      for (const message of blamed) {
        unsealed.set(message, { ...withoutSeal(message), calls: message.calls.map(withoutSeal) });
      }
      return send(request);
    });
}
