import type { Endpoint } from "../http/endpoint.js";
import { EventReader } from "../http/event-reader.js";
import { Transport } from "../http/transport.js";
import { countOf, type Fields, fieldsOf } from "../parse-json.js";

/** An absent field is unknown. */
export interface ModelDetails {
  /** Such as `tools`, `vision` and `thinking`. */
  readonly capabilities?: readonly unknown[];
  /** Ollama takes no larger window than this. */
  readonly trainedWindow?: number;
}

/** `undefined` where the server does not tell, as behind a proxy that passes only chats on. */
export async function showModel(chat: Endpoint, model: string, signal: AbortSignal): Promise<ModelDetails | undefined> {
  const url = new URL(chat.url);
  url.pathname = url.pathname.replace(/chat$/, "show");
  const endpoint = { ...chat, url };
  const transport = new Transport(endpoint);
  let shown: Fields = {};
  const sink = {
    lingerMs: undefined,
    event(): void {},
    document(value: unknown): void {
      shown = fieldsOf(value);
    },
    result: (): Fields => shown,
  };
  try {
    const { capabilities, model_info: given } = await transport.post({
      body: [Buffer.from(JSON.stringify({ model }))],
      signal,
      readerFor: (headers) => new EventReader(endpoint, headers, sink),
    });
    const info = fieldsOf(given);
    return {
      capabilities: Array.isArray(capabilities) ? capabilities : undefined,
      trainedWindow: countOf(info[`${info["general.architecture"]}.context_length`]) || undefined,
    };
  } catch {
    signal.throwIfAborted();
    return undefined;
  } finally {
    transport.closeIdle();
  }
}
