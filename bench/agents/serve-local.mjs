// Serves SmolLM3 to a peer as OpenAI's chat completions, with stop strings, on the engine and in the chat format that
// the local model uses. It takes text only, one request at a time, decodes greedily, and does not stream.
// usage: node bench/agents/serve-local.mjs FILE.gguf
import { createServer } from "node:http";
import { availableParallelism } from "node:os";
import { json } from "node:stream/consumers";
import { getLlama } from "node-llama-cpp";

const PORT = 8089;
const WINDOW = 16_384;
const ASSISTANT = "<|im_start|>assistant\n<think>\n\n</think>\n";
const TURNS = {
  system: (text) =>
    `<|im_start|>system\n## Metadata\n\nReasoning Mode: /no_think\n\n## Custom Instructions\n\n${text}\n\n`,
  user: (text) => `<|im_start|>user\n${text}<|im_end|>\n`,
  assistant: (text) => `${ASSISTANT}${text}<|im_end|>\n`,
};

const llama = await getLlama({ build: "never", skipDownload: true, maxThreads: 0 });
const model = await llama.loadModel({ modelPath: process.argv[2] });
const threads = availableParallelism();
const context = await model.createContext({ contextSize: WINDOW, sequences: 2, threads, flashAttention: false });
// The peer has another system prompt for its last resort, which must not push the usual one out of the cache.
const [usual, other] = [context.getSequence(), context.getSequence()];
let usualSystem;

async function complete({ messages, stop = [], max_tokens: cap }) {
  const prompt = model.tokenize(messages.map(({ role, content }) => TURNS[role](content)).join("") + ASSISTANT, true);
  if (prompt.length + cap >= WINDOW)
    throw new Error(`The prompt has ${prompt.length} tokens, and the window ${WINDOW}.`);
  usualSystem ??= messages[0].content;
  const sequence = messages[0].content === usualSystem ? usual : other;
  await sequence.adaptStateToTokens(prompt.slice(0, -1), false);
  const reply = [];
  let content = "";
  for await (const token of sequence.evaluate(prompt.slice(sequence.nextTokenIndex), { temperature: 0 })) {
    reply.push(token);
    const text = model.detokenize(reply, true);
    content = text.slice(0, Math.min(...stop.map((each) => text.indexOf(each)).filter((at) => at >= 0)));
    if (content !== text || reply.length === cap) break;
  }
  return {
    choices: [
      { index: 0, message: { role: "assistant", content }, finish_reason: reply.length === cap ? "length" : "stop" },
    ],
    usage: {
      prompt_tokens: prompt.length,
      completion_tokens: reply.length,
      total_tokens: prompt.length + reply.length,
    },
  };
}

createServer(async (request, response) => {
  const started = Date.now();
  const [status, body] = await json(request)
    .then(complete)
    .then(
      (completion) => [200, completion],
      ({ message }) => [400, { error: { message } }],
    );
  console.log(`${Date.now() - started} ms`, body.usage ?? body.error);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}).listen(PORT, "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${PORT}/v1`));
