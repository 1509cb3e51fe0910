/** The part of a name before its last dot, slash, colon or double underscore, or else its first word. */
const SERVICE = /^.+(?=[./:]|__)|^[a-z\d]+(?=[_-])/i;
const COMMON_VERBS =
  /^(?:get|set|list|add|create|update|delete|remove|find|search|query|fetch|read|write|send|run|check|calculate|generate)$/;

/** The share of its best sibling's score that a tool gains, in a service of two. */
const SIBLING_SHARE = 0.3;

/** The positions of the tools of each service that has more than one. */
export function groupByService(names: readonly string[]): number[][] {
  const services = new Map<string, number[]>();
  for (const [tool, name] of names.entries()) {
    const service = SERVICE.exec(name)?.[0].toLowerCase();
    if (service === undefined || COMMON_VERBS.test(service)) continue;
    const tools = services.get(service);
    if (tools) tools.push(tool);
    else services.set(service, [tool]);
  }
  return [...services.values()].filter((tools) => tools.length > 1);
}

/**
 * Moves each tool towards the best of its service: who asks to book must often search first.
 * The pull is weaker in a large service, which would otherwise take every place.
 */
export function liftSiblings(services: readonly (readonly number[])[], scores: Float64Array): void {
  for (const tools of services) {
    const best = tools.reduce((most, tool) => Math.max(most, scores[tool] as number), 0);
    const share = SIBLING_SHARE / Math.sqrt(tools.length - 1);
    for (const tool of tools) scores[tool] = share * best + (1 - share) * (scores[tool] as number);
  }
}
