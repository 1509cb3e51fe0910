import { createHash } from "node:crypto";
import { modelServer } from "../support/model-server.js";

export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export const IMAGE = { type: "image", mediaType: "image/png", data: PIXEL } as const;
/** Its header says that it is 9,000 pixels high. */
export const TALL_IMAGE = {
  ...IMAGE,
  data: Buffer.from(PIXEL, "base64").fill(0x23, 22, 23).fill(0x28, 23, 24).toString("base64"),
};

export const text = (words) => ({ type: "text", text: words });
export const thought = (thinking) => ({ type: "thinking", thinking });
export const REDACTED = { type: "redacted_thinking" };
export const use = (name, input = {}) => ({ type: "tool_use", name, input });

export const sse = (...events) =>
  events.map((each) => `event: ${each.type}\ndata: ${JSON.stringify(each)}\n\n`).join("");
export const complaint = (type, message) => ({ type: "error", error: { type, message } });

export function refuse(response, status, type, message, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(JSON.stringify(complaint(type, message)));
}

/**
 * Anthropic's Messages API on a loopback port. It refuses what the real one is documented or reported to refuse, and
 * keeps its reasons in `refusals`. `script` returns blocks, or `{ content, stop_reason, usage }`, or answers itself.
 */
export async function claudeServer(script) {
  const refusals: string[] = [];
  const server = await modelServer(async (request, response) => {
    const { url, headers, body, index } = request;
    if (!url.endsWith("/v1/messages")) return refuse(response, 404, "not_found_error", "Not found");
    if (!headers["x-api-key"]) return refuse(response, 401, "authentication_error", "x-api-key header is required");
    const [fault] = headers["anthropic-version"] ? faultsOf(body) : ["anthropic-version: header is required"];
    if (fault) {
      refusals.push(fault);
      return refuse(response, 400, "invalid_request_error", fault);
    }
    const answer = await script(request, response);
    if (answer === undefined || answer === response) return;
    const { content, ...rest } = Array.isArray(answer) ? { content: answer } : answer;
    const blocks = content.map((block, position) => ({
      ...(block.type === "tool_use" && { id: `toolu_${index}_${position}` }),
      ...(isThought(block) && { [block.type === "thinking" ? "signature" : "data"]: sealOf(body, block) }),
      ...block,
    }));
    const message = messageOf(blocks, rest);
    response.writeHead(200, { "content-type": body.stream ? "text/event-stream" : "application/json" });
    response.end(body.stream ? sse(...eventsOf(message)) : JSON.stringify(message));
  });
  return { ...server, refusals };
}

export function messageOf(content, rest = {}) {
  const stop_reason = content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
  const usage = { input_tokens: 10, output_tokens: 5 };
  return { id: "msg_1", type: "message", role: "assistant", model: "claude", content, stop_reason, usage, ...rest };
}

export function eventsOf({ content, stop_reason, stop_details = null, usage, ...message }): any[] {
  const start = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  const { output_tokens, output_tokens_details } = usage;
  return [
    { type: "message_start", message: start },
    { type: "ping" },
    ...content.flatMap((block, index) => {
      const [opening, deltas] = streamed(block);
      return [
        { type: "content_block_start", index, content_block: opening },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ];
    }),
    { type: "message_delta", delta: { stop_reason, stop_details }, usage: { output_tokens, output_tokens_details } },
    { type: "message_stop" },
  ];
}

function streamed(block) {
  const pieces = (type, field, whole) => (whole.match(/.{1,4}/gsu) ?? [""]).map((piece) => ({ type, [field]: piece }));
  if (block.type === "text") return [text(""), pieces("text_delta", "text", block.text)];
  if (block.type === "thinking") {
    const signed = block.signature ? [{ type: "signature_delta", signature: block.signature }] : [];
    return [{ ...thought(""), signature: "" }, [...pieces("thinking_delta", "thinking", block.thinking), ...signed]];
  }
  if (block.type !== "tool_use") return [block, []];
  const json = typeof block.input === "string" ? block.input : JSON.stringify(block.input).replace(/^\{\}$/, "");
  return [{ ...block, input: {} }, pieces("input_json_delta", "partial_json", json)];
}

const isThought = ({ type }) => type === "thinking" || type === "redacted_thinking";
const blocksOf = (content = []): any[] => (typeof content === "string" ? [text(content)] : content);

/** A seal holds for one model, one system prompt and one text. */
function sealOf({ model, system }, { thinking = "" }) {
  const covered = [model, blocksOf(system).map((block) => block.text), thinking];
  return createHash("sha256").update(JSON.stringify(covered)).digest("base64");
}

const FIELDS = {
  text: ["text"],
  image: ["source"],
  thinking: ["thinking", "signature"],
  redacted_thinking: ["data"],
  tool_use: ["id", "name", "input"],
  tool_result: ["tool_use_id", "content", "is_error"],
};

function* faultsOf(body) {
  const { max_tokens, thinking, system, tools = [], messages } = body;
  if (!(max_tokens > (thinking?.budget_tokens ?? 0)))
    yield "`max_tokens` must be greater than `thinking.budget_tokens`";
  if ((JSON.stringify(body).match(/"cache_control"/g)?.length ?? 0) > 4)
    yield "A maximum of 4 blocks with cache_control";
  if (body.tool_choice && tools.length === 0) yield "tool_choice may only be specified while providing tools";
  for (const { name, input_schema: schema } of tools) {
    if (!/^[\w-]{1,128}$/.test(name)) yield "tools.name: String should match pattern";
    if (schema.type !== "object" || schema.anyOf || schema.oneOf || schema.allOf) yield "input_schema: bad top level";
    if (JSON.stringify(schema).includes('"items":[')) yield "input_schema: It must match JSON Schema draft 2020-12";
  }
  for (const block of blocksOf(system)) yield* faultsOfBlock(body, block, "system");
  if (messages[0]?.role !== "user" || messages.at(-1).role !== "user")
    yield "messages: must begin and end with the user";
  yield* faultsOfPairs(messages);
  for (const [index, { role, content, ...extra }] of messages.entries()) {
    const isOdd = Object.keys(extra).length > 0 || !["user", "assistant"].includes(role);
    if (isOdd || content.length === 0) yield `messages.${index}: must be a role and non-empty content`;
    for (const [position, block] of blocksOf(content).entries()) {
      yield* faultsOfBlock(body, block, `messages.${index}.content.${position}`);
    }
  }
  const asked = messages.findLastIndex(
    ({ role, content }) => role === "user" && blocksOf(content).some(({ type }) => type !== "tool_result"),
  );
  const opening = messages[asked + 1]?.content[0];
  if (thinking?.type === "enabled" && opening && !isThought(opening)) {
    yield "When `thinking` is enabled, a final `assistant` message must start with a thinking block";
  }
}

function* faultsOfPairs(messages) {
  const taken = new Set();
  let awaited = [];
  for (const { content } of messages) {
    const blocks = blocksOf(content);
    const answered = blocks.filter(({ type }) => type === "tool_result");
    if (answered.some((block, position) => blocks[position] !== block)) yield "`tool_result` blocks must come first";
    if (String(answered.map((block) => block.tool_use_id).sort()) !== String(awaited.sort())) {
      yield "Each `tool_use` block must have a corresponding `tool_result` block in the next message";
    }
    awaited = blocks.filter(({ type }) => type === "tool_use").map(({ id }) => id);
    for (const id of awaited) {
      if (taken.has(id) || !/^[\w-]+$/.test(id)) yield "`tool_use` ids must be unique, and match the pattern";
      taken.add(id);
    }
  }
}

function* faultsOfBlock(body, block, path) {
  const known = ["type", ...(FIELDS[block.type] ?? []), ...(isThought(block) ? [] : ["cache_control"])];
  if (Object.keys(block).some((field) => !known.includes(field))) yield `${path}: Extra inputs are not permitted`;
  if (block.type === "text" && !block.text.trim())
    yield `${path}: text content blocks must contain non-whitespace text`;
  if (isThought(block) && (block.signature ?? block.data) !== sealOf(body, block)) {
    yield `${path}: Invalid \`signature\` in \`thinking\` block`;
  }
  if (block.type === "tool_use" && (block.input?.constructor !== Object || !/^[\w-]+$/.test(block.name))) {
    yield `${path}.tool_use: needs a plain name and a dictionary`;
  }
  if (block.type === "image" && Buffer.from(block.source.data, "base64").readUInt32BE(20) > 8000) {
    yield `${path}.image.source.base64.data: At least one of the image dimensions exceed max allowed size: 8000 pixels`;
  }
  if (block.type !== "tool_result") return;
  for (const [position, inner] of blocksOf(block.content).entries()) {
    yield* faultsOfBlock(body, inner, `${path}.tool_result.content.${position}`);
  }
}
