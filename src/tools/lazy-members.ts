import type { ToolContext } from "../core/tool.js";

type Lazy = Pick<ToolContext, "signal" | "state" | "scope">;
type Makers = { readonly [Name in keyof Lazy]-?: () => Lazy[Name] };

const MAKERS = Symbol("makers");

function getter(name: keyof Lazy): PropertyDescriptor {
  return {
    enumerable: true,
    configurable: true,
    get(this: { [MAKERS]: Makers }): unknown {
      return this[MAKERS][name]();
    },
  };
}

const SIGNAL = getter("signal");
const STATE = getter("state");
const SCOPE = getter("scope");

/**
 * Adds the members of a `ctx` that most calls never use, as getters that survive `{ ...ctx }`. All contexts share
 * them: V8 keeps a getter in the old heap, so one that closed over a call would hold its whole run until a full GC.
 */
export function withLazyMembers(
  rest: Omit<ToolContext, keyof Lazy> & { [MAKERS]?: Makers },
  makers: Makers,
): ToolContext {
  rest[MAKERS] = makers;
  Object.defineProperty(rest, "signal", SIGNAL);
  Object.defineProperty(rest, "scope", SCOPE);
  return Object.defineProperty(rest, "state", STATE) as ToolContext;
}
