import { createHash } from "node:crypto";
import { listen, useEndpoint } from "./hub.js";
import { byteLetters, CHATML, END } from "./tiny-gguf.js";

export const WIDTH = 320;
export const HEAD = 64;
const SPLITTERS = {
  llama: [{ type: "Digits", individual_digits: true }],
  smollm3: [split("\\p{N}{1,3}")],
  qwen2: [split("\\p{N}")],
  qwen3: [split("\\p{N}")],
};

function split(digits) {
  const Regex = String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
  return { type: "Split", pattern: { Regex } };
}

/** Multiples of 1/128 from -1 to 1, which every source type holds exactly. */
function noise(seed) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return ((state % 257) - 128) / 128;
  };
}

/**
 * A checkpoint in two shards, as transformers saves it, of a model that answers "Hello". Its layer has noise for
 * weights, but adds nothing. `edit` may change the parts before they become files.
 */
export function tinyCheckpoint({ architecture = "llama", dtype = "BF16", seed = 1, edit = (_parts) => {} } = {}) {
  const vocab = Object.fromEntries([...byteLetters(), "Hello"].map((token, id) => [token, id]));
  const added = ["<|im_start|>", END, "<think>", "</think>"].map((content, index) => ({
    id: 257 + index,
    content,
    special: index < 2,
  }));
  const [newline, hello, end, rows, inner] = [10, 256, 258, 288, 2048];
  const random = noise(seed);
  const tensor = (shape, weight = random as (row, column) => number) => {
    const columns = shape[1] ?? 1;
    const data = new Float32Array(shape[0] * columns).map((_, at) => weight(Math.floor(at / columns), at % columns));
    return { shape, data };
  };
  const layer = {
    "input_layernorm.weight": tensor([WIDTH]),
    "self_attn.q_proj.weight": tensor([WIDTH, WIDTH]),
    "self_attn.k_proj.weight": tensor([HEAD, WIDTH]),
    "self_attn.v_proj.weight": tensor([HEAD, WIDTH]),
    "self_attn.o_proj.weight": tensor([WIDTH, WIDTH], () => 0),
    "post_attention_layernorm.weight": tensor([WIDTH]),
    "mlp.gate_proj.weight": tensor([inner, WIDTH]),
    "mlp.up_proj.weight": tensor([inner, WIDTH]),
    "mlp.down_proj.weight": tensor([WIDTH, inner], () => 0),
    ...(architecture === "qwen2" && {
      "self_attn.q_proj.bias": tensor([WIDTH]),
      "self_attn.k_proj.bias": tensor([HEAD]),
      "self_attn.v_proj.bias": tensor([HEAD]),
    }),
    ...(architecture === "qwen3" && {
      "self_attn.q_norm.weight": tensor([HEAD]),
      "self_attn.k_norm.weight": tensor([HEAD]),
    }),
  };
  const parts = {
    config: {
      model_type: architecture,
      num_hidden_layers: 1,
      hidden_size: WIDTH,
      intermediate_size: inner,
      num_attention_heads: WIDTH / HEAD,
      num_key_value_heads: 1,
      head_dim: HEAD,
      max_position_embeddings: 16_384,
      vocab_size: rows,
      rms_norm_eps: 1e-5,
      rope_theta: 100_000,
      rope_scaling: null,
      bos_token_id: 257,
    },
    tokenizer: {
      added_tokens: added,
      pre_tokenizer: { type: "Sequence", pretokenizers: [...SPLITTERS[architecture], { type: "ByteLevel" }] },
      model: { type: "BPE", vocab, merges: [["ÿ", "ÿ"]] },
    },
    settings: { bos_token: null, eos_token: { content: END }, chat_template: CHATML },
    tensors: {
      "model.embed_tokens.weight": tensor([rows, WIDTH], (row, column) => Number(row === column)),
      ...Object.fromEntries(Object.entries(layer).map(([name, value]) => [`model.layers.0.${name}`, value])),
      "model.norm.weight": tensor([WIDTH], () => 1),
      "lm_head.weight": tensor([rows, WIDTH], (next, last) => Number(next === (last === newline ? hello : end))),
    },
  };
  edit(parts);

  const entries = Object.entries(parts.tensors);
  const shards = { "model-1.safetensors": entries.slice(0, 8), "model-2.safetensors": entries.slice(8) };
  const places = Object.entries(shards).flatMap(([file, held]) => held.map(([name]) => [name, file]));
  const json = (value) => Buffer.from(JSON.stringify(value));
  const files: Record<string, Buffer> = {
    "config.json": json(parts.config),
    "tokenizer.json": json(parts.tokenizer),
    "tokenizer_config.json": json(parts.settings),
    "model.safetensors.index.json": json({ weight_map: Object.fromEntries(places) }),
    ...Object.fromEntries(Object.entries(shards).map(([file, held]) => [file, safetensors(held, dtype)])),
  };
  return { files, tensors: parts.tensors };
}

export function safetensors(entries, dtype = "BF16") {
  const header = { __metadata__: { format: "pt" } };
  let end = 0;
  const bodies = entries.map(([name, { shape, data }]) => {
    const bits = new Uint32Array(data.buffer);
    const half = (word) => ((word >>> 16) & 0x8000) | (word << 1 ? ((word & 0x7fffffff) >>> 13) - (112 << 10) : 0);
    const stored = dtype === "F32" ? bits : new Uint16Array(bits.map(dtype === "F16" ? half : (word) => word >>> 16));
    header[name] = { dtype, shape, data_offsets: [end, end + stored.byteLength] };
    end += stored.byteLength;
    return Buffer.from(stored.buffer);
  });
  const text = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer), text, ...bodies]);
}

/**
 * Serves `files` as the repository `repo`, refuses every other one, and points HF_ENDPOINT at itself.
 * Its fields may be changed between requests. `send` writes a body.
 */
export async function serveCheckpoint(files, overrides = {}) {
  const hub = {
    files,
    repo: "acme/tiny",
    refusal: 403,
    requests: [],
    ranges: true,
    sha256: (file) => createHash("sha256").update(file).digest("hex"),
    send: (response, body, _name) => void response.end(body),
    ...overrides,
  };
  const { url } = await listen((request, response) => {
    const [repo, name] = request.url.slice(1).split("/resolve/main/");
    const from = hub.ranges ? Number(/\d+/.exec(request.headers.range ?? "0")) : 0;
    hub.requests.push({ repo, name, from });
    const file = hub.files[name];
    if (repo !== hub.repo || !file) return response.writeHead(repo === hub.repo ? 404 : hub.refusal).end();
    // As on some mirrors, a part of a file comes without a hash.
    const headers = from
      ? { "content-range": `bytes ${from}-${file.length - 1}/${file.length}` }
      : { "x-linked-etag": `"${hub.sha256(file)}"` };
    response.writeHead(from ? 206 : 200, { "content-length": file.length - from, ...headers });
    hub.send(response, file.subarray(from), name);
  });
  useEndpoint(url);
  return Object.assign(hub, { url });
}
