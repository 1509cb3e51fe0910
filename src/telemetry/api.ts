import { requirePeer } from "../packaging/peers.js";

export type Api = typeof import("@opentelemetry/api");

export function loadApi(): Api {
  try {
    return require("@opentelemetry/api");
  } catch {
    return requirePeer("@opentelemetry/api", "openTelemetry()");
  }
}
