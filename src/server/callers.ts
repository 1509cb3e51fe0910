import { timingSafeEqual } from "node:crypto";
import type { Identity } from "../core/identity.js";
import { sha256 } from "../core/text.js";
import type { Runtime, RuntimeView } from "../runtime/api.js";
import { HttpError } from "./errors.js";
import { isLocalOnly, type Settings } from "./options.js";

export interface Caller extends Required<Identity> {
  readonly view: RuntimeView;
  /** Sees the caller's whole tenant. Only for finding out whose something is: nothing from it goes to the client. */
  readonly overview: () => Pick<RuntimeView, "get" | "runs">;
  /** With those that the caller may not start. */
  readonly allAgents: RuntimeView["agents"];
}

/** The command's user too, so that a session begun in a terminal goes on in the console. */
const LOCAL_USER: Identity = { tenant: "default", user: "host", roles: ["admin", "approver"] };

function callerOf(runtime: Runtime, { tenant, user, roles = [] }: Identity): Caller {
  const view = runtime.as({ tenant, user, roles });
  const overview = (): RuntimeView => runtime.as({ tenant, user, roles: ["admin"] });
  return { tenant, user, roles, view, overview, allAgents: runtime.agents };
}

/** Answers as trusted code, so that it also has the roles that only the host's policy knows. */
function localCaller(runtime: Runtime): Caller {
  const roles = [...(LOCAL_USER.roles ?? []), ...runtime.agents().flatMap((agent) => agent.roles ?? [])];
  const caller = callerOf(runtime, { ...LOCAL_USER, roles: [...new Set(roles)] });
  return { ...caller, view: { ...caller.view, respond: runtime.respond, requests: runtime.requests } };
}

function holdsToken(request: Request, token: string): boolean {
  const [, given = ""] = /^bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "") ?? [];
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(token)));
}

export function authenticator(runtime: Runtime, settings: Settings): (request: Request) => Promise<Caller> {
  const { token, authenticate } = settings;
  const local = localCaller(runtime);
  return async (request) => {
    if (isLocalOnly(settings) || (token !== undefined && holdsToken(request, token))) return local;
    try {
      const identity = await authenticate?.(request);
      if (identity) return callerOf(runtime, identity);
    } catch (cause) {
      throw new Error("server.authenticate must return { tenant, user, roles? } or nothing", { cause });
    }
    throw new HttpError("unauthenticated", "The credentials are missing or wrong.");
  };
}
