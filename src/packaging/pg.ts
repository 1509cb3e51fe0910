import { requirePeer } from "./peers.js";

export type Pg = typeof import("pg");

/** The PostgreSQL driver, which both the store and the SQL tool use. */
export function loadPg(feature: string): Pg {
  try {
    return require("pg");
  } catch {
    return requirePeer("pg", feature);
  }
}
