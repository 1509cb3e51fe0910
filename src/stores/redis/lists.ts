import type { RunQuery, SessionKey } from "../../core/store.js";
import type { RunRow } from "../remote/writes.js";
import { indexFor, type RunIndex } from "../run-index.js";

/** Ids are escaped as within JSON strings, so this is JSON, and no two lists of ids give the same text. */
export function tuple(...ids: readonly (string | undefined)[]): string {
  return `["${ids.join('","')}"]`;
}

export function sessionName({ tenant, sessionId }: SessionKey): string {
  return tuple(tenant, sessionId);
}

type ListKey = Partial<Pick<RunRow, "tenant" | "user" | "session" | "status">>;

function listName(index: Exclude<RunIndex, "blocked" | "due">, { tenant, user, session, status }: ListKey): string {
  const ids = {
    with_requests: [tenant],
    by_status: [status],
    by_session: [tenant, session],
    by_tenant: [tenant],
    by_tenant_status: [tenant, status],
    by_user: [tenant, user],
    by_user_status: [tenant, user, status],
  }[index];
  return `${index}:${tuple(...ids)}`;
}

/** The sorted sets that hold this run, by its number. The script itself keeps those that are sorted by time. */
export function listsOf(run: RunRow): string[] {
  const always = ["by_status", "by_session", "by_tenant", "by_tenant_status", "by_user", "by_user_status"] as const;
  return [
    "all",
    ...always.map((index) => listName(index, run)),
    ...(run.hasRequests ? [listName("with_requests", run)] : []),
    ...(run.blockedOn === undefined ? [] : ["blocked", `blocked:${tuple(run.blockedOn)}`]),
  ];
}

export function listFor(query: RunQuery): string {
  const index = indexFor(query);
  if (index === "blocked") return query.blockedOn === true ? "blocked" : `blocked:${tuple(query.blockedOn)}`;
  if (index === undefined || index === "due") return index ?? "all";
  return listName(index, { ...query, session: query.sessionId });
}
