import type { RunQuery } from "../core/store.js";

export type RunIndex =
  | "blocked"
  | "due"
  | "with_requests"
  | "by_status"
  | "by_session"
  | "by_tenant"
  | "by_tenant_status"
  | "by_user"
  | "by_user_status";

/** The narrowest index for a query, so that a list costs the same however many other runs are stored. */
export function indexFor(query: RunQuery): RunIndex | undefined {
  if (query.blockedOn) return "blocked";
  if (query.dueBy !== undefined) return "due";
  if (query.tenant === undefined) return query.status && "by_status";
  if (query.sessionId !== undefined) return "by_session";
  if (query.hasRequests) return "with_requests";
  if (query.user === undefined) return query.status ? "by_tenant_status" : "by_tenant";
  return query.status ? "by_user_status" : "by_user";
}
