import { readdirSync, readFileSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { openaiCompatible } from "tsmanus/models";
import { expect } from "vitest";
import { TSManusError } from "../../src/core/errors.js";
import { createEndpoint } from "../../src/models/http/endpoint.js";
import { EventReader } from "../../src/models/http/event-reader.js";
import { Completion } from "../../src/models/openai/completion.js";
import { ReplyDraft } from "../../src/models/openai/draft.js";
import { chunk, DONE, type Handler, modelServer } from "../support/model-server.js";

const folder = new URL("fixtures/wire-cases/", import.meta.url);
export const wireCases = readdirSync(folder).map((file) => JSON.parse(readFileSync(new URL(file, folder), "utf8")));

export const KEY = "sk-test/0123456789abcdef";

export const user = (content) => ({ role: "user", content }) as const;
export const tool = (name) => ({ name, description: `Does ${name}.`, parameters: { type: "object", properties: {} } });
export const said = (text, calls = [], rest = {}) => ({ role: "assistant", text, calls, ...rest }) as const;
export const call = (id, name = "add", text = "{}") => ({ id, name, arguments: text });
export const result = (callId, content = "ok") => ({ role: "tool", callId, name: "add", content, isError: false });
export const event = (value) => `data: ${JSON.stringify(value)}\n\n`;
export const stream = (deltas, finish = "stop") =>
  deltas.map((delta) => chunk(delta)).join("") + chunk({}, finish) + DONE;

/** The history that follows a reply, as it reads back from a store. */
export function historyAfter(message) {
  return JSON.parse(JSON.stringify([user("Go."), message, ...message.calls.map(({ id }) => result(id))]));
}

export function request(overrides = {}) {
  const { signal } = new AbortController();
  return { system: "", messages: [user("Go.")], tools: [], signal, onDelta() {}, ...overrides } as any;
}

export async function served(handler: Handler, options = {}) {
  const server = await modelServer(handler);
  const model = openaiCompatible({ baseURL: server.baseURL, model: "sample", apiKey: KEY, ...options });
  return { server, model, ask: (overrides = {}) => model.generate(request(overrides)) };
}

export async function failure(promise): Promise<TSManusError> {
  const error = await promise.then(
    (reply) => reply,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(TSManusError);
  expect(error.message).toMatch(/^[^\p{Cc}]{20,800}$/u);
  return error;
}

export function verdict(error) {
  return error.code === "model_error" ? (error.retryable ? "retryable" : "fatal") : error.code;
}

export async function play(response, { status = 200, headers = {}, chunks, splitEvery = 0, end = "close" }) {
  response.writeHead(status, headers).flushHeaders();
  for (const text of splitEvery ? [chunks.join("")] : chunks) {
    const bytes = Buffer.from(text);
    for (let at = 0; at < bytes.length; at += splitEvery || bytes.length) {
      await new Promise((resolve) => response.write(bytes.subarray(at, at + (splitEvery || bytes.length)), resolve));
      await nextTurn();
    }
  }
  if (end === "destroy") response.destroy();
  else response.end();
}

/** Reads a body with no socket, so that the pieces arrive exactly as given. */
export function readPieces(pieces: string[], tools: string[] = [], onPiece = (_text) => {}) {
  const endpoint = createEndpoint(new URL("http://127.0.0.1/v1"), {}, "apiKey");
  const deltas = { text: "", reasoning: "", other: "" };
  const asked = request({
    onDelta(kind, text) {
      deltas[kind] += text;
      onPiece(text);
    },
  });
  const nameOf = (name) => tools.find((offered) => offered === name);
  const draft = new ReplyDraft(endpoint, { provider: "here", model: "sample" }, asked, nameOf);
  const reader = new EventReader(endpoint, { "content-type": "text/event-stream" }, new Completion(endpoint, draft));
  try {
    for (const piece of pieces) reader.feed(piece);
    return { ...reader.end(), deltas };
  } catch (error) {
    if (!(error instanceof TSManusError)) throw error;
    return { error: verdict(error) } as any;
  }
}

export function cutAt(text: string, positions: number[]) {
  const cuts = [0, ...positions.map((position) => position % (text.length + 1)).sort((a, b) => a - b), text.length];
  return cuts.slice(1).map((end, i) => text.slice(cuts[i], end));
}
