import type { ModelReply, ModelRequest } from "../../core/model.js";
import { BlockDraft } from "../blocks/draft.js";
import { WireHistory } from "../blocks/history.js";
import { leavingOutRefused } from "../blocks/refusals.js";
import type { Endpoint } from "../http/endpoint.js";
import { EventReader } from "../http/event-reader.js";
import type { Transport } from "../http/transport.js";
import { wireJson } from "../openai/transcript.js";
import type { MessagesSettings } from "./model.js";
import { MessageReader } from "./reply.js";
import { requestBody } from "./request.js";

export function generate(
  settings: MessagesSettings,
  endpoint: Endpoint,
  transport: Transport,
  request: ModelRequest,
): Promise<ModelReply> {
  const { dialect } = settings;
  return leavingOutRefused(dialect, request, () => {
    const history = new WireHistory(dialect, request);
    const reader = new MessageReader(endpoint, new BlockDraft(endpoint, dialect, request), history);
    return transport.post({
      body: [Buffer.from(wireJson(requestBody(settings, request, history)))],
      signal: request.signal,
      traceparent: request.traceparent,
      readerFor: (headers) => new EventReader(endpoint, headers, reader),
    });
  });
}
