import { inspect } from "node:util";
import { arkEmbedder, openaiCompatibleEmbedder } from "tsmanus/memory";
import { expect, it, onTestFinished, vi } from "vitest";
import { modelServer } from "../support/model-server.js";
import { memoryWith, signal } from "./support.js";

const KEY = "sk-very-secret-key";
const asMemory = { purpose: "memory", signal } as const;

function replying(answer) {
  return modelServer(({ body }, response) => response.end(JSON.stringify(answer(body))));
}

const byLength = ({ input }) => ({
  data: input.map((text, index) => ({ index, embedding: [text.length, 1] })).reverse(),
});

it("sends batches, and puts the vectors in order", async () => {
  const { baseURL, requests } = await replying(byLength);
  const embedder = openaiCompatibleEmbedder({ baseURL, model: "m", apiKey: KEY, dimensions: 2 });
  const texts = Array.from({ length: 53 }, (_, i) => "字".repeat(i + 1));
  expect(await embedder.embed(texts, asMemory)).toEqual(texts.map((text) => [text.length, 1]));
  expect(requests).toHaveLength(6);
  expect(requests[0]).toMatchObject({
    url: "/v1/embeddings",
    headers: { authorization: `Bearer ${KEY}` },
    body: { model: "m", encoding_format: "float", dimensions: 2 },
  });
  expect(inspect(embedder, { depth: 9 })).not.toContain(KEY);
});

it("takes the full URL, no key, and prefixes", async () => {
  const { baseURL, requests } = await replying(byLength);
  const settings = { baseURL: `${baseURL}/embeddings`, model: "m" };
  const embedder = openaiCompatibleEmbedder({ ...settings, queryPrefix: "query: ", memoryPrefix: "passage: " });
  await embedder.embed(["a\ud800"], asMemory);
  await embedder.embed(["b"], { purpose: "query", signal });
  expect(requests.map(({ url, headers, body }) => [url, headers.authorization, body.input])).toEqual([
    ["/v1/embeddings", undefined, ["passage: a\ufffd"]],
    ["/v1/embeddings", undefined, ["query: b"]],
  ]);
  expect(embedder.id).not.toBe(openaiCompatibleEmbedder(settings).id);
});

it("uses Ark's two routes", async () => {
  vi.stubEnv("ARK_API_KEY", KEY);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { baseURL, requests } = await replying((body) =>
    typeof body.input[0] === "string" ? byLength(body) : { data: { embedding: [body.input[0].text.length, 1] } },
  );
  for (const [model, multimodal, url, inputs] of [
    ["doubao-embedding-text", undefined, "/v1/embeddings", [["a", "bb"]]],
    [
      "doubao-embedding-vision",
      undefined,
      "/v1/embeddings/multimodal",
      [[{ type: "text", text: "a" }], [{ type: "text", text: "bb" }]],
    ],
    ["ep-1", true, "/v1/embeddings/multimodal", [[{ type: "text", text: "a" }], [{ type: "text", text: "bb" }]]],
  ] as any) {
    expect(await arkEmbedder(model, { baseURL, multimodal }).embed(["a", "bb"], asMemory)).toEqual([
      [1, 1],
      [2, 1],
    ]);
    const sent = requests.splice(0);
    expect(sent.map(({ body }) => body.input)).toEqual(expect.arrayContaining(inputs));
    expect(sent).toMatchObject(
      inputs.map(() => ({ url, headers: { authorization: `Bearer ${KEY}` }, body: { model } })),
    );
  }
});

it.each([
  [401, `{"error":{"message":"Bad key ${KEY}"}}`, false, /did not accept the API key/],
  [429, '{"error":{"code":"RateLimitExceeded"}}', true, /limiting/],
  [502, "<html><title>Bad gateway</title>", true, /Bad gateway/],
  [200, '{"error":{"code":"ModelNotOpen"}}', false, /Activate/],
  [200, '{"data":[{"embedding":[0.1,', true, /cut off/],
  [200, "<html><title>Welcome</title>", false, /HTML page/],
  [200, '{"data":[]}', false, /does not hold a vector/],
  [200, '{"data":[{"embedding":[null]}]}', false, /does not hold a vector/],
])("explains a %d with %s", async (status, body, retryable, message) => {
  const { baseURL } = await modelServer((_request, response) => response.writeHead(status).end(body));
  const embedder = openaiCompatibleEmbedder({ baseURL, model: "m", apiKey: KEY });
  const error = await embedder.embed(["a"], asMemory).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "model_error", retryable, message: expect.stringMatching(message) });
  expect(inspect(error)).not.toContain(KEY);
});

it("leaves no connection open after a silent server and a close", async () => {
  const { baseURL, sockets, requests } = await modelServer(() => undefined);
  const { as, memory } = memoryWith({
    embedder: openaiCompatibleEmbedder({ baseURL, model: "m" }),
    embedTimeoutMs: 50,
  });
  await as("ann").remember("Has a dog");
  expect(await as("ann").recall("dog")).toEqual(["Has a dog"]);
  await expect.poll(() => requests.length, { timeout: 30_000 }).toBeGreaterThan(0);
  await memory.close();
  await expect.poll(() => sockets.size, { timeout: 30_000 }).toBe(0);
});

it("refuses settings that cannot work, without repeating a key", () => {
  vi.stubEnv("ARK_API_KEY", "");
  onTestFinished(() => void vi.unstubAllEnvs());
  const good = { baseURL: "http://127.0.0.1:1", model: "m" };
  const wrong: any[] = [
    { baseURL: KEY },
    { model: "" },
    { apiKey: `${KEY}\nx` },
    { dimensions: "2" },
    { dimensions: 0 },
    { key: KEY },
  ];
  const refusal = expect.objectContaining({ code: "invalid_config", message: expect.not.stringContaining(KEY) });
  for (const change of wrong) expect(() => openaiCompatibleEmbedder({ ...good, ...change })).toThrow(refusal);
  expect(() => arkEmbedder("m")).toThrow(/ARK_API_KEY/);
});
