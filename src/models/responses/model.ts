import type { Model } from "../../core/model.js";
import { withPath } from "../http/endpoint.js";
import { httpModel, keyHeader, type ModelSettings, onFirstUse } from "../settings.js";

/** Reasoning with no summary sends nothing for minutes. */
const IDLE_MS = 300_000;
const AZURE_DEPLOYMENT = /^\/openai\/deployments\/([^/]+)/;

/** A model behind OpenAI's Responses API. The provider is asked to store nothing. */
export function responsesModel(given: ModelSettings): Model {
  // On Azure this API has one address for all deployments, and the request names the deployment as its model.
  const deployment = AZURE_DEPLOYMENT.exec(given.url.pathname)?.[1];
  const base = new URL(deployment ? "/openai/v1" : given.url, given.url);
  base.pathname = base.pathname.replace(/\/chat\/completions\/*$/, "");
  const settings = {
    ...given,
    dialect: { idleMs: IDLE_MS, ...given.dialect, model: deployment ?? given.dialect.model },
  };
  return httpModel(settings, withPath(base, "/responses"), keyHeader(given), (endpoint, transport) =>
    onFirstUse(async () => (await import("./generate.js")).connect(settings, endpoint, transport)),
  );
}
