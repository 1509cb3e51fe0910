import { isRecord } from "../../core/json.js";
import type { ModelReply, ModelRequest } from "../../core/model.js";
import { BlockDraft } from "../blocks/draft.js";
import { WireHistory } from "../blocks/history.js";
import { leavingOutRefused } from "../blocks/refusals.js";
import type { Endpoint } from "../http/endpoint.js";
import { translateError } from "./errors.js";
import type { AiSdkModel, AiSdkOptions } from "./model.js";
import { promptOf, withCacheMarks } from "./prompt.js";
import { PartReader } from "./reply.js";

export function generate(
  model: AiSdkModel,
  options: AiSdkOptions,
  endpoint: Endpoint,
  request: ModelRequest,
): Promise<ModelReply> {
  const { signal, traceparent } = request;
  const { temperature, maxOutputTokens, reasoningEffort, providerOptions = {}, headers } = options;
  const isClaude = /claude/i.test(model.modelId) || model.provider.includes("anthropic");
  const needsMarks = isClaude && !providerOptions.anthropic?.cacheControl;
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
    const prompt = promptOf(request, history, model.specificationVersion);
    // Cancelling the stream does not reach the connection in every provider, so each failure aborts the request.
    const over = new AbortController();
    const abort = (): void => over.abort(signal.reason);
    signal.addEventListener("abort", abort);
    try {
      const { stream } = await model.doStream({
        temperature,
        maxOutputTokens,
        reasoning: reasoningEffort,
        providerOptions: isClaude ? forClaude(providerOptions, history) : providerOptions,
        prompt: needsMarks ? withCacheMarks(prompt) : prompt,
        tools: tools.length > 0 ? tools : undefined,
        headers: { ...(traceparent && { traceparent }), ...headers },
        abortSignal: over.signal,
      } as never);
      const write = (part: unknown): void => {
        request.onKeepAlive?.();
        if (isRecord(part)) reader.read(part);
      };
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

/** Hidden thinking shows only as pings. */
function forClaude(options: NonNullable<AiSdkOptions["providerOptions"]>, history: WireHistory): object {
  const { thinking, ...rest } = options.anthropic ?? {};
  const allowed = history.forbidsThinking(thinking) ? rest : options.anthropic;
  return { ...options, anthropic: { includePings: true, ...allowed } };
}
