import { createRequire } from "node:module";
import { TSManusError } from "../core/errors.js";

export type Api = typeof import("@opentelemetry/api");

/** The package is an optional peer. It is required, not imported, so that making the extension needs no `await`. */
export function loadApi(): Api {
  try {
    return createRequire(import.meta.url)("@opentelemetry/api") as Api;
  } catch (cause) {
    const message = 'openTelemetry() needs the package @opentelemetry/api. Run "npm install @opentelemetry/api".';
    throw new TSManusError("missing_dependency", message, { cause });
  }
}
