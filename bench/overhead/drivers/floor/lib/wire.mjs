// The least a correct loop has to do: parse SSE, assemble the turn, validate tool arguments.
import { z } from "zod";

export function prepareTools(tools) {
  const all = tools.map((t) => ({ ...t, schema: t.schema(z) }));
  const byName = new Map(all.map((t) => [t.name, t]));
  return {
    definitions: all.map(({ name, description, schema }) => ({
      type: "function",
      function: { name, description, parameters: z.toJSONSchema(schema) },
    })),
    async call({ id, function: fn }) {
      const tool = byName.get(fn.name);
      return {
        role: "tool",
        tool_call_id: id,
        content: await tool.execute(tool.schema.parse(JSON.parse(fn.arguments))),
      };
    },
  };
}

export function turnParser(onDelta) {
  const message = { role: "assistant", content: "" };
  let rest = "";
  function onEvent(data) {
    const delta = JSON.parse(data).choices[0]?.delta;
    if (delta?.content) {
      message.content += delta.content;
      onDelta(delta.content);
    }
    if (!delta?.tool_calls) return;
    for (const { index, id, function: fn } of delta.tool_calls) {
      message.tool_calls ??= [];
      message.tool_calls[index] ??= { id, type: "function", function: { name: fn.name, arguments: "" } };
      message.tool_calls[index].function.arguments += fn.arguments;
    }
  }
  function feed(text) {
    rest += text;
    let from = 0;
    for (let end = rest.indexOf("\n\n"); end >= 0; end = rest.indexOf("\n\n", from)) {
      const data = rest.slice(from + "data: ".length, end);
      from = end + 2;
      if (data !== "[DONE]") onEvent(data);
    }
    rest = rest.slice(from);
  }
  return { message, feed };
}
