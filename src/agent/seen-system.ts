import { modelsOf } from "../core/agent.js";
import type { ModelReplied } from "../core/entries.js";
import type { Store } from "../core/store.js";
import { hashOfSystem, sharedSystem } from "../core/system-record.js";
import type { AgentRun, PreparedAgent } from "./feature.js";
import { systemFor } from "./prompt.js";

/** The hashes of the fixed texts that each store is known to hold. */
const shared = new WeakMap<Store, Set<string>>();
const latest = new WeakMap<PreparedAgent, { readonly text: string; readonly hash: string }>();

/** Stores the reply, with the system prompt that led to it. */
export function stageReply(context: AgentRun, reply: ModelReplied): void {
  const { agent, state, store } = context;
  const { definition, source } = agent;
  const { model } = definition;
  const text = systemFor(
    agent,
    reply.model === model.id ? model : modelsOf(definition).find(({ id }) => id === reply.model),
  );
  const known = latest.get(agent);
  const hash = known?.text === text ? known.hash : hashOfSystem(text);
  if (known?.hash !== hash) latest.set(agent, { text, hash });
  const isFixed = typeof source.instructions !== "function" && typeof source.model !== "function";
  const isNew = !isFixed && !state.storedSystems?.includes(hash);
  const entry = isNew || state.system !== hash ? { ...reply, system: isNew ? { hash, text } : { hash } } : reply;
  if (!isFixed || shared.get(store)?.has(hash)) return context.stage(entry);
  const onStored = (): void => void shared.set(store, (shared.get(store) ?? new Set()).add(hash));
  context.stage(entry, { claim: sharedSystem(hash, text), onStored });
}
