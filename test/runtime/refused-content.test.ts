import { describe, expect, test } from "vitest";
import { ADAPTER_NAMES, ADAPTERS } from "../models/adapters.js";
import { PIXEL } from "../models/claude-server.js";
import { served, stream } from "../models/support.js";
import { setUp, tool } from "../support/runtime.js";

const BAD = "OKAPI";
const image = (words) =>
  ({
    type: "image",
    mediaType: "image/png",
    data: Buffer.concat([Buffer.from(PIXEL, "base64"), Buffer.from(words)]).toString("base64"),
  }) as const;
const [BROKEN, GOOD] = [image("broken image"), image("a good image")];
const FILTER = { code: "data_inspection_failed", message: "The input may be unsuitable." };
const s = { sessionId: "s" };

const refuse = (response, error, status = 400) =>
  response.writeHead(status).end(JSON.stringify({ error: { type: "invalid_request_error", ...error } }));

/** A server that refuses each request that holds the poison, and otherwise says `replies` in turn and then "Fine.". */
async function session(
  adapter,
  { poison = BAD, error = FILTER as object, replies = [] as any[], output = "" as unknown, agent = {} },
) {
  const filter = { poison };
  const { server, model } = await ADAPTERS[adapter](({ body }, response) =>
    JSON.stringify(body.messages ?? body.input).includes(filter.poison)
      ? refuse(response, error)
      : (replies.shift() ?? { text: "Fine." }),
  );
  const ran: unknown[] = [];
  const pay = tool("pay", (input) => ran.push(input) && output, { effect: "external" });
  const { another, store } = setUp([], [pay], { agent: { model, ...agent } });
  return {
    server,
    ran,
    filter,
    // Each run is in a runtime of its own, which knows only the journal.
    say: (input) => another().run("a", input, s),
    sent: () => JSON.stringify(server.requests.at(-1).body.messages ?? server.requests.at(-1).body.input),
    journal: async () => JSON.stringify(await store.read({ tenant: "default", ...s }, 0, 1000)),
  };
}
const PAY = { calls: [{ name: "pay", arguments: {} }] };

describe.each(ADAPTER_NAMES)("%s", (adapter) => {
  test("a refused message fails its own run, and no later one", async () => {
    const { say, sent, server, journal } = await session(adapter, {});
    await say("My name is Li.");
    expect(await say(`Tell me about ${BAD}.`)).toMatchObject({ status: "failed", error: { code: "model_error" } });
    const before = server.requests.length;
    expect((await say("What is my name?")).status).toBe("completed");
    expect(server.requests.length - before).toBe(1);
    expect(sent()).toMatch(/My name is Li.*Fine.*left out.*What is my name/);
    expect(await journal()).toContain(BAD);
  });

  test("a refused result is left out, its call is not made again, and the model is told", async () => {
    const { say, sent, server, ran, journal } = await session(adapter, { replies: [PAY], output: `Paid ${BAD}.` });
    expect((await say("Pay.")).status).toBe("completed");
    expect((await say("Thanks.")).status).toBe("completed");
    expect([server.requests.length, ran.length]).toEqual([4, 1]);
    expect(sent()).toContain("The call ran");
    expect(await journal()).toContain(BAD);
  });

  test.each([
    { code: "image_parse_error", message: "Unsupported." },
    { message: "Could not process image" },
    { message: "Width must be at least 14 pixels." },
  ])("an image that is refused with %j costs that image alone", async (error) => {
    const output = [{ type: "text", text: "Receipt 7" }, BROKEN];
    const replies = [{ text: "Seen." }, PAY];
    const { say, sent, server } = await session(adapter, { poison: BROKEN.data, error, replies, output });
    await say([{ type: "text", text: "Look." }, GOOD]);
    expect((await say("Pay.")).status).toBe("completed");
    expect((await say([{ type: "text", text: "And this." }, BROKEN])).status).toBe("completed");
    expect((await say("Thanks.")).status).toBe("completed");
    expect(server.requests).toHaveLength(7);
    for (const kept of [GOOD.data, "Receipt 7", "And this.", "An image is left out"]) expect(sent()).toContain(kept);
  });
});

test("the model's own last reply may be what is refused", async () => {
  const { say, sent } = await session("openaiCompatible", { replies: [{ text: `It is ${BAD}.` }] });
  await say("Name an animal.");
  expect((await say("Thanks.")).status).toBe("completed");
  expect(sent()).toContain("Name an animal.");
});

test.each([FILTER, { message: "No." }])("older history that is refused with %j costs one run", async (error) => {
  const { say, filter } = await session("openaiCompatible", { poison: "nothing yet", error });
  for (const input of [`I like the ${BAD}.`, "And cats."]) await say(input);
  filter.poison = BAD;
  const statuses: string[] = [];
  for (const input of ["One.", "Two.", "Three."]) statuses.push((await say(input)).status);
  expect(statuses).toEqual(["failed", "completed", "completed"]);
});

test("messages that are refused again and again cost none of the history", async () => {
  const { say, sent } = await session("openaiCompatible", { replies: [PAY], output: "Receipt 7" });
  await say("Pay.");
  for (const _ of [1, 2, 3]) expect((await say(BAD)).status).toBe("failed");
  await say("Thanks.");
  expect(sent()).toMatch(/Pay\..*Receipt 7.*Fine\..*Thanks/);
});

test("a message whose reply the filter stops is not sent again in a later run", async () => {
  const { model, server } = await served(({ body }, response) =>
    JSON.stringify(body).includes(BAD) ? response.end(stream([{ content: "It" }], "content_filter")) : "Fine.",
  );
  const { runtime } = setUp([], [], { agent: { model } });
  expect((await runtime.run("a", BAD, s)).status).toBe("failed");
  expect((await runtime.run("a", "Hello.", s)).status).toBe("completed");
  expect(server.requests).toHaveLength(2);
});

test("another model gets the content whole before any is left out", async () => {
  const spare = await served(() => "Spare.");
  const agent = { fallback: { models: [spare.model] } };
  const { say } = await session("openaiCompatible", { replies: [PAY], output: BAD, agent });
  expect((await say("Pay.")).text).toBe("Spare.");
  expect(JSON.stringify(spare.server.requests[0]!.body)).toContain(BAD);
});

test("rules that answered a refused message do not answer for the rest of the session", async () => {
  const { say } = await session("openaiCompatible", { agent: { fallback: { rules: () => ({ text: "Sorry." }) } } });
  expect([(await say(BAD)).text, (await say("Hello.")).text]).toEqual(["Sorry.", "Fine."]);
});
