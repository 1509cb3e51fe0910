import { modelServer } from "../support/model-server.js";

const FIELDS = {
  system: [],
  user: [],
  assistant: ["tool_calls", "reasoning_content"],
  tool: ["tool_call_id"],
};

/**
 * A Chat Completions server with the rules of OpenAI's, and the refusal of unknown fields that others add.
 * `needsReasoning` adds DeepSeek's rule. It keeps its reasons in `refusals`.
 */
export async function strictChatServer(script, { needsReasoning = false } = {}) {
  const refusals: string[] = [];
  const server = await modelServer((request, response) => {
    const [fault] = faultsOf(request.body, needsReasoning);
    if (!fault) return script(request, response);
    refusals.push(fault);
    throw new Error(fault);
  });
  return { ...server, refusals };
}

function* faultsOf({ messages, tools }, needsReasoning) {
  if (tools?.length === 0) yield "tools: empty array";
  const called = messages.flatMap((message) => message.tool_calls ?? []);
  for (const { function: named } of [...(tools ?? []), ...called]) {
    if (!/^[\w-]{1,64}$/.test(named.name)) yield `Invalid function name ${named.name}`;
  }
  if (new Set(called.map(({ id }) => id)).size < called.length) yield "Duplicate tool call id";
  for (const { id, type, function: named, ...extra } of called) {
    if (id.length > 40) yield "tool_calls.id: string too long";
    if (Object.keys(extra).length > 0) yield "tool_calls: Extra inputs are not permitted";
    if (JSON.parse(named.arguments)?.constructor !== Object) yield "arguments must encode an object";
  }
  let awaited = new Set();
  for (const { role, content, ...rest } of messages) {
    if (Object.keys(rest).some((field) => !FIELDS[role].includes(field)))
      yield `${role}: Extra inputs are not permitted`;
    if (role !== "user" && Array.isArray(content)) yield "Image URLs are only allowed for messages with role 'user'";
    if (role === "assistant" && !content && !rest.tool_calls) yield "An assistant message must not be empty";
    if (needsReasoning && rest.tool_calls && rest.reasoning_content === undefined) {
      yield "The `reasoning_content` in the thinking mode must be passed back to the API";
    }
    if (role === "tool" ? !awaited.delete(rest.tool_call_id) : awaited.size > 0) {
      yield "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'";
    }
    if (role === "assistant") awaited = new Set(rest.tool_calls?.map(({ id }) => id));
  }
}
