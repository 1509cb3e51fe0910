import { arkEmbedder } from "tsmanus/memory";
import { afterEach, expect, test, vi } from "vitest";
import { proxyFor } from "../../src/models/http/upstream.js";
import { PRESETS } from "../../src/models/presets.js";
import { resolveModel } from "../../src/models/resolve.js";
import { modelServer } from "../support/model-server.js";
import { KEY, request } from "./support.js";

afterEach(() => void vi.unstubAllEnvs());

/** Anything that does not go to the test's own server ends at it too, as a proxy that refuses. */
async function gateway(handler: any = () => "Hi") {
  const server = await modelServer(handler);
  for (const name of ["https_proxy", "http_proxy"]) vi.stubEnv(name, `http://127.0.0.1:${server.port}`);
  vi.stubEnv("no_proxy", "127.0.0.1");
  return server;
}

test.each([
  ["openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1", "/v1"],
  ["openai", "OPENAI_API_KEY", "OPENAI_API_BASE", "/v1/", "/v1"],
  ["ark", "ARK_API_KEY", "ARK_BASE_URL", "/api/plan/v3", "/api/plan/v3"],
  ["deepseek", "DEEPSEEK_API_KEY", "DEEPSEEK_BASE_URL", "", ""],
  ["qwen", "DASHSCOPE_API_KEY", "DASHSCOPE_BASE_URL", "/v1", "/v1"],
  ["gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "", "/v1beta/openai"],
  ["openrouter", "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "/v1", "/v1"],
])("%s sends %s to %s", async (preset, keyVariable, urlVariable, path, usedPath) => {
  const server = await gateway();
  const env = { [keyVariable]: KEY, [urlVariable]: `http://127.0.0.1:${server.port}${path}` };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  await PRESETS.find(({ name }) => name === preset)!
    .create("m")
    .generate(request());
  await resolveModel(`${preset}:m`, env)!.generate(request());
  const sent = [`${usedPath}/chat/completions`, `Bearer ${KEY}`];
  expect(server.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([sent, sent]);
});

test("Ark's embedder follows ARK_BASE_URL", async () => {
  const server = await gateway((_request, response) => response.end('{"data":[{"index":0,"embedding":[1]}]}'));
  vi.stubEnv("ARK_API_KEY", KEY);
  vi.stubEnv("ARK_BASE_URL", server.baseURL);
  await arkEmbedder("m").embed(["a"], { purpose: "query", signal: new AbortController().signal });
  expect(server.requests).toHaveLength(1);
});

test("a gateway's key does not go to the provider that LLM_API_URL names", () => {
  const env = {
    OPENAI_API_KEY: KEY,
    OPENAI_BASE_URL: "https://gateway.example/v1",
    LLM_API_URL: "https://api.openai.com/v1",
  };
  expect(() => resolveModel(undefined, env)).toThrow(/Set LLM_API_KEY/);
});

test.each([
  ["localhost, 10.0.0.0/8", "10.200.0.7:8000", "11.0.0.7"],
  ["172.16.0.0/12;a.example", "172.31.255.1", "172.32.0.1"],
  ["192.168.*", "192.168.3.4", "192.169.3.4"],
  ["fd00::/8", "[fd12::1]", "[fe80::1]"],
  ["::1", "[::1]:8000", "[::2]"],
  ["corp.example", "llm.corp.example", "notcorp.example"],
  ["10.0.0.0/33,/8,10.0.0.1", "10.0.0.1", "10.0.0.2"],
])("NO_PROXY=%s covers %s and not %s", (setting, covered, other) => {
  vi.stubEnv("http_proxy", "http://proxy.example");
  vi.stubEnv("no_proxy", setting);
  expect([covered, other].map((host) => proxyFor(new URL(`http://${host}`))?.host)).toEqual([
    undefined,
    "proxy.example",
  ]);
});
