import { type FetchLike, SdkErrorCode, SdkHttpError, SSEClientTransport, SseError } from "@modelcontextprotocol/client";

/** The transport of 2024, whose one stream carries all answers. Its failures are made to look like the newer one's. */
export class SseTransport extends SSEClientTransport {
  /** The SDK keeps only the words of an error that opening the stream met. */
  readonly #opening: { failure?: unknown };

  constructor(url: URL, headers: Readonly<Record<string, string>> | undefined, fetch: FetchLike) {
    const opening: { failure?: unknown } = {};
    const checked: FetchLike = (target, init) =>
      fetch(target, init)
        .then(throwOnError)
        .catch((error: unknown) => {
          opening.failure = error;
          throw error;
        });
    super(url, { requestInit: { headers }, fetch: checked });
    this.#opening = opening;
    // The SDK would open a new stream, whose session has had no handshake, and leave the open calls to time out.
    this.onerror = (error) => {
      if (error instanceof SseError) queueMicrotask(() => void this.close());
    };
  }

  override start(): Promise<void> {
    return super.start().catch((error: unknown) => Promise.reject(this.#opening.failure ?? error));
  }
}

async function throwOnError(response: Response): Promise<Response> {
  const { status, statusText } = response;
  if (status < 400) return response;
  throw new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, await response.text(), { status, statusText });
}
