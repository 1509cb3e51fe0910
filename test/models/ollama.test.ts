import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { Ollama } from "ollama";
import { ollama } from "tsmanus/models";
import { modelContract } from "tsmanus/testing";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { resolveModel } from "../../src/models/resolve.js";
import { requires } from "../support/environment.js";
import { modelServer } from "../support/model-server.js";
import { tool as runtimeTool, setUp } from "../support/runtime.js";
import { until } from "../support/until.js";
import { IMAGE } from "./claude-server.js";
import { writeTinyGguf } from "./local/tiny-gguf.js";
import { chunksOf, lines, ollamaServer } from "./ollama-server.js";
import { failure, historyAfter, play, request, said, tool, user, verdict } from "./support.js";

describe("on an imitation", () => {
  const WORK = {
    reasoning: "先想想。",
    text: "好的。",
    calls: [{ name: "a_b", arguments: { n: 1 } }, { name: "add" }],
  };

  async function served(script, options = {}, shown = undefined, name = "sample") {
    const server = await ollamaServer(script, shown);
    const model = ollama(name, { baseURL: server.baseURL, ...options });
    return { server, ask: (overrides = {}) => model.generate(request({ tools: [tool("a.b")], ...overrides })) };
  }

  test("a request has the window, forbids cutting, and gives a turn back", async () => {
    const { server, ask } = await served(() => WORK, { maxOutputTokens: 99, extraBody: { options: { seed: 1 } } });
    const { message } = await ask();
    await ask({ system: "Be brief.", messages: historyAfter(message) });
    const [first, second] = message.calls.map(({ id }) => id);
    expect(server.requests[1].body).toEqual({
      model: "sample",
      stream: true,
      truncate: false,
      shift: false,
      options: { num_ctx: 64_000, num_predict: 99, seed: 1 },
      tools: [{ type: "function", function: { ...tool("a.b"), name: "a_b" } }],
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Go." },
        {
          role: "assistant",
          content: "好的。",
          thinking: "先想想。",
          tool_calls: [
            { id: first, function: { index: 0, name: "a_b", arguments: { n: 1 } } },
            { id: second, function: { index: 1, name: "add", arguments: {} } },
          ],
        },
        ...[first, second].map((id) => ({ role: "tool", content: "ok", tool_name: "add", tool_call_id: id })),
      ],
    });
  });

  test("the official client reads the same reply, wherever the network cuts it", async () => {
    let splitEvery = 0;
    const { server, ask } = await served((_asked, response) =>
      play(response, { chunks: [lines(...chunksOf(WORK))], splitEvery }),
    );
    const client = new Ollama({ host: `http://127.0.0.1:${server.port}` });
    const parts = [];
    for await (const { message } of await client.chat({ model: "sample", messages: [], stream: true }))
      parts.push(message);
    const official = {
      text: parts.map(({ content }) => content).join(""),
      reasoning: parts.map(({ thinking }) => thinking).join(""),
      calls: parts
        .flatMap(({ tool_calls = [] }) => tool_calls)
        .map((call) => ({ arguments: JSON.stringify(call.function.arguments) })),
    };
    expect(official.calls).toHaveLength(2);
    await fc.assert(
      fc.asyncProperty(fc.integer({ min: 1, max: 300 }), async (size) => {
        splitEvery = size;
        expect(await ask()).toMatchObject({ message: official, usage: { input: 10, output: 5 } });
      }),
      { seed: 17, numRuns: 15 },
    );
  });

  test("api: chat goes to /v1, with a window that is never cut", async () => {
    const server = await modelServer(() => "Hi");
    const model = ollama("a", { baseURL: `http://127.0.0.1:${server.port}`, api: "chat" });
    await model.generate(request());
    expect([server.requests[0].url, model.contextWindow]).toEqual(["/v1/chat/completions", 4096]);
  });

  test("thinking that the server leaves in the text is reasoning", async () => {
    const { ask } = await served(() => ({ text: "<think>Hm.</think>Hi" }));
    expect((await ask()).message).toMatchObject({ text: "Hi", reasoning: "Hm." });
  });

  test.each(["", "/", "/v1", "/v1/chat/completions", "/api", "/api/chat"])(
    "OLLAMA_BASE_URL may end in %j",
    async (path) => {
      const server = await ollamaServer(() => ({ text: "Hi" }));
      await resolveModel("ollama:a", { OLLAMA_BASE_URL: `http://127.0.0.1:${server.port}${path}` }).generate(request());
      expect(server.requests.map(({ url }) => url)).toEqual(["/api/chat"]);
    },
  );

  test.each([
    ["qwen3", "high", ["thinking"], true],
    ["qwen3", "none", ["thinking"], false],
    ["gpt-oss:20b", "max", ["thinking"], "high"],
    ["llama3.1", "high", [], undefined],
    ["qwen3", "high", null, true],
  ])(
    "%s with the effort %s and the abilities %j gets think: %j",
    async (name, reasoningEffort, capabilities, think) => {
      const { server, ask } = await served(() => WORK, { reasoningEffort }, capabilities && { capabilities }, name);
      await ask();
      expect(server.requests[0].body.think).toBe(think);
    },
  );

  test.each([
    ["breaks off", lines(chunksOf(WORK)[0]), "retryable"],
    ["breaks off in a line", '{"message":{"con', "retryable"],
    ["fails on the way", lines(chunksOf(WORK)[0], { error: "model runner has unexpectedly stopped" }), "retryable"],
    ["lacks memory", lines({ error: "model requires more system memory (9 GiB) than is available" }), "fatal"],
    ["is a page", "<html><title>Sign in</title></html>", "fatal"],
  ])("a reply that %s is %s", async (_name, body, expected) => {
    const { ask } = await served((_asked, response) => response.end(body));
    expect(verdict(await failure(ask()))).toBe(expected);
  });
});

// The weights of these models are a script, and each byte of a prompt is one token.
describe("on the real server", () => {
  const program = process.env.TSMANUS_TEST_OLLAMA ?? "ollama";
  const TRAINED_WINDOW = 8192;
  const CALL = '{"name": "weather_now", "arguments": {"city": "Paris"}}';
  const SCRIPTS = {
    text: { "\n": "Hello", Hello: ", 世界" },
    call: { "\n": "<tool_call>", "<tool_call>": CALL, [CALL]: "</tool_call>" },
    endless: { "\n": "la", la: "li", li: "la" },
  };
  const TEMPLATE = `{{ range .Tools }}{{ .Function }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>{{ end }}<|im_start|>assistant
`;
  let starting: Promise<string>;
  let stop = async () => {};
  let baseURL: string;

  async function start() {
    const home = mkdtempSync(join(tmpdir(), "tsmanus-ollama-"));
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    const host = `http://127.0.0.1:${(probe.address() as any).port}`;
    await once(probe.close(), "close");
    const env = { PATH: process.env.PATH, HOME: home, OLLAMA_HOST: host, OLLAMA_NO_CLOUD: "1" };
    const server = spawn(program, ["serve"], { env, stdio: "ignore" });
    stop = async () => {
      if (server.kill()) await once(server, "exit");
      rmSync(home, { recursive: true });
    };
    await until(() => fetch(host));
    for (const [model, script] of Object.entries(SCRIPTS)) {
      const body = readFileSync(writeTinyGguf(join(home, `${model}.gguf`), script));
      const digest = `sha256:${createHash("sha256").update(body).digest("hex")}`;
      await fetch(`${host}/api/blobs/${digest}`, { method: "POST", body });
      const parameters = { temperature: 0, repeat_penalty: 1, num_thread: 1 };
      await new Ollama({ host }).create({
        model,
        files: { "model.gguf": digest },
        template: TEMPLATE,
        parameters,
      } as any);
    }
    return host;
  }

  beforeEach(async (context) => {
    requires(
      context,
      starting || spawnSync(program, ["--help"]).status === 0,
      "Ollama, on the PATH or in TSMANUS_TEST_OLLAMA",
    );
    starting ??= start();
    baseURL = await starting;
  });
  afterAll(() => stop());

  for (const { name, run } of modelContract((scene) => ollama(scene, { baseURL }), { faults: false })) test(name, run);

  test("a prompt above the server's own default of 4,096 tokens is read whole", async () => {
    const messages = [user("a".repeat(3000)), said("Go on."), user("b".repeat(3000))];
    const { message, usage } = await ollama("text", { baseURL }).generate(request({ messages }));
    expect(message.text).toBe("Hello, 世界");
    expect(usage.input).toBeGreaterThan(6000);
  });

  test.each([
    [undefined, TRAINED_WINDOW],
    [1024, 1024],
  ])("with the window %s, a history beyond %i tokens is refused and not cut", async (contextWindow, window) => {
    const messages = [user("a".repeat(window)), said("Go on."), user("Well?")];
    const error = await failure(ollama("text", { baseURL, contextWindow }).generate(request({ messages })));
    expect([error.code, error.message]).toEqual(["context_overflow", expect.stringContaining(`window of ${window} `)]);
  });

  test("a reply that meets the cap is truncated, and one that meets the window's end is an overflow", async () => {
    const ask = (options) => ollama("endless", { baseURL, contextWindow: 256, ...options }).generate(request());
    expect(await ask({ maxOutputTokens: 4 })).toMatchObject({ message: { text: "lalilali" }, truncated: true });
    expect((await failure(ask({}))).code).toBe("context_overflow");
  });

  test("a run with an image and an effort goes on with a model that neither sees nor thinks", async () => {
    const model = ollama("text", { baseURL, reasoningEffort: "high" });
    const { runtime } = setUp([], [runtimeTool("add", () => 1)], { agent: { model } });
    expect(await runtime.run("a", [IMAGE])).toMatchObject({ status: "completed", text: "Hello, 世界" });
    expect(model.vision).toBe(false);
  });

  test("a model that is not there is named", async () => {
    expect((await failure(ollama("absent", { baseURL }).generate(request()))).message).toMatch(
      /does not know the model/,
    );
  });
});
