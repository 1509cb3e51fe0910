import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { localEmbedder } from "tsmanus/memory";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { realModel } from "../../bench/memory/real-model.mjs";
import { scratchDir } from "../support/environment.js";
import { memoryWith, signal } from "./support.js";

it("says why a file is no model", async () => {
  const model = join(scratchDir(), "model.gguf");
  await expect(localEmbedder({ model }).prepare()).rejects.toThrow(/no such file/);
  writeFileSync(model, "GGUF\x03\0\0\0");
  await expect(localEmbedder({ model }).prepare()).rejects.toThrow(/Cannot load/);
});

it("asks the hub for the default model, and says what to do when that fails", async () => {
  const asked: string[] = [];
  const hub = createServer((request, response) => response.writeHead(asked.push(request.url!) && 404).end());
  await once(hub.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("HF_ENDPOINT", `http://127.0.0.1:${(hub.address() as any).port}`);
  onTestFinished(() => void (vi.unstubAllEnvs() && hub.close()));
  await expect(localEmbedder({ cacheDir: scratchDir() }).prepare()).rejects.toThrow(/404.*HF_ENDPOINT/);
  expect(asked).toEqual(["/Qwen/Qwen3-Embedding-0.6B-GGUF/resolve/main/Qwen3-Embedding-0.6B-Q8_0.gguf"]);
});

const wanted = Boolean(process.env.CI || process.env.TSMANUS_TEST_EMBEDDER);

describe("with a real model", { timeout: 300_000 }, () => {
  const skipUnlessWanted = (context) => context.skip(!wanted, "downloads 480 MB; set TSMANUS_TEST_EMBEDDER=1");
  let embedder;
  beforeAll(async () => {
    if (wanted) embedder = localEmbedder({ model: await realModel(), threads: 1 });
  }, 600_000);
  afterAll(() => embedder?.close());

  it("recalls paraphrases in and across English and Chinese, which text alone misses", async (context) => {
    skipUnlessWanted(context);
    const pairs = [
      ["The user plays the cello.", "What musical instrument do I know?"],
      ["用户对海鲜过敏。", "我能吃虾和螃蟹吗？"],
      ["The user drives a blue Toyota.", "我的汽车是什么牌子？"],
    ];
    const onError = vi.fn();
    const { as, path } = memoryWith({ embedder, embedTimeoutMs: 200_000, onError });
    for (const [text] of pairs) await as("ann").remember(text);
    const byText = memoryWith({}, path).as("ann");
    for (const [text, query] of pairs) {
      expect([await byText.recall(query), await as("ann").recall(query)]).toEqual([[], [text]]);
    }
    expect(await as("ann").recall("When did the Roman Empire fall?")).toEqual([]);
    expect(onError).not.toHaveBeenCalled();
  });

  it("cuts a text that is too long, and serves callers at once and after a close", async (context) => {
    skipUnlessWanted(context);
    const embed = (text) => embedder.embed([text], { purpose: "memory", signal });
    const [[short], [long]] = await Promise.all([embed("茶"), embed("绿茶和红茶。".repeat(400))]);
    expect([short.length, long.length]).toEqual([384, 384]);
    await embedder.close();
    expect(await embed("茶")).toEqual([short]);
  });
});
