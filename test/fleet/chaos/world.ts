import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../../server/support.js";
import { chunk, DONE } from "../../support/model-server.js";

/** A downstream service that repeats whatever it is asked to. Asking about a key that it has not seen makes that key void. */
export async function bankServer() {
  const executed: { what: string; key: string }[] = [];
  const voided = new Set<string>();
  function settle(key) {
    const happened = executed.some((each) => each.key === key);
    if (!happened) voided.add(key);
    return { happened };
  }
  const url = await listen(async (request, response) => {
    const text = await request.toArray().then(Buffer.concat, () => "");
    if (text.length === 0) return;
    const body = JSON.parse(String(text));
    if (request.url === "/execute" && !voided.has(body.key)) executed.push(body);
    response.end(JSON.stringify(request.url === "/settle" ? settle(body.key) : { isVoid: voided.has(body.key) }));
  });
  return { url, executed, settle };
}

export const WORDS = ["正在", "处理", " the", " job."];

/** The next reply follows from the history alone, so one that a fault lost is given again. */
export async function scriptedClerk({ body: { messages, tools } }, response) {
  const calls = messages.flatMap((message) => message.tool_calls ?? []);
  const results = messages.filter(({ role }) => role === "tool");
  if (calls.length !== results.length) throw new Error("A call has no result.");
  const isDone = (name) =>
    calls.some((call, at) => call.function.name === name && !/did not happen/.test(results[at].content));
  const brief = messages.find(({ role }) => role === "user").content;
  const job = [...brief.matchAll(/job (\w+)/g)]
    .map(([, id]) => id)
    .find((id) => /^\d+[ab]?$/.test(id) && (brief === `job ${id}` || /[ab]$/.test(id)));
  const reviews = tools.some((tool) => tool.function.name === "submit_review");
  const name = (reviews ? ["submit_review"] : ["look", "charge", "refund"]).find((each) => !isDone(each));
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const content of WORDS) await sleep(20, response.write(chunk({ content })));
  const input = JSON.stringify(reviews ? { pass: true, feedback: "" } : { job });
  const call = { index: 0, id: "call_0", type: "function", function: { name, arguments: input } };
  response.end((name ? chunk({ tool_calls: [call] }, "tool_calls") : chunk({}, "stop")) + DONE);
}
