// A scripted OpenAI-compatible server. A run's first reply stops halfway until `hold` resolves, then calls a tool.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const DELTAS = 40;
const GAP_MS = 20;

/** Each piece names its run and place, so that one which is lost, moved or sent to another run shows. */
export function piecesOf(input, step) {
  return Array.from({ length: DELTAS }, (_, index) => `${input}.${step}.${index} `);
}

function chunk(delta, finish = null) {
  return `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finish }] })}\n\n`;
}

export async function startModel(hold) {
  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const { messages } = await json(request);
    const step = messages.at(-1).role === "tool" ? 2 : 1;
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const [index, content] of piecesOf(messages.find(({ role }) => role === "user").content, step).entries()) {
      response.write(chunk({ content }));
      await (step === 1 && index === DELTAS / 2 ? hold() : sleep(GAP_MS));
    }
    const call = { index: 0, id: "call_1", type: "function", function: { name: "lookup", arguments: "{}" } };
    response.end(`${step === 1 ? chunk({ tool_calls: [call] }, "tool_calls") : chunk({}, "stop")}data: [DONE]\n\n`);
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4_096 }), "listening");
  return `http://127.0.0.1:${server.address().port}/v1`;
}
