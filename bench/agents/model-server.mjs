// Serves a SmolLM2 GGUF file on loopback in the OpenAI streaming format, greedily and with no grammar.
// A prompt is answered once and then remembered in MEMO, so contenders that send the same prompt get the same reply.
// usage: node model-server.mjs FILE.gguf MEMO.jsonl     PORT defaults to 8091, THREADS to 1
import { hash } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { getLlama } from "node-llama-cpp";

const WINDOW = 4096;
/** Without it the model never stops calling tools. Every contender gets it. */
const AFTER_RESULT =
  "If the task is done, tell me the result in a plain sentence, without a tool. If not, go on.";
const [modelPath, memoPath] = process.argv.slice(2);
const threads = Number(process.env.THREADS ?? 1);

const llama = await getLlama({ gpu: false, build: "never", maxThreads: threads });
const model = await llama.loadModel({ modelPath });
const sequence = (await model.createContext({ contextSize: WINDOW, threads, flashAttention: true })).getSequence();
const remembered = readFileSync(memoPath, { encoding: "utf8", flag: "a+" }).split("\n").filter(Boolean);
const memo = new Map(remembered.map((line) => JSON.parse(line)));

/** Calls are written as on the model's card. It has no syntax for results, and copies any tag that they come in. */
function promptOf({ messages, tools = [] }) {
  const turn = (role, text) => `<|im_start|>${role}\n${text}<|im_end|>\n`;
  const system = messages.filter(({ role }) => role === "system").map(({ content }) => content);
  const specs = tools.map(({ function: { name, description, parameters } }) => ({ name, description, parameters }));
  system.push(
    `You have access to the following tools:\n<tools>${JSON.stringify(specs)}</tools>`,
    'To use a tool, reply in this format, with no other text:\n<tool_call>[{"name": "func_name", "arguments": {"argument1": "value1"}}]</tool_call>',
  );
  const turns = messages.map(({ role, content, tool_calls: calls = [] }) => {
    if (role === "system") return "";
    if (role === "tool") return turn("user", `The tool returned:\n${content}\n\n${AFTER_RESULT}`);
    const list = calls.map((call) => `{"name": "${call.function.name}", "arguments": ${call.function.arguments}}`);
    return turn(role, (content ?? "") + (calls.length > 0 ? `<tool_call>[${list.join(", ")}]</tool_call>` : ""));
  });
  return `${turn("system", system.join("\n\n"))}${turns.join("")}<|im_start|>assistant\n`;
}

async function complete(prompt, cap) {
  const tokens = model.tokenize(prompt, true);
  if (tokens.length + cap >= WINDOW) return undefined;
  await sequence.adaptStateToTokens(tokens.slice(0, -1), false);
  const written = [];
  for await (const token of sequence.evaluate(tokens.slice(sequence.nextTokenIndex), { temperature: 0 })) {
    if (written.push(token) === cap || model.detokenize(written.slice(-8)).includes("</tool_call>")) break;
  }
  return { text: model.detokenize(written), input: tokens.length, output: written.length };
}

/** Arguments go out as the model wrote them, broken or not: dealing with that is the contenders' job. */
function deltaOf(text) {
  const [, before, list] = /^(.*?)<tool_call>(.*?)(?:<\/tool_call>.*)?$/s.exec(text) ?? [];
  const pieces = list?.replace(/\]\s*$/, "").split(/\{\s*"name":\s*"([^"]*)",\s*"arguments":\s*/) ?? [];
  const calls = [];
  for (let at = 1; at < pieces.length; at += 2) {
    const written = pieces[at + 1].replace(/,\s*$/, "").trim();
    const call = { name: pieces[at], arguments: written.replace(/\}$/, "") };
    calls.push({ index: calls.length, id: `call_${calls.length}`, type: "function", function: call });
  }
  return calls.length > 0 ? { role: "assistant", content: before, tool_calls: calls } : { content: text };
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
