import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cutAt, failure, historyAfter, play, readPieces, served, verdict, wireCases } from "./support.js";

const rewrite = (change) => (response) => ({ ...response, chunks: [change(response.chunks.join(""))] });

const VARIANTS = {
  "as recorded": (response) => response,
  "in writes of 7 bytes": (response) => ({ ...response, splitEvery: 7 }),
  "with CRLF": rewrite((body) => body.replaceAll("\n", "\r\n")),
  "with CR": rewrite((body) => body.replaceAll("\n", "\r")),
  "with a byte order mark": (response) => ({ ...rewrite((body) => `\uFEFF${body}`)(response), splitEvery: 2 }),
  "with no space after data:": rewrite((body) => body.replaceAll("data: ", "data:")),
  "with no [DONE] or last line end": rewrite((body) => body.replace("data: [DONE]", "").trimEnd()),
  "with the wrong content type": (response) => ({ ...response, headers: { "content-type": "text/plain" } }),
};

describe.each(Object.entries(VARIANTS))("%s", (_variant, vary) => {
  test.each(wireCases)("$name", async ({ response: recorded, expect: wanted }) => {
    const { server, ask } = await served(({ index }, response) => (index ? "Done." : play(response, vary(recorded))));
    const deltas = { text: "", reasoning: "", other: "" };
    const asked = ask({ onDelta: (kind, text) => (deltas[kind] += text) });

    if (wanted.error && wanted.error !== "truncated") {
      expect(verdict(await failure(asked))).toBe(wanted.error);
      expect(server.requests).toHaveLength(1);
      return;
    }
    const { message, usage, truncated } = await asked;
    expect(truncated ?? false).toBe(wanted.error === "truncated");
    expect([message.text, deltas.text]).toEqual([wanted.text ?? "", wanted.text ?? ""]);
    expect([message.reasoning, deltas.reasoning]).toEqual([wanted.reasoning, wanted.reasoning ?? ""]);
    if (wanted.usage) expect(usage).toMatchObject(wanted.usage);
    if (!truncated) {
      const calls = message.calls.map(({ name, arguments: text }) => ({ name, arguments: JSON.parse(text) }));
      expect(calls).toEqual(wanted.toolCalls ?? []);
    }

    await ask({ messages: historyAfter(message) });
    const [, replayed, ...results] = server.requests[1].body.messages;
    for (const text of wanted.echo ?? []) expect(JSON.stringify(replayed)).toContain(text);
    const ids = (replayed.tool_calls ?? []).map(({ id }) => id);
    expect(new Set(ids).size).toBe(message.calls.length);
    expect(results.map((answer) => answer.tool_call_id)).toEqual(ids);
  });
});

test("any re-chunking of a stream gives the same reply", () => {
  const bodies = wireCases
    .filter(({ response }) => response.status === 200)
    .map(({ response }) => response.chunks.join(""));
  const lineEnds = fc.constantFrom("\n", "\r\n", "\r");
  fc.assert(
    fc.property(fc.constantFrom(...bodies), lineEnds, fc.array(fc.nat(), { maxLength: 80 }), (body, end, cuts) => {
      expect(readPieces(cutAt(body.replaceAll("\n", end), cuts))).toEqual(readPieces([body]));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
