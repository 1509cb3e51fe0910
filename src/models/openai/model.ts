import { TSManusError } from "../../core/errors.js";
import type { Model, ModelReply, ModelRequest } from "../../core/model.js";
import { createEndpoint, withPath } from "../http/endpoint.js";
import { EventReader } from "../http/event-reader.js";
import { Transport } from "../http/transport.js";
import { fittingSchemas } from "../schemas/fitting.js";
import { learningVision } from "../vision.js";
import { Completion } from "./completion.js";
import type { ModelDialect } from "./dialect.js";
import { ReplyDraft } from "./draft.js";
import type { ModelOptions } from "./options.js";
import { RequestEncoder } from "./request.js";

/** Without a stream, nothing arrives until the whole reply is written. */
const UNSTREAMED_WAIT_MS = 600_000;
/** Models whose chat template writes the `<think>` that begins a reply. */
const OPENS_IN_THOUGHT = /deepseek-r1|qwq|qwen.*thinking/i;

export interface ChatSettings extends ModelOptions {
  readonly id: string;
  readonly dialect: ModelDialect;
  readonly url: URL;
  /** Where the key is set, for error messages. */
  readonly keySetting: string;
}

/** A model behind a Chat Completions endpoint. The key stays in a closure, so printing the model never shows it. */
export function chatModel(settings: ChatSettings): Model {
  const { dialect, url, keySetting } = settings;
  const headers = { ...keyHeader(settings), ...settings.headers };
  const endpoint = createEndpoint(withPath(url, "/chat/completions"), headers, keySetting);
  const transport = new Transport(endpoint);
  const encoder = new RequestEncoder(dialect, settings);
  const quirks = { opensInThought: OPENS_IN_THOUGHT.test(dialect.model) };
  const bare: Model = {
    ...traitsOf(settings),
    async generate(request: ModelRequest): Promise<ModelReply> {
      const { body, nameOf } = encoder.encode(request);
      const completion = new Completion(endpoint, new ReplyDraft(endpoint, dialect, request, nameOf, quirks));
      return transport.post({
        body,
        signal: request.signal,
        traceparent: request.traceparent,
        readerFor: (replyHeaders) => new EventReader(endpoint, replyHeaders, completion),
      });
    },
    close: () => transport.closeIdle(),
  };
  return learningVision(fittingSchemas(bare, dialect.schemaForm));
}

/** What the runtime reads from a model. */
export function traitsOf(settings: ChatSettings): Omit<Model, "generate"> {
  const { id, dialect, stream, contextWindow, maxOutputTokens, systemPrompt, prices, vision, rateLimit } = settings;
  const idleMs = stream === false ? UNSTREAMED_WAIT_MS : dialect.idleMs;
  return { id, contextWindow, maxOutputTokens, systemPrompt, prices, vision, rateLimit, idleMs };
}

export function checkedKey({ apiKey, keySetting }: ChatSettings): string | undefined {
  const key = apiKey?.trim();
  if (key && !/^[ -~]+$/.test(key)) {
    const message = `The key in ${keySetting} has a line break or a character that is not ASCII. Copy it again.`;
    throw new TSManusError("invalid_config", message);
  }
  return key;
}

function keyHeader(settings: ChatSettings): Record<string, string> {
  const key = checkedKey(settings);
  if (!key) return {};
  // Azure's deployment URLs take a bearer token to be an Entra login, and want a key in a header of its own.
  const isAzure = settings.url.pathname.startsWith("/openai/deployments/");
  return isAzure ? { "api-key": key } : { authorization: `Bearer ${key}` };
}
