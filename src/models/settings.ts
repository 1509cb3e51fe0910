import { TSManusError } from "../core/errors.js";
import type { Model, ModelReply, ModelRequest } from "../core/model.js";
import type { ModelFacts } from "./facts/facts.js";
import { createEndpoint, type Endpoint } from "./http/endpoint.js";
import { Transport } from "./http/transport.js";
import type { ModelDialect } from "./openai/dialect.js";
import type { ModelOptions } from "./openai/options.js";
import { fittingSchemas } from "./schemas/fitting.js";
import { learningVision } from "./vision.js";

/** Without a stream, nothing arrives until the whole reply is written. */
const UNSTREAMED_WAIT_MS = 600_000;

/** A model's options, with the defaults of its preset and of the table of facts. `reasoningEffort` is one that it takes. */
export interface ModelSettings extends ModelOptions {
  readonly id: string;
  readonly dialect: ModelDialect;
  readonly facts: ModelFacts;
  readonly url: URL;
  /** Where the key is set, for error messages. */
  readonly keySetting: string;
}

export type Generate = (request: ModelRequest) => Promise<ModelReply>;

/** A model that posts to `url`. The key stays in a closure, so printing the model never shows it. */
export function httpModel(
  settings: ModelSettings,
  url: URL,
  headers: Readonly<Record<string, string>>,
  connect: (endpoint: Endpoint, transport: Transport) => Generate,
): Model {
  const { id, dialect, stream, contextWindow, maxOutputTokens, systemPrompt, prices, vision, rateLimit } = settings;
  const endpoint = createEndpoint(url, { ...headers, ...settings.headers }, settings.keySetting);
  const transport = new Transport(endpoint);
  const bare: Model = {
    ...{ id, contextWindow, maxOutputTokens, systemPrompt, prices, vision, rateLimit },
    idleMs: stream === false ? UNSTREAMED_WAIT_MS : dialect.idleMs,
    generate: connect(endpoint, transport),
    close: () => transport.closeIdle(),
  };
  return learningVision(fittingSchemas(bare, dialect.schemaForm));
}

/** For a protocol whose code is loaded at the first request. */
export function onFirstUse(load: () => Promise<Generate>): Generate {
  let loaded: Promise<Generate> | undefined;
  return async (request) => {
    loaded ??= load();
    return (await loaded)(request);
  };
}

export function checkedKey({ apiKey, keySetting }: Pick<ModelSettings, "apiKey" | "keySetting">): string | undefined {
  const key = apiKey?.trim();
  if (key && !/^[ -~]+$/.test(key)) {
    const message = `The key in ${keySetting} has a line break or a character that is not ASCII. Copy it again.`;
    throw new TSManusError("invalid_config", message);
  }
  return key;
}

export function keyHeader(settings: Pick<ModelSettings, "apiKey" | "keySetting" | "url">): Record<string, string> {
  const key = checkedKey(settings);
  if (!key) return {};
  const { pathname, searchParams } = settings.url;
  // Azure's versioned URLs take a bearer token to be an Entra login, and want a key in a header of its own.
  const isAzure =
    pathname.startsWith("/openai/deployments/") || (searchParams.has("api-version") && pathname.startsWith("/openai/"));
  return isAzure ? { "api-key": key } : { authorization: `Bearer ${key}` };
}
