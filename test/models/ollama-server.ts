import { modelServer } from "../support/model-server.js";

export const lines = (...chunks) => chunks.map((each) => `${JSON.stringify(each)}\n`).join("");

export function chunksOf({ reasoning, text, calls = [], finish = "stop" }): any[] {
  const said = (message) => ({ model: "sample", message: { role: "assistant", content: "", ...message }, done: false });
  const called = calls.map(({ id, name, arguments: input = {} }) => ({
    id,
    function: { index: 0, name, arguments: input },
  }));
  return [
    ...(reasoning ? [said({ thinking: reasoning })] : []),
    ...(text?.match(/.{1,40}/gsu) ?? []).map((content) => said({ content })),
    ...called.map((call) => said({ tool_calls: [call] })),
    { ...said({}), done: true, done_reason: finish, prompt_eval_count: 10, eval_count: 5 },
  ];
}

/**
 * Ollama's own API on a loopback port, for replies that the real server cannot be made to give. `requests` has the
 * chats alone. `shown` is the answer to /api/show.
 */
export async function ollamaServer(
  script,
  shown: any = { capabilities: ["completion", "tools", "vision", "thinking"] },
) {
  const refusals: string[] = [];
  const requests: any[] = [];
  const server = await modelServer(async ({ url, headers, body }, response) => {
    if (url.endsWith("/api/show") && shown) return response.end(JSON.stringify(shown));
    if (!url.endsWith("/api/chat")) return response.writeHead(404).end("404 page not found");
    const request = { url, headers, body, index: requests.length };
    requests.push(request);
    const calls = body.messages.flatMap((message) => message.tool_calls ?? []);
    if (
      body.messages.some(({ content }) => typeof content !== "string") ||
      calls.some((call) => call.function.arguments?.constructor !== Object)
    ) {
      refusals.push("json: cannot unmarshal");
      return response.writeHead(400).end('{"error":"json: cannot unmarshal"}');
    }
    const reply = await script(request, response);
    if (reply === undefined || reply === response) return;
    response.writeHead(200, { "content-type": "application/x-ndjson" }).end(lines(...chunksOf(reply)));
  });
  return { ...server, requests, refusals };
}
