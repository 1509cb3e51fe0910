import { isRecord } from "../../core/json.js";
import type { ModelReply, ModelRequest } from "../../core/model.js";
import { BlockDraft } from "../blocks/draft.js";
import { WireHistory } from "../blocks/history.js";
import { leavingOutRefused } from "../blocks/refusals.js";
import type { Endpoint } from "../http/endpoint.js";
import { translateError } from "./errors.js";
import type { AiSdkModel, AiSdkOptions } from "./model.js";
import { promptOf } from "./prompt.js";
import { PartReader } from "./reply.js";

export function generate(
  model: AiSdkModel,
  options: AiSdkOptions,
  endpoint: Endpoint,
  request: ModelRequest,
): Promise<ModelReply> {
  const { signal, traceparent } = request;
  const { temperature, maxOutputTokens, providerOptions = {}, headers } = options;
  const author = { provider: `ai-sdk:${model.provider}`, model: model.modelId };
  return leavingOutRefused(author, request, async () => {
    signal.throwIfAborted();
    const history = new WireHistory(author, request);
    const reader = new PartReader(endpoint, new BlockDraft(endpoint, author, request), history);
    const tools = request.tools.map(({ name, description, parameters }) => ({
      type: "function",
      name: history.wireName(name),
      description,
      inputSchema: structuredClone(parameters),
    }));
    // Cancelling the stream does not reach the connection in every provider, so each failure aborts the request.
    const over = new AbortController();
    const abort = (): void => over.abort(signal.reason);
    signal.addEventListener("abort", abort);
    try {
      const { stream } = await model.doStream({
        temperature,
        maxOutputTokens,
        providerOptions: allowedOptions(providerOptions, history),
        prompt: promptOf(request, history, model.specificationVersion),
        tools: tools.length > 0 ? tools : undefined,
        headers: { ...(traceparent && { traceparent }), ...headers },
        abortSignal: over.signal,
      } as never);
      const write = (part: unknown): void => (isRecord(part) ? reader.read(part) : undefined);
      await stream.pipeTo(new WritableStream({ write }), { signal: over.signal });
      return reader.result();
    } catch (error) {
      abort();
      signal.throwIfAborted();
      throw translateError(endpoint, error);
    } finally {
      signal.removeEventListener("abort", abort);
    }
  });
}

function allowedOptions(options: NonNullable<AiSdkOptions["providerOptions"]>, history: WireHistory): object {
  const { thinking, ...rest } = options.anthropic ?? {};
  return history.forbidsThinking(thinking) ? { ...options, anthropic: rest } : options;
}
