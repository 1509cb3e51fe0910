import { modelServer } from "../support/model-server.js";
import { sse } from "./claude-server.js";

export function refuse(response, status, message, code = null) {
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify({ error: { message, type: "invalid_request_error", param: null, code } }));
}

/** Only the same model and account can read it. */
const sealOf = ({ body, headers }, id) =>
  Buffer.from(`${id} ${body.model} ${headers.authorization}`).toString("base64");

/**
 * OpenAI's Responses API on a loopback port. It stores nothing, refuses what the real one is documented or reported to
 * refuse, and keeps its reasons in `refusals`. `script` returns a `ServedReply`, or answers itself.
 */
export async function responsesServer(script) {
  const refusals: string[] = [];
  const server = await modelServer(async (request, response) => {
    if (!/\/responses(\?|$)/.test(request.url)) {
      return refuse(response, 400, "Function tools with reasoning_effort are not supported. Please use /v1/responses.");
    }
    const [[status, fault, code] = []] = faultsOf(request);
    if (fault) {
      refusals.push(fault);
      return refuse(response, status, fault, code);
    }
    const reply = await script(request, response);
    if (reply === undefined || reply === response) return;
    const whole = responseOf(request, reply);
    response.writeHead(200, { "content-type": request.body.stream ? "text/event-stream" : "application/json" });
    response.end(request.body.stream ? sse(...eventsOf(whole)) : JSON.stringify(whole));
  });
  return { ...server, refusals };
}

export function responseOf(request, { reasoning, text, calls = [], ...rest }) {
  const { body, index } = request;
  const id = `rs_${index}`;
  const summary = body.reasoning?.summary ? [reasoning].flat().map((text) => ({ type: "summary_text", text })) : [];
  const encrypted = body.include?.includes("reasoning.encrypted_content") && { encrypted_content: sealOf(request, id) };
  const content = [{ type: "output_text", text, annotations: [] }];
  const phase = calls.length > 0 ? "commentary" : "final_answer";
  const output = [
    ...(reasoning ? [{ type: "reasoning", id, summary, ...encrypted }] : []),
    ...(text ? [{ type: "message", id: `msg_${index}`, role: "assistant", status: "completed", phase, content }] : []),
    ...calls.map(({ name, id, arguments: input = {} }, n) => ({
      type: "function_call",
      id: `fc_${index}_${n}`,
      call_id: id ?? `call_${index}_${n}`,
      name,
      arguments: typeof input === "string" ? input : JSON.stringify(input),
      status: "completed",
    })),
  ];
  const usage = { input_tokens: 10, output_tokens: 5 };
  return { id: `resp_${index}`, object: "response", status: "completed", error: null, output, usage, ...rest };
}

export function eventsOf(response): any[] {
  const begun = { ...response, status: "in_progress", output: [], usage: null };
  return [
    { type: "response.created", response: begun },
    { type: "response.in_progress", response: begun },
    ...response.output.flatMap((item, output_index) =>
      [...eventsOfItem(item), { type: "response.output_item.done", item }].map((each) => ({
        ...each,
        output_index,
        item_id: item.id,
      })),
    ),
    { type: `response.${response.status}`, response },
  ].map((each, sequence_number) => ({ ...each, sequence_number }));
}

function* eventsOfItem({ encrypted_content, ...item }) {
  const added = (empty) => ({ type: "response.output_item.added", item: { ...item, ...empty } });
  const deltas = (name, text, place) =>
    (text.match(/.{1,4}/gsu) ?? []).map((delta) => ({ type: `response.${name}.delta`, delta, ...place }));
  if (item.type === "function_call") {
    yield added({ arguments: "", status: "in_progress" });
    yield* deltas("function_call_arguments", item.arguments, {});
    yield { type: "response.function_call_arguments.done", name: item.name, arguments: item.arguments };
  } else if (item.type === "message") {
    const [part] = item.content;
    yield added({ content: [], status: "in_progress" });
    yield { type: "response.content_part.added", content_index: 0, part: { ...part, text: "" } };
    yield* deltas("output_text", part.text, { content_index: 0 });
    yield { type: "response.output_text.done", content_index: 0, text: part.text };
    yield { type: "response.content_part.done", content_index: 0, part };
  } else {
    yield added({ summary: [] });
    for (const [summary_index, part] of item.summary.entries()) {
      yield { type: "response.reasoning_summary_part.added", summary_index, part: { ...part, text: "" } };
      yield* deltas("reasoning_summary_text", part.text, { summary_index });
      yield { type: "response.reasoning_summary_part.done", summary_index, part };
    }
  }
}

const FIELDS = {
  message: ["role", "content", "phase"],
  reasoning: ["id", "summary", "encrypted_content"],
  function_call: ["id", "call_id", "name", "arguments"],
  function_call_output: ["call_id", "output"],
};

function* faultsOf(request) {
  const { input, tools = [], ...body } = request.body;
  for (const field of ["messages", "max_tokens", "max_completion_tokens", "reasoning_effort"]) {
    if (field in body) yield [400, `Unknown parameter: '${field}'.`];
  }
  if (tools.some(({ name }) => !/^[\w-]{1,64}$/.test(name ?? ""))) yield [400, "Invalid 'tools[0].name'."];
  const [called, open] = [new Set(), new Set()];
  for (const [at, { type, ...item }] of (typeof input === "string" ? [] : input).entries()) {
    const stray = Object.keys(item).find((field) => !FIELDS[type].includes(field));
    if (stray) yield [400, `Unknown parameter: 'input[${at}].${stray}'.`];
    if (item.id && !item.encrypted_content) {
      yield [404, `Item with id '${item.id}' not found. Items are not persisted when \`store\` is set to false.`];
    }
    if (type === "reasoning" && item.encrypted_content !== sealOf(request, item.id)) {
      yield [400, `The encrypted content for item ${item.id} could not be verified.`, "invalid_encrypted_content"];
    }
    if (type === "reasoning" && (input[at + 1]?.role ?? "assistant") !== "assistant") {
      yield [400, `Item '${item.id}' of type 'reasoning' was provided without its required following item.`];
    }
    if (type === "function_call") {
      if (called.has(item.call_id) || !/^.{1,64}$/.test(item.call_id)) yield [400, "Invalid or duplicate call_id."];
      if (!/^[\w-]+$/.test(item.name)) yield [400, `Invalid 'input[${at}].name'.`];
      for (const set of [called, open]) set.add(item.call_id);
    }
    if (type === "function_call_output" && !open.delete(item.call_id)) yield [400, "No tool call found for output."];
  }
  if (open.size > 0) yield [400, "No tool output found for function call."];
}
