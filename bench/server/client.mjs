import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { piecesOf } from "./model.mjs";

const STORED = ["run.started", "model.replied", "tool.started", "tool.finished", "model.replied", "run.finished"];

async function send(url, options, body) {
  const [response] = await once(request(url, options).end(body), "response");
  if (response.statusCode !== 200) throw new Error(`${url} answered ${response.statusCode}`);
  return response;
}

/** Starts a run and reads its stream to the end. `firstMs` runs from before the POST to the first event. */
export async function watchRun(url, agent, input, onFirstDelta) {
  const begun = performance.now();
  const { runId } = await json(await send(`${url}/v1/runs`, { agent, method: "POST" }, JSON.stringify({ input })));
  const seen = { firstMs: undefined, count: 0, stored: [], texts: [""], isForeign: false };
  const parser = createParser({
    onEvent({ id, data }) {
      const event = JSON.parse(data);
      seen.firstMs ??= performance.now() - begun;
      seen.count++;
      seen.isForeign ||= event.runId !== runId;
      if (id) seen.stored.push(`${event.seq} ${event.type}`);
      if (event.type === "model.replied") seen.texts.push("");
      if (event.type === "run.finished") seen.status = event.status;
      if (event.type !== "text.delta") return;
      if (!seen.texts[0]) onFirstDelta();
      seen.texts[seen.texts.length - 1] += event.text;
    },
  });
  const stream = (await send(`${url}/v1/runs/${runId}/events`, { agent })).setEncoding("utf8");
  await once(stream.on("data", parser.feed), "end");
  const expected = [
    STORED.map((type, index) => `${index + 1} ${type}`),
    [piecesOf(input, 1).join(""), piecesOf(input, 2).join(""), ""],
    "completed",
  ];
  const isWhole =
    !seen.isForeign && JSON.stringify([seen.stored, seen.texts, seen.status]) === JSON.stringify(expected);
  return { firstMs: seen.firstMs, count: seen.count, isWhole };
}
