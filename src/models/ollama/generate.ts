import { hasCode, TSManusError } from "../../core/errors.js";
import { imagesOf } from "../../core/images.js";
import type { ModelReply, ModelRequest } from "../../core/model.js";
import { WireHistory } from "../blocks/history.js";
import type { Endpoint } from "../http/endpoint.js";
import { providerError } from "../http/provider-errors.js";
import type { Transport } from "../http/transport.js";
import { quirksOf } from "../lone-closer.js";
import { ReplyDraft } from "../openai/draft.js";
import { wireJson } from "../openai/transcript.js";
import type { Generate } from "../settings.js";
import { type ModelDetails, showModel } from "./details.js";
import type { OllamaSettings } from "./model.js";
import { ChatLines } from "./reply.js";
import { requestBody } from "./request.js";

export function connect(settings: OllamaSettings, endpoint: Endpoint, transport: Transport): Generate {
  const { dialect, contextWindow, reasoningEffort } = settings;
  const quirks = quirksOf(dialect.model);
  let known: ModelDetails | undefined;

  /** Asked for only when something depends on them. */
  async function details({ signal }: ModelRequest): Promise<ModelDetails> {
    known ??= await showModel(endpoint, dialect.model, signal);
    return known ?? {};
  }
  const windowFor = async (request: ModelRequest): Promise<number> =>
    Math.min(contextWindow, (await details(request)).trainedWindow ?? contextWindow);
  const overflow = (window: number): TSManusError =>
    new TSManusError(
      "context_overflow",
      `The prompt and its reply do not fit ${dialect.model}'s window of ${window} tokens. Shorten the input, or raise contextWindow.`,
    );

  async function chat(request: ModelRequest): Promise<ModelReply> {
    // Some of Ollama's runners drop an image in silence.
    const hasImages = request.messages.some((message) => imagesOf(message).length > 0);
    if (hasImages && (await details(request)).capabilities?.includes("vision") === false) {
      throw providerError(endpoint, "Image input is not supported.", 400);
    }
    const canThink = reasoningEffort && (await details(request)).capabilities?.includes("thinking") !== false;
    const history = new WireHistory(dialect, request);
    const body = requestBody(canThink ? settings : { ...settings, reasoningEffort: undefined }, request, history);
    const draft = new ReplyDraft(endpoint, dialect, request, (name) => history.ourName(name), quirks);
    return transport.post({
      ...request,
      body: [Buffer.from(wireJson(body))],
      readerFor: () => new ChatLines(endpoint, draft),
    });
  }

  return async (request) => {
    const reply = await chat(request).catch(async (error: unknown) => {
      throw hasCode(error, "context_overflow") ? overflow(await windowFor(request)) : error;
    });
    if (!reply.truncated || !reply.usage) return reply;
    // The window's end and the output cap are reported alike.
    const window = await windowFor(request);
    if (reply.usage.input + reply.usage.output >= window) throw overflow(window);
    return reply;
  };
}
