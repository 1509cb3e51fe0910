import { TSManusError } from "../core/errors.js";
import { nodeRequire } from "./location.js";

/**
 * Loads an optional peer from node_modules. It is required, not imported, so that making a store or a tool needs no `await`.
 *
 * To have a peer bundled, call this in the `catch` of a literal `require("name")`. A bundler then includes the package if it
 * is installed, and does not fail if it is not. Outside a bundle, an ES module has no `require`, so the `catch` runs.
 */
export function requirePeer<Peer>(name: string, feature: string): Peer {
  try {
    return nodeRequire()(name) as Peer;
  } catch (cause) {
    const message = `${feature} needs the package ${name}. Run "npm install ${name}".`;
    throw new TSManusError("missing_dependency", message, { cause });
  }
}

/** Imports a peer that must stay out of bundles, because it has native code or reads its own files. */
export function importPeer<Peer>(name: string): Promise<Peer> {
  return import(/* webpackIgnore: true */ /* @vite-ignore */ name);
}
