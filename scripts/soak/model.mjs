import { once } from "node:events";
import { createServer } from "node:http";

/** Two jobs in a row ask for the same refund, which its business key must pay once. */
export function refundOf(job) {
  return `order-${Math.floor(job / 2)}`;
}

/** The next reply follows from the history alone, so a reply that a kill lost is given again. */
function nextCalls(messages) {
  const job = Number(messages.find(({ role }) => role === "user").content);
  const calls = messages.flatMap((message) => message.tool_calls ?? []);
  const results = messages.filter(({ role }) => role === "tool");
  const isDone = (name) =>
    calls.some((call, index) => call.function.name === name && !results[index].content.includes("did not happen"));
  const turns = [
    [
      ["look", { ms: 2 }],
      ["look", { ms: 10 }],
    ],
    [
      ["note", { id: `job-${job}` }],
      ["charge", { id: `job-${job}` }],
    ],
    [["refund", { id: refundOf(job) }]],
  ];
  return turns.map((turn) => turn.filter(([name]) => !isDone(name))).find((turn) => turn.length > 0) ?? [];
}

/** Judges the wire format, with none of the library's code: each call is followed by its result. */
function isWellFormed(messages) {
  let open = [];
  for (const { role, tool_calls: calls = [], tool_call_id: id } of messages) {
    if (role === "tool" ? open.shift() !== id : open.length > 0) return false;
    if (role === "assistant") open = calls.map((call) => call.id);
  }
  return open.length === 0 && messages.at(-1).role !== "assistant";
}

/** A scripted OpenAI-compatible model on a loopback port. */
export async function serveModel() {
  const counts = { requests: 0, malformed: 0 };
  const server = createServer(async (request, response) => {
    const body = await request.toArray().catch(() => undefined);
    if (!body) return;
    const { messages } = JSON.parse(Buffer.concat(body).toString());
    counts.requests++;
    if (!isWellFormed(messages)) {
      counts.malformed++;
      response.writeHead(400).end('{"error":{"message":"A call has no result."}}');
      return;
    }
    const calls = nextCalls(messages).map(([name, input], index) => ({
      index,
      id: `call_${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
    const event = (delta, finish = null) =>
      `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finish }] })}\n\n`;
    response.writeHead(200, { "content-type": "text/event-stream" }).write(event({ content: "Working." }));
    const rest = event({ tool_calls: calls }, calls.length > 0 ? "tool_calls" : "stop");
    setTimeout(() => response.end(`${rest}data: [DONE]\n\n`), 3);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseURL: `http://127.0.0.1:${server.address().port}/v1`,
    counts,
    close: () => server.close().closeAllConnections(),
  };
}
