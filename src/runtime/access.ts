import { type Agent, admits, type Limits } from "../core/agent.js";
import { TSManusError } from "../core/errors.js";
import { HOST_IDENTITY, type Identity } from "../core/identity.js";
import { checkId } from "../core/ids.js";
import { limitsOf } from "../core/limits.js";
import type { Policy } from "../core/policy.js";
import { isConfirmation, isForUser, type Request } from "../core/requests.js";
import type { RunSummary } from "../core/result.js";

/** Who is calling. Trusted host code may do anything within its tenant. */
export interface Caller {
  readonly identity: Identity;
  readonly isTrusted: boolean;
}

export const HOST: Caller = { identity: HOST_IDENTITY, isTrusted: true };

export function callerOf(given: Identity): Caller {
  const { tenant, user, roles = [] } = given ?? {};
  if (!Array.isArray(roles) || !roles.every((role) => typeof role === "string")) {
    throw new TSManusError("invalid_input", "roles must be a list of strings.");
  }
  const identity = { tenant: checkId("tenant", tenant), user: checkId("user", user), roles: [...roles] };
  return { identity, isTrusted: false };
}

export function hasRole({ identity, isTrusted }: Caller, role: string): boolean {
  return isTrusted || (identity.roles?.includes(role) ?? false);
}

export function seesWholeTenant(caller: Caller): boolean {
  return hasRole(caller, "admin");
}

/** Whose runs the caller may list. */
export function scopeOf(caller: Caller): { readonly tenant: string; readonly user?: string } {
  const { tenant, user } = caller.identity;
  return { tenant, user: seesWholeTenant(caller) ? undefined : user };
}

/** Whether the caller may put words into a session. They would be acted on as its user, so an admin may not. */
export function speaksFor({ identity, isTrusted }: Caller, user: string): boolean {
  return isTrusted || identity.user === user;
}

export function maySee(caller: Caller, { tenant, user }: RunSummary): boolean {
  return caller.identity.tenant === tenant && (speaksFor(caller, user) || seesWholeTenant(caller));
}

export function mayStart({ identity, isTrusted }: Caller, agent: Agent): boolean {
  return isTrusted || admits(agent, identity);
}

export function checkMayStart(caller: Caller, agent: Agent): void {
  if (!mayStart(caller, agent))
    throw new TSManusError("forbidden", `${caller.identity.user} has no role that may start "${agent.name}".`);
}

/** Only an admin goes above the agent's own limits. */
export function checkMayRaise(caller: Caller, wanted: Limits, agent: Agent | undefined): void {
  if (seesWholeTenant(caller)) return;
  const allowed = limitsOf({}, agent?.limits);
  for (const [name, value] of Object.entries(wanted) as [keyof Limits, number][]) {
    const most = allowed[name];
    if (most !== undefined && value > most)
      throw new TSManusError("forbidden", `Only an admin may raise ${name} above the agent's ${most}.`);
  }
}

/** Why the caller may not answer the request, or nothing if they may. `run` is the root, whose user its children share. */
export async function whyNotAnswer(
  caller: Caller,
  policy: Policy,
  run: Pick<RunSummary, "tenant" | "user">,
  request: Request,
): Promise<string | undefined> {
  const { identity, isTrusted } = caller;
  if (identity.tenant !== run.tenant) return "It is another tenant's.";
  if (isTrusted) return undefined;
  const verdict = isConfirmation(request)
    ? undefined
    : await policy.mayAnswer?.({ identity, request, requester: run.user });
  if (verdict !== undefined) return verdict === true ? undefined : "The host's policy does not allow it.";
  const isOwn = identity.user === run.user;
  if (isForUser(request)) return isOwn ? undefined : "Only the user whose run it is may.";
  if (!hasRole(caller, "approver")) return 'Only someone with the role "approver" may.';
  if (!isOwn || request.kind === "question" || policy.selfApproval === true) return undefined;
  return "It is their own run, so another approver must decide.";
}

export async function mayAnswer(...attempt: Parameters<typeof whyNotAnswer>): Promise<boolean> {
  return (await whyNotAnswer(...attempt)) === undefined;
}

/** Whether the caller may learn that a request of this run is closed, as after a double click. */
export function mayKnowOfRequests(caller: Caller, policy: Policy, run: RunSummary): boolean {
  return (
    maySee(caller, run) ||
    (caller.identity.tenant === run.tenant && (hasRole(caller, "approver") || !!policy.mayAnswer))
  );
}
