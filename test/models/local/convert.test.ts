// Tiny checkpoints on a loopback hub, read back and run by real node-llama-cpp.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { readGgufFileInfo } from "node-llama-cpp";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { encode } from "../../../src/models/local/convert/quantize.js";
import { localModel } from "../../../src/models/local/index.js";
import { modelFile } from "../../../src/models/local/model-file.js";
import { parseSource } from "../../../src/models/local/source.js";
import { scratchDir } from "../../support/environment.js";
import { HEAD, safetensors, serveCheckpoint, tinyCheckpoint, WIDTH } from "./tiny-checkpoint.js";
import { writeTinyGguf } from "./tiny-gguf.js";

const SEEDED = { seed: 1, numRuns: 300 };
const { files, tensors } = tinyCheckpoint();
const [FIRST, SECOND] = ["model-1.safetensors", "model-2.safetensors"];
const [F32, Q4_0, Q8_0] = [0, 2, 8];

const idle = { signal: new AbortController().signal, onProgress: () => {} };
const convert = (dir = scratchDir(), options = {}) =>
  modelFile(parseSource("hf:acme/tiny"), dir, { ...idle, ...options });
const converted = async (dir = scratchDir(), options = {}) => readFileSync(await convert(dir, options));
const cached = (dir) => (existsSync(join(dir, "acme/tiny")) ? readdirSync(join(dir, "acme/tiny")) : []);

/** Stops a conversion half way, as Ctrl-C does. Returns the partial file. */
async function interrupt(dir) {
  const stop = new AbortController();
  const onProgress = ({ downloaded, total }) => downloaded > total / 3 && stop.abort(new Error("interrupted"));
  await expect(convert(dir, { signal: stop.signal, onProgress })).rejects.toThrow(/^interrupted$/);
  expect(cached(dir)).toEqual([expect.stringMatching(/\.part$/)]);
  return join(dir, "acme/tiny", cached(dir)[0]);
}

async function reply(options) {
  const model = localModel({ threads: 1, temperature: 0, ...options });
  onTestFinished(() => model.close());
  const request = { system: "", messages: [{ role: "user", content: "Hi" }], tools: [], signal: idle.signal };
  const { message } = await model.generate({ ...request, onDelta: () => {} } as any);
  return { id: model.id, text: message.text };
}

function halfAt(bytes, at) {
  const bits = bytes.readUInt16LE(at);
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  return (bits >> 15 ? -1 : 1) * (exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction);
}

function weightAt(bytes, type, index) {
  const [block, place] = [Math.floor(index / 32), index % 32];
  if (type === F32) return bytes.readFloatLE(index * 4);
  if (type === Q8_0) return halfAt(bytes, block * 34) * bytes.readInt8(block * 34 + 2 + place);
  const pair = bytes[block * 18 + 2 + (place % 16)];
  return halfAt(bytes, block * 18) * ((place < 16 ? pair & 15 : pair >> 4) - 8);
}

/** A stored tensor's type, and how far its weights are from `expected` at most. */
async function compare(path, name, expected) {
  const info = (await readGgufFileInfo(path)).fullTensorInfo.find((tensor) => tensor.name === name);
  const bytes = readFileSync(path).subarray(Number(info.fileOffset));
  const error = expected.reduce(
    (most, weight, at) => Math.max(most, Math.abs(weight - weightAt(bytes, info.ggmlType, at))),
    0,
  );
  return { type: info.ggmlType, error };
}

describe("a checkpoint", () => {
  test.each(["llama", "smollm3", "qwen2", "qwen3"])("of %s is converted once, and answers", async (architecture) => {
    const hub = await serveCheckpoint(tinyCheckpoint({ architecture }).files);
    const options = { model: "hf:acme/tiny", cacheDir: scratchDir() };
    expect(await reply(options)).toEqual({ id: "local:tiny-Q4_0", text: "Hello" });
    expect(cached(options.cacheDir)).toEqual(["tiny-Q4_0.gguf"]);
    hub.requests = [];
    expect((await reply(options)).text).toBe("Hello");
    expect(hub.requests).toEqual([]);
  });

  test("has its layers at 4 bits, its vocabulary at 8 and its norms whole", async () => {
    await serveCheckpoint(files);
    const path = await convert();
    for (const [from, to, type, step] of [
      ["model.layers.0.mlp.up_proj", "blk.0.ffn_up", Q4_0, 1 / 8],
      ["model.layers.0.input_layernorm", "blk.0.attn_norm", F32, 0],
      ["model.embed_tokens", "token_embd", Q8_0, 1 / 127],
      ["lm_head", "output", Q8_0, 1 / 127],
    ] as const) {
      const stored = await compare(path, `${to}.weight`, tensors[`${from}.weight`].data);
      expect(stored.type).toBe(type);
      expect(stored.error).toBeLessThanOrEqual(step);
    }
  });

  test.each([
    ["llama", true],
    ["smollm3", true],
    ["qwen2", false],
    ["qwen3", false],
  ])("of %s has the halves of each head interleaved: %s", async (architecture, interleaved) => {
    const checkpoint = tinyCheckpoint({ architecture });
    await serveCheckpoint(checkpoint.files);
    const path = await convert();
    for (const kind of ["q", "k"]) {
      const { data, shape } = checkpoint.tensors[`model.layers.0.self_attn.${kind}_proj.weight`];
      const rows = Array.from({ length: shape[0] }, (_, row) => [...data.subarray(row * WIDTH, (row + 1) * WIDTH)]);
      const paired = rows.flatMap((row, index) => (index % HEAD < HEAD / 2 ? [row, rows[index + HEAD / 2]] : []));
      const { error } = await compare(path, `blk.0.attn_${kind}.weight`, (interleaved ? paired : rows).flat());
      expect(error).toBeLessThanOrEqual(1 / 8);
    }
  });

  test("gives the same file from BF16, F16 and F32, and from one shard", async () => {
    const hub = await serveCheckpoint(files);
    const expected = await converted();
    const { "model.safetensors.index.json": _, ...unsharded } = files;
    const single = { ...unsharded, "model.safetensors": safetensors(Object.entries(tensors)) };
    for (hub.files of [tinyCheckpoint({ dtype: "F16" }).files, tinyCheckpoint({ dtype: "F32" }).files, single]) {
      expect((await converted()).equals(expected)).toBe(true);
    }
  });

  test("may have tied embeddings, a template in its own file and the config of transformers 5", async () => {
    const edit = ({ tensors, config }) => {
      delete tensors["lm_head.weight"];
      Object.assign(config, { rope_theta: undefined, rope_parameters: { rope_type: "default", rope_theta: 5e6 } });
    };
    await serveCheckpoint({ ...tinyCheckpoint({ edit }).files, "chat_template.jinja": Buffer.from("模板") });
    const { metadata } = await readGgufFileInfo(await convert());
    expect(metadata).toMatchObject({
      llama: { rope: { freq_base: 5e6 } },
      tokenizer: { chat_template: "模板", ggml: { pre: "smollm", eos_token_id: 258, add_bos_token: false } },
    });
    expect(metadata.tokenizer.ggml.token_type.slice(256, 262)).toEqual([1, 3, 3, 4, 4, 5]);
  });
});

describe("a conversion", () => {
  test("says both sizes first, and then reports its progress", async () => {
    const [seen, dir] = [[], scratchDir()];
    await serveCheckpoint(files);
    const { length: convertedSize } = await converted(dir, { onProgress: (progress) => seen.push(progress) });
    const total = files[FIRST].length + files[SECOND].length;
    expect([seen[0], seen.at(-1)]).toEqual([0, total].map((downloaded) => ({ downloaded, total, convertedSize })));
    expect(seen).toEqual(seen.toSorted((a, b) => a.downloaded - b.downloaded));
  });

  test.each([true, false])("goes on from a partial file of any length (ranges: %s)", async (ranges) => {
    const dir = scratchDir();
    const hub = await serveCheckpoint(files, { ranges });
    const [expected, partial] = [await converted(), await interrupt(dir)];
    const resume = async (length) => {
      writeFileSync(partial, expected.subarray(0, length));
      hub.requests = [];
      const path = await convert(dir);
      expect(readFileSync(path).equals(expected)).toBe(true);
      rmSync(path);
    };
    const lengths = fc.integer({ min: 0, max: expected.length });
    await fc.assert(fc.asyncProperty(fc.noBias(lengths), resume), {
      ...SEEDED,
      numRuns: 12,
      examples: [[100], [expected.length]],
    });

    await resume(expected.length - 1);
    // Each shard's header, and then the last tensor alone.
    const starts = hub.requests.filter(({ name }) => name.endsWith(".safetensors")).map(({ from }) => from);
    expect(starts).toEqual([0, 0, ranges ? files[SECOND].length - tensors["lm_head.weight"].data.length * 2 : 0]);
  });

  test("takes up a connection that keeps breaking", async () => {
    const hub = await serveCheckpoint(files);
    const expected = await converted();
    hub.send = (response, body) => response.write(body.subarray(0, 300_001), () => response.socket?.end());
    expect((await converted()).equals(expected)).toBe(true);
    expect(hub.requests.filter(({ from }) => from > 0).length).toBeGreaterThan(10);
  });

  test("gives up on a server that gets no further, and keeps what it has", async () => {
    const dir = scratchDir();
    const send = (response, body, name) =>
      name === SECOND ? response.write(body.subarray(0, -1), () => response.socket?.end()) : response.end(body);
    await serveCheckpoint(files, { send });
    await expect(convert(dir)).rejects.toThrow(/^Cannot download acme\/tiny from 127\.0\.0\.1/);
    expect(cached(dir)).toEqual([expect.stringMatching(/\.part$/)]);
  });

  test("never joins two versions of a checkpoint", async () => {
    const dir = scratchDir();
    const hub = await serveCheckpoint(files);
    await interrupt(dir);
    hub.files = tinyCheckpoint({ seed: 2 }).files;
    expect((await converted(dir)).equals(await converted())).toBe(true);
    expect(cached(dir)).toEqual(["tiny-Q4_0.gguf"]);
  });

  test("stops if a shard changes meanwhile", async () => {
    const [hub, other] = [await serveCheckpoint(files), tinyCheckpoint({ seed: 2 }).files];
    const onProgress = () => Object.assign(hub, { files: other });
    await expect(convert(scratchDir(), { onProgress })).rejects.toThrow("changed on the server");
  });

  test("throws away a shard that arrives damaged", async () => {
    const dir = scratchDir();
    await serveCheckpoint(files, { sha256: () => "0".repeat(64) });
    await expect(convert(dir)).rejects.toThrow("SHA-256 is wrong");
    expect(cached(dir)).toEqual([]);
  });

  test("may run three times at once", async () => {
    const dir = scratchDir();
    await serveCheckpoint(files);
    const [expected, ...made] = await Promise.all([converted(), converted(dir), converted(dir), converted(dir)]);
    expect(made.map((file) => file.equals(expected))).toEqual([true, true, true]);
    expect(cached(dir)).toEqual(["tiny-Q4_0.gguf"]);
  });
});

describe("what cannot be converted is refused by name, before its weights are fetched", () => {
  const edited = (edit) => () => tinyCheckpoint({ edit }).files;
  const configured = (settings) => edited(({ config }) => Object.assign(config, settings));
  const without = (name) => () => ({ ...files, [name]: undefined });

  test.each([
    ['its architecture is "gemma3"', configured({ model_type: "gemma3" })],
    ['RoPE scaling ("yarn")', configured({ rope_scaling: { rope_type: "yarn" } })],
    ["already quantised", configured({ quantization_config: { bits: 4 } })],
    ['no usable "hidden_size"', configured({ hidden_size: "wide" })],
    ['no usable "use_sliding_window"', configured({ use_sliding_window: true })],
    ["the shape of model.embed_tokens.weight", configured({ vocab_size: 300 })],
    ["lacks the tensor model.layers.1.", configured({ num_hidden_layers: 2 })],
    [
      'unexpected tensor "vision.weight"',
      edited(({ tensors }) => (tensors["vision.weight"] = tensors["lm_head.weight"])),
    ],
    ["its tokenizer is not", edited(({ tokenizer }) => (tokenizer.pre_tokenizer = { type: "Metaspace" }))],
    ["more tokens than", edited(({ tokenizer }) => (tokenizer.model.vocab.far = 999))],
    ['of type "F8_E4M3"', () => tinyCheckpoint({ dtype: "F8_E4M3" }).files],
    ["no tokenizer.json", without("tokenizer.json")],
    [`it lacks ${SECOND}`, without(SECOND)],
    ["no safetensors checkpoint", without("model.safetensors.index.json")],
    ["no safetensors checkpoint", without("config.json")],
    ["no usable", () => ({ ...files, "model.safetensors.index.json": Buffer.from('{"weight_map":{"a":"../b"}}') })],
  ])("%s", async (reason, make) => {
    const [dir, onProgress] = [scratchDir(), vi.fn()];
    // Only the headers of the shards ever arrive.
    const send = (response, body, name) =>
      name.endsWith(".safetensors") ? response.write(body.subarray(0, 4096)) : response.end(body);
    await serveCheckpoint(make(), { send });
    const error = await convert(dir, { onProgress }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "invalid_config", message: expect.stringContaining(reason) });
    expect(error.message).toMatch(/^Cannot convert acme\/tiny: .* hf:owner\/repo\/file\.gguf\.$/);
    expect([onProgress.mock.calls, cached(dir)]).toEqual([[], []]);
  });

  test("a shard's header with any byte changed is refused in one line, or changes nothing", async () => {
    const hub = await serveCheckpoint(files);
    const expected = await converted();
    const headerSize = 8 + files[FIRST].readUInt32LE();
    const check = async (at, byte) => {
      hub.files = { ...files, [FIRST]: Buffer.from(files[FIRST]).fill(byte, at, at + 1) };
      const outcome = await converted().catch((error) => error);
      if (outcome instanceof Error) expect(outcome.message).toMatch(/^Cannot (convert|download) acme\/tiny.*\.$/);
      else expect(outcome.equals(expected)).toBe(true);
    };
    await fc.assert(fc.asyncProperty(fc.nat(headerSize - 1), fc.nat(127), check), { ...SEEDED, numRuns: 40 });
  });
});

describe("a block of weights", () => {
  const encoded = (type, weights) => {
    const bytes = Buffer.alloc(type === "Q4_0" ? 18 : 34);
    encode(type, Float32Array.from(weights), bytes);
    return bytes;
  };

  test("is within one step of what it was, at any scale", () => {
    const blocks = fc.array(fc.integer({ min: -1000, max: 1000 }), { minLength: 32, maxLength: 32 });
    const check = (block, exponent) => {
      const weights = block.map((weight) => Math.fround((weight / 1000) * 2 ** exponent));
      const largest = Math.max(...weights.map(Math.abs));
      for (const [name, type, step] of [
        ["Q4_0", Q4_0, 1 / 8],
        ["Q8_0", Q8_0, 1 / 254],
      ] as const) {
        const bytes = encoded(name, weights);
        const error = Math.max(...weights.map((weight, at) => Math.abs(weight - weightAt(bytes, type, at))));
        // The scale itself is rounded to 16 bits.
        expect(error).toBeLessThanOrEqual(largest * (step + 2 ** -11) + 127 * 2 ** -25);
      }
    };
    fc.assert(fc.property(blocks, fc.integer({ min: -24, max: 12 }), check), SEEDED);
  });

  test.each([
    [1 + 2 ** -11, 0x3c00],
    [1 + 3 * 2 ** -11, 0x3c02],
    [-2, 0xc000],
    [2 ** -14 - 2 ** -26, 0x0400],
    [2.5 * 2 ** -24, 0x0002],
  ])("has the scale %d rounded to the even 16-bit float", (scale, bits) => {
    expect(encoded("Q4_0", Array(32).fill(scale * -8)).readUInt16LE()).toBe(bits);
  });
});

describe("the default model", () => {
  const repo = "HuggingFaceTB/SmolLM3-3B";
  const answer = { id: "local:SmolLM3-3B-Q4_0", text: "Hello" };

  test.each([401, 403, 404])("gives way to SmolLM3-3B after a %i, which later needs no network", async (refusal) => {
    const hub = await serveCheckpoint(files, { repo, refusal });
    const options = { cacheDir: scratchDir(), onFallback: vi.fn() };
    expect(await reply(options)).toEqual(answer);
    hub.requests = [];
    expect(localModel(options).id).toBe(answer.id);
    expect(await reply(options)).toEqual(answer);
    expect(hub.requests).toEqual([]);
    expect(options.onFallback.mock.calls).toEqual([[expect.stringMatching(`Qwen3-4B.*${refusal}.*SmolLM3-3B`)]]);
  });

  test.each([
    ["the hub fails", 500, undefined],
    ["it was asked for by name", 403, "hf:Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf"],
  ])("stays when %s", async (_, refusal, model) => {
    const hub = await serveCheckpoint(files, { repo, refusal });
    await expect(reply({ cacheDir: scratchDir(), model })).rejects.toThrow(`it answered ${refusal}`);
    expect(hub.requests.map((request) => request.repo)).toEqual(["Qwen/Qwen3-4B-GGUF"]);
  });

  test("is tried again if the hub refused both, and is preferred in the cache", async () => {
    const [hub, cacheDir] = [await serveCheckpoint(files), scratchDir()];
    const model = localModel({ cacheDir, threads: 1, onFallback: () => {} });
    onTestFinished(() => model.close());
    await expect(model.prepare()).rejects.toThrow(`Cannot download ${repo}`);

    hub.repo = repo;
    await reply({ cacheDir, model: `hf:${repo}` });
    const gguf = readFileSync(writeTinyGguf(join(scratchDir(), "tiny.gguf"), {}));
    Object.assign(hub, { repo: "Qwen/Qwen3-4B-GGUF", files: { "Qwen3-4B-Q4_K_M.gguf": gguf } });
    await model.prepare();
    expect([model.id, localModel({ cacheDir }).id]).toEqual(Array(2).fill("local:Qwen3-4B-Q4_K_M"));
  });
});
