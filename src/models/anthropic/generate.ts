import { BlockDraft } from "../blocks/draft.js";
import { WireHistory } from "../blocks/history.js";
import { leavingOutRefused } from "../blocks/refusals.js";
import type { Endpoint } from "../http/endpoint.js";
import { EventReader } from "../http/event-reader.js";
import type { Transport } from "../http/transport.js";
import { wireJson } from "../openai/transcript.js";
import type { Generate } from "../settings.js";
import type { MessagesSettings } from "./model.js";
import { MessageReader } from "./reply.js";
import { requestBody } from "./request.js";

export function connect(settings: MessagesSettings, endpoint: Endpoint, transport: Transport): Generate {
  const { dialect } = settings;
  return (request) =>
    leavingOutRefused(dialect, request, () => {
      const history = new WireHistory(dialect, request);
      const reader = new MessageReader(endpoint, new BlockDraft(endpoint, dialect, request), history);
      return transport.post({
        ...request,
        body: [Buffer.from(wireJson(requestBody(settings, request, history)))],
        readerFor: (headers) => new EventReader(endpoint, headers, reader),
      });
    });
}
