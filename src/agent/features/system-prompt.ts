import type { Feature } from "../feature.js";
import { paragraphs } from "../prompt.js";

/** A model that `wrapModel` puts in gets its own `systemPrompt`, in place of that of the model that it replaces. */
export const systemPrompt: Feature = {
  wrapRequest(call, next): ReturnType<typeof next> {
    const [old = "", own = ""] = [call.origin.model.systemPrompt, call.model.systemPrompt];
    if (old === own) return next(call);
    const startsWith = (text: string, start: string): boolean => !!start && `${text}\n\n`.startsWith(`${start}\n\n`);
    const rest = startsWith(call.system, old) ? call.system.slice(old.length + 2) : call.system;
    return next({ ...call, system: startsWith(rest, own) ? rest : paragraphs(own, rest) });
  },
};
