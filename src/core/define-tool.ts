import { TSManusError } from "./errors.js";
import { isRecord } from "./json.js";
import { checkCounts, checkNames } from "./settings.js";
import type { InputSchema, ToolDefinition } from "./tool.js";

const EFFECTS: readonly unknown[] = ["read", "write", "external", "exec"];
const SETTINGS: readonly (keyof ToolDefinition)[] = [
  "name",
  "description",
  "input",
  "effect",
  "execute",
  "approval",
  "approver",
  "confirmation",
  "idempotent",
  "concurrent",
  "polling",
  "businessKey",
  "reconcile",
  "timeoutMs",
  "retry",
  "breaker",
  "maxConcurrency",
  "cache",
  "maxOutputChars",
  "agent",
  "protocol",
];
const MAX_NAME_LENGTH = 256;

export function isEffect(value: unknown): boolean {
  return EFFECTS.includes(value);
}

/** Checks a tool's definition, and infers the type of its input from the schema. */
export function defineTool<Schema extends InputSchema>(tool: ToolDefinition<Schema>): ToolDefinition<Schema> {
  const problem = findProblem(tool);
  if (problem) throw new TSManusError("invalid_config", `Tool ${JSON.stringify(tool?.name)} ${problem}.`);
  const { timeoutMs, maxConcurrency, maxOutputChars, retry, breaker, cache } = tool;
  const owner = `tool "${tool.name}"`;
  checkNames(owner, tool, SETTINGS);
  checkCounts(owner, { maxConcurrency, maxOutputChars, ...(breaker || {}), ...(isRecord(cache) ? cache : {}) });
  checkCounts(owner, { timeoutMs: typeof timeoutMs === "function" ? undefined : timeoutMs });
  checkCounts(owner, { ...retry }, 0);
  return tool;
}

function findProblem<Schema extends InputSchema>(tool: ToolDefinition<Schema>): string | undefined {
  if (typeof tool?.name !== "string" || !tool.name || tool.name.length > MAX_NAME_LENGTH) {
    return `needs a name of 1 to ${MAX_NAME_LENGTH} characters`;
  }
  if (typeof tool.description !== "string") return "needs a description";
  if (!isRecord(tool.input) && typeof tool.input !== "function") return "needs an input schema, such as z.object({})";
  if (typeof tool.execute !== "function") return "needs an execute function";
  if (typeof tool.effect !== "function" && !isEffect(tool.effect)) {
    return 'needs an effect: "read", "write", "external" or "exec"';
  }
  if (tool.approver !== undefined && tool.approver !== "requester") return 'can have only "requester" as its approver';
  if (tool.concurrent && !tool.idempotent && tool.effect !== "read")
    return "can be concurrent only if it is idempotent";
  if (tool.cache && typeof tool.effect === "string" && tool.effect !== "read") return 'can be cached only as a "read"';
  return undefined;
}
