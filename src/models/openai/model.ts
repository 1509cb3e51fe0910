import type { Model, ModelReply, ModelRequest } from "../../core/model.js";
import { withPath } from "../http/endpoint.js";
import { EventReader } from "../http/event-reader.js";
import { quirksOf } from "../lone-closer.js";
import { httpModel, keyHeader, type ModelSettings } from "../settings.js";
import { Completion } from "./completion.js";
import { ReplyDraft } from "./draft.js";
import { RequestEncoder } from "./request.js";
import { leavingOutRefusedSeals } from "./seals.js";

/** A model behind a Chat Completions endpoint. */
export function chatModel(settings: ModelSettings): Model {
  const { dialect } = settings;
  const encoder = new RequestEncoder(dialect, settings);
  const quirks = quirksOf(dialect.model);
  return httpModel(settings, withPath(settings.url, "/chat/completions"), keyHeader(settings), (endpoint, transport) =>
    leavingOutRefusedSeals(dialect, async (request: ModelRequest): Promise<ModelReply> => {
      const { signal, traceparent, onKeepAlive } = request;
      const { body, nameOf } = encoder.encode(request);
      const draft = new ReplyDraft(endpoint, dialect, request, nameOf, quirks);
      const completion = new Completion(endpoint, draft, dialect.reportsCost);
      return transport.post({
        body,
        signal,
        traceparent,
        onKeepAlive,
        readerFor: (headers) => new EventReader(endpoint, headers, completion),
      });
    }),
  );
}
