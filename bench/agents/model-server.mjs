// Serves a SmolLM3 GGUF file on loopback in the OpenAI streaming format, greedily and with no grammar.
// A prompt is answered once and then remembered in MEMO, so contenders that send the same prompt get the same reply.
// usage: node model-server.mjs FILE.gguf MEMO.jsonl     PORT defaults to 8091, THREADS to 1
import { hash } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { getLlama } from "node-llama-cpp";

const WINDOW = 8192;
const NO_THOUGHT = "<think>\n\n</think>\n";
const CALL = /^(.*?)<tool_call>\s*\{\s*"name":\s*"([^"]*)",\s*"arguments":\s*(.*?)\}?\s*(?:<\/tool_call>.*)?$/s;
const [modelPath, memoPath] = process.argv.slice(2);
const threads = Number(process.env.THREADS ?? 1);

const llama = await getLlama({ gpu: false, build: "never", maxThreads: threads });
const model = await llama.loadModel({ modelPath });
const sequence = (await model.createContext({ contextSize: WINDOW, threads, flashAttention: true })).getSequence();
const remembered = readFileSync(memoPath, { encoding: "utf8", flag: "a+" }).split("\n").filter(Boolean);
const memo = new Map(remembered.map((line) => JSON.parse(line)));

/** The model's own chat template, with thinking off. That template leaves out earlier calls, which are written here. */
function promptOf({ messages, tools = [] }) {
  const turn = (role, text) => `<|im_start|>${role}\n${text}<|im_end|>\n`;
  const specs = tools.map(({ function: { name, description, parameters } }) => ({ name, description, parameters }));
  const system = [
    "## Metadata\n\nKnowledge Cutoff Date: June 2025\nReasoning Mode: /no_think\n\n## Custom Instructions",
    ...messages.filter(({ role }) => role === "system").map(({ content }) => content),
    "### Tools\n\nYou may call one or more functions to assist with the user query.\nYou are provided with function signatures within <tools></tools> XML tags:",
    `<tools>\n${specs.map((spec) => JSON.stringify(spec)).join("\n")}\n</tools>`,
    'For each function call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:\n<tool_call>\n{"name": <function-name>, "arguments": <args-json-object>}\n</tool_call>\n\n',
  ];
  const turns = messages.map(({ role, content, tool_calls: calls = [] }) => {
    if (role === "system") return "";
    if (role === "user") return turn("user", content);
    if (role === "tool") return turn("user", `<tool_response>\n${content}\n</tool_response>`);
    const written = calls.map(
      ({ function: call }) => `<tool_call>\n{"name": "${call.name}", "arguments": ${call.arguments}}\n</tool_call>`,
    );
    return turn(role, NO_THOUGHT + (content ?? "") + written.join("\n"));
  });
  return `${turn("system", system.join("\n\n"))}${turns.join("")}<|im_start|>assistant\n${NO_THOUGHT}`;
}

async function complete(prompt, cap) {
  const tokens = model.tokenize(prompt, true);
  if (tokens.length + cap >= WINDOW) return undefined;
  await sequence.adaptStateToTokens(tokens.slice(0, -1), false);
  const written = [];
  for await (const token of sequence.evaluate(tokens.slice(sequence.nextTokenIndex), { temperature: 0 })) {
    if (written.push(token) === cap || model.detokenize(written.slice(-8), true).includes("</tool_call>")) break;
  }
  return { text: model.detokenize(written, true), input: tokens.length, output: written.length };
}

/** Arguments go out as the model wrote them, broken or not: dealing with that is the contenders' job. */
function deltaOf(text) {
  const [, content, name, written] = CALL.exec(text) ?? [];
  if (name === undefined) return { content: text };
  const call = { index: 0, id: "call_0", type: "function", function: { name, arguments: written } };
  return { role: "assistant", content, tool_calls: [call] };
}

async function answer(body, response) {
  const prompt = promptOf(body);
  const key = hash("sha256", `${body.max_tokens} ${prompt}`);
  if (!memo.has(key)) {
    const made = await complete(prompt, body.max_tokens);
    if (made) appendFileSync(memoPath, `${JSON.stringify([key, made])}\n`);
    memo.set(key, made);
  }
  const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  const reply = memo.get(key);
  if (!reply) return send({ error: { code: "context_length_exceeded", message: "The prompt is too long." } });
  const delta = deltaOf(reply.text);
  const reason = reply.output === body.max_tokens ? "length" : delta.tool_calls ? "tool_calls" : "stop";
  send({ choices: [{ index: 0, delta }] });
  send({
    choices: [{ index: 0, delta: {}, finish_reason: reason }],
    usage: { prompt_tokens: reply.input, completion_tokens: reply.output },
  });
}

let queue = Promise.resolve();
createServer(async (request, response) => {
  const body = await json(request);
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  const heartbeat = setInterval(() => response.write(": working\n\n"), 10_000);
  queue = queue
    .then(() => answer(body, response))
    .catch(console.error)
    .finally(() => {
      clearInterval(heartbeat);
      response.end("data: [DONE]\n\n");
    });
}).listen(Number(process.env.PORT ?? 8091), "127.0.0.1", () => console.log("ready"));
