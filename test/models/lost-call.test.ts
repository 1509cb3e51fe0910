import { expect, test } from "vitest";
import { setUp, tool } from "../support/runtime.js";
import { ADAPTER_NAMES, ADAPTERS } from "./adapters.js";
import { eventsOf, messageOf, sse, text } from "./claude-server.js";

const LEAD = "I will look it up.";

/** Ends the reply as one that makes a call, in the form of the server that was asked. */
function announce({ url }, response) {
  if (!url.endsWith("/messages")) return { text: LEAD, finish: "tool_calls" };
  const events = eventsOf(messageOf([text(LEAD)], { stop_reason: "tool_use" }));
  return response.writeHead(200, { "content-type": "text/event-stream" }).end(sse(...events));
}

/** The Responses API and Ollama have no ending that announces a call. */
const ANNOUNCING = ADAPTER_NAMES.filter((name) => !["responses", "ollama"].includes(name));

test.each(ANNOUNCING)("%s: a reply that announces a call and holds none is asked for again", async (adapter) => {
  const replies = [announce, () => ({ calls: [{ name: "look" }] }), () => ({ text: "It is 7." })];
  const { server, model } = await ADAPTERS[adapter]((request, response) => replies[request.index](request, response));
  const { runtime } = setUp([], [tool("look", () => "7")], { agent: { model } });
  expect(await runtime.run("a", "How many?")).toMatchObject({ status: "completed", text: "It is 7." });
  expect(server.requests[1].body).toEqual(server.requests[0].body);
});
