// A floor: a bare loop on node:http with keep-alive; each message is serialised once into a growing buffer.
import http from "node:http";
import { prepareTools, turnParser } from "./lib/wire.mjs";

const TAIL = Buffer.from("]}");

export function create({ baseURL, tools, instructions }, openJournal) {
  const { definitions, call } = prepareTools(tools);
  const { hostname, port, pathname: path } = new URL(`${baseURL}/chat/completions`);
  const agent = new http.Agent({ keepAlive: true, maxFreeSockets: Infinity });
  const messages = [{ role: "system", content: instructions }];
  const head = Buffer.from(
    JSON.stringify({ model: "mock", stream: true, tools: definitions, messages }).slice(0, -TAIL.length),
  );

  const turn = (history, onDelta) =>
    new Promise((resolve, reject) => {
      const length = head.length + history.length + TAIL.length;
      const headers = { "content-type": "application/json", authorization: "Bearer mock", "content-length": length };
      const req = http.request({ hostname, port, path, method: "POST", agent, headers }, (res) => {
        if (res.statusCode !== 200) return reject(new Error(`HTTP ${res.statusCode}`));
        const { message, feed } = turnParser(onDelta);
        res
          .setEncoding("utf8")
          .on("data", feed)
          .on("error", reject)
          .on("end", () => resolve(message));
      });
      req.on("error", reject);
      req.write(head);
      req.write(history);
      req.end(TAIL);
    });

  return {
    close: () => agent.destroy(),
    async run(prompt, onDelta) {
      const journal = openJournal?.();
      let history = Buffer.allocUnsafe(4096);
      let used = 0;
      function append(message) {
        const json = JSON.stringify(message);
        const needed = used + 1 + Buffer.byteLength(json);
        if (needed > history.length) history = Buffer.concat([history], needed * 2);
        used += history.write(`,${json}`, used);
        journal?.(message.role, json);
      }
      append({ role: "user", content: prompt });
      for (;;) {
        const message = await turn(history.subarray(0, used), onDelta);
        append(message);
        if (!message.tool_calls) return message.content;
        for (const toolCall of message.tool_calls) {
          journal?.("tool-started", toolCall.id);
          append(await call(toolCall));
        }
      }
    },
  };
}
