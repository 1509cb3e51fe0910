import { requirePeer } from "./peers.js";

/** The YAML parser, loaded on first use and with no `await`. */
export function loadYaml(): typeof import("yaml") {
  try {
    return require("yaml");
  } catch {
    return requirePeer("yaml", "Reading skills");
  }
}
