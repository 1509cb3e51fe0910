import type { Answer, Decision } from "../core/requests.js";

/** Whether the server would store `given` as the decision's answer. It drops an empty reason, and completes an edit. */
export function isSameAnswer({ request, answer }: Decision, given: Answer): boolean {
  function stored(each: Answer): unknown {
    if (!("approve" in each)) return each;
    const input = each.approve ? { ...Object(request.input), ...sent(each.input ?? {}) } : undefined;
    return { approve: each.approve, reason: each.reason || undefined, input };
  }
  return sortedJson(stored(answer)) === sortedJson(stored(given));
}

/** Without the fields that JSON leaves out. */
function sent(value: object): object {
  return JSON.parse(JSON.stringify(value));
}

function sortedJson(value: unknown): string {
  return JSON.stringify(value, (_name: string, item: unknown) =>
    typeof item === "object" && item !== null && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item,
  );
}
