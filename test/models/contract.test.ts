import { modelContract } from "tsmanus/testing";
import { describe, expect, test } from "vitest";
import { setUp, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ADAPTER_NAMES, ADAPTERS, firstTool } from "./adapters.js";
import { IMAGE, PIXEL, refuse } from "./claude-server.js";
import { request, user } from "./support.js";

const SCENES = {
  text: () => ({ reasoning: "A greeting.", text: "你好 👋" }),
  call: (asked) => ({ reasoning: "Look.", calls: [{ name: firstTool(asked), arguments: { city: "Paris" } }] }),
  stall: (_asked, response) => void response.writeHead(200, { "content-type": "text/event-stream" }).write("\n\n"),
  overloaded: (_asked, response) => refuse(response, 529, "overloaded_error", "Overloaded"),
  refused: (_asked, response) => refuse(response, 401, "authentication_error", "invalid x-api-key"),
  overflow: (_asked, response) => refuse(response, 400, "invalid_request_error", "prompt is too long: 9 tokens > 8"),
};

describe.each(ADAPTER_NAMES)("%s", (adapter) => {
  const create = ADAPTERS[adapter];
  for (const { name, run } of modelContract(async (scene) => (await create(SCENES[scene])).model)) test(name, run);

  test("carries its settings, and refuses bad ones", async () => {
    const settings = {
      vision: false,
      rateLimit: { requestsPerMinute: 60 },
      contextWindow: 90_000,
      maxOutputTokens: 9000,
      systemPrompt: "Be kind.",
      prices: { input: 1, output: 2 },
    };
    expect((await create(SCENES.text, settings)).model).toMatchObject(settings);
    for (const bad of [{ vision: "no" }, { rateLimit: 60 }, { ratelimit: {} }, { headers: { a: "b\nc" } }]) {
      await expect(create(SCENES.text, bad)).rejects.toMatchObject({ code: "invalid_config" });
    }
  });

  test("sends its headers and the trace, and closes its connection on abort", async () => {
    const { server, model } = await create(SCENES.stall, { headers: { "x-team": "a" } });
    const controller = new AbortController();
    const reply = model.generate(request({ signal: controller.signal, traceparent: "00-1-2-01" }));
    await until(() => expect(server.requests).toHaveLength(1));
    const [socket] = server.sockets;
    controller.abort(new Error("Enough."));
    await expect(reply).rejects.toThrow("Enough.");
    await until(() => expect(socket.destroyed).toBe(true));
    expect(server.requests[0].headers).toMatchObject({ "x-team": "a", traceparent: "00-1-2-01" });
  });

  test.each([
    [undefined, 3],
    [false, 0],
  ])("with vision %s, sends %i images of the input and of results", async (vision, count) => {
    const calls = ["shot", "note", "shot"].map((name, n) => ({ name, arguments: { n } }));
    const { server, model } = await create(({ index }) => (index ? { text: "Seen." } : { calls }), { vision });
    const { runtime } = setUp([], [tool("shot", () => IMAGE), tool("note", () => "")], { agent: { model } });
    expect(await runtime.run("a", [IMAGE])).toMatchObject({ status: "completed", text: "Seen." });
    expect(JSON.stringify(server.requests[1].body).split(PIXEL).length - 1).toBe(count);
    expect(server.refusals).toEqual([]);
  });

  describe("on a server that takes no images", () => {
    const textOnly = ({ body }, response) =>
      JSON.stringify(body).includes(PIXEL)
        ? refuse(response, 400, "invalid_request_error", "unknown variant `image_url`, expected `text`")
        : { text: "I cannot see it." };

    test("the run goes on, and the model is told of them", async () => {
      const { server, model } = await create(textOnly);
      expect(await setUp([], [], { agent: { model } }).runtime.run("a", [IMAGE])).toMatchObject({
        status: "completed",
      });
      expect([model.vision, server.requests.length]).toEqual([false, 2]);
      expect(JSON.stringify(server.requests[1].body)).toContain("1 image(s) left out");
    });

    test("vision: true makes the refusal final", async () => {
      const { model } = await create(textOnly, { vision: true });
      const reply = model.generate(request({ messages: [user([IMAGE])] }));
      await expect(reply).rejects.toMatchObject({
        retryable: false,
        message: expect.stringContaining("vision to false"),
      });
    });
  });
});
