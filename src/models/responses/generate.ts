import { hasCode } from "../../core/errors.js";
import type { ModelReply, ModelRequest } from "../../core/model.js";
import { BlockDraft } from "../blocks/draft.js";
import { WireHistory } from "../blocks/history.js";
import { leavingOutRefused } from "../blocks/refusals.js";
import type { Endpoint } from "../http/endpoint.js";
import { EventReader } from "../http/event-reader.js";
import type { Transport } from "../http/transport.js";
import { wireJson } from "../openai/transcript.js";
import type { Generate, ModelSettings } from "../settings.js";
import { ResponseReader } from "./reply.js";
import { type Extra, requestBody } from "./request.js";

/** How servers refuse each: a model that does not reason has neither, and an unverified organisation no summaries. */
const REFUSED: Readonly<Record<Extra, RegExp>> = {
  summary: /reasoning\.summary|reasoning summar|unknown field .{0,2}summary|parameter: .?reasoning\b[^.]/i,
  encrypted: /encrypted content is not supported|reasoning\.encrypted_content|(field|parameter):? .{0,2}include\b/i,
};

export function connect(settings: ModelSettings, endpoint: Endpoint, transport: Transport): Generate {
  const { dialect, facts } = settings;
  // The same provider's Chat Completions has its own fields in `echo`.
  const author = { provider: `${dialect.provider}:responses`, model: dialect.model };
  const extras = new Set<Extra>(facts.efforts?.length === 0 ? [] : ["summary", "encrypted"]);
  if (dialect.hasThinkingSwitch) extras.delete("summary");

  /** What the server refuses of the extras is left out from then on. */
  async function send(request: ModelRequest): Promise<ModelReply> {
    const asked = [...extras];
    const history = new WireHistory(author, request);
    const reader = new ResponseReader(endpoint, new BlockDraft(endpoint, author, request), history);
    try {
      return await transport.post({
        ...request,
        body: [Buffer.from(wireJson(requestBody(settings, request, history, asked)))],
        readerFor: (headers) => new EventReader(endpoint, headers, reader),
      });
    } catch (error) {
      if (!hasCode(error, "model_error") || error.status !== 400) throw error;
      const refused = asked.find((extra) => REFUSED[extra].test(error.message));
      if (!refused) throw error;
      extras.delete(refused);
      return send(request);
    }
  }
  return (request) => leavingOutRefused(author, request, () => send(request));
}
