// A server that sends the JSON text of its settings as it is, and notes each call as it came: over HTTP if PORT is set.
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const { LEDGER, PORT, STREAM, TOOLS, RESULT = '"result":{"content":[]}' } = process.env;

function answer(line) {
  const { id, method } = JSON.parse(line);
  if (id === undefined) return undefined;
  if (method === "tools/call") appendFileSync(LEDGER, `call ${line}\n`);
  const serverInfo = { name: "verbatim", version: "1" };
  const member = {
    initialize: `"result":${JSON.stringify({ protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo })}`,
    "tools/list": `"result":{"tools":${TOOLS}}`,
    "tools/call": RESULT,
  }[method];
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${member ?? '"error":{"code":-32601,"message":"unknown"}'}}`;
}

async function serve(request, response) {
  if (request.method !== "POST") return response.writeHead(405).end();
  const json = answer(Buffer.concat(await request.toArray()).toString());
  if (!json) return response.writeHead(202).end();
  response.writeHead(200, { "content-type": STREAM ? "text/event-stream" : "application/json" });
  const body = Buffer.from(STREAM ? `data: ${json.replace(',"result"', '\r\ndata: ,"result"')}\r\n\r\n` : json);
  // In pieces that cut through numbers and characters.
  for (let at = 0; at < body.length; at += 7)
    await new Promise((sent) => response.write(body.subarray(at, at + 7), sent));
  response.end();
}

if (PORT) createServer(serve).listen(Number(PORT), "127.0.0.1", () => console.error("listening"));
else createInterface({ input: process.stdin }).on("line", (line) => console.log(answer(line) ?? ""));
