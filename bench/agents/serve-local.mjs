// Serves the local model to a peer as OpenAI's chat completions, with stop strings, so that both run on one engine.
// usage: node bench/agents/serve-local.mjs    MODEL names the model. It takes text only, and does not stream.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { localModel } from "tsmanus/models";

const PORT = 8089;
const model = localModel({ model: process.env.MODEL, temperature: 0, maxOutputTokens: 600, contextWindow: 16_384 });

async function complete({ messages, stop = [] }) {
  const stopAt = (text) => Math.min(...stop.map((each) => text.indexOf(each)).filter((at) => at >= 0));
  let streamed = "";
  const { message, usage, truncated } = await model.generate({
    system: messages.flatMap(({ role, content }) => (role === "system" ? content : [])).join("\n"),
    messages: messages.flatMap(({ role, content }) => {
      if (role === "system") return [];
      return role === "assistant" ? { role, text: content, calls: [] } : { role, content };
    }),
    tools: [],
    signal: new AbortController().signal,
    onDelta(kind, text) {
      if (kind === "text") streamed += text;
    },
    isComplete: () => Number.isFinite(stopAt(streamed)),
  });
  const content = message.text.slice(0, stopAt(message.text));
  return {
    choices: [{ index: 0, message: { role: "assistant", content }, finish_reason: truncated ? "length" : "stop" }],
    usage: { prompt_tokens: usage.input, completion_tokens: usage.output, total_tokens: usage.input + usage.output },
  };
}

await model.prepare();
createServer(async (request, response) => {
  const [status, body] = await json(request)
    .then(complete)
    .then(
      (completion) => [200, completion],
      ({ message }) => [400, { error: { message } }],
    );
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}).listen(PORT, "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${PORT}/v1`));
