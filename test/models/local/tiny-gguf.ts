import { writeFileSync } from "node:fs";

export const CHATML =
  "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}{% endfor %}" +
  "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}";

export const END = "<|im_end|>";
const CONTROL = ["<|im_start|>", END];
const USER_DEFINED = ["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>"];
const WIDTH = 320;

/**
 * Writes a real GGUF file whose weights are a script: after the token `a` it likes `next[a]` best, or each of a list
 * in turn, and otherwise ends its reply. The vocabulary is the 256 bytes, Qwen's markup and the pieces of the script.
 * Nothing merges, so each byte of plain text in a prompt is one token.
 */
export function writeTinyGguf(path, next: Record<string, string | string[]>, template = CHATML) {
  const letters = byteLetters();
  const spell = (text) => [...Buffer.from(text)].map((byte) => letters[byte]).join("");
  const pieces = Object.entries(next).flat(2).map(spell);
  const tokens = [...new Set([...letters, ...CONTROL, ...USER_DEFINED, ...pieces])];
  const id = (text) => tokens.indexOf(spell(text));

  const embedding = new Float32Array(tokens.length * WIDTH);
  const output = new Float32Array(tokens.length * WIDTH);
  for (let token = 0; token < tokens.length; token++) {
    embedding[token * WIDTH + token] = 1;
    output[id(END) * WIDTH + token] = 1;
  }
  for (const [before, after] of Object.entries(next)) {
    for (const [rank, piece] of [after].flat().entries()) output[id(piece) * WIDTH + id(before)] = 9 - rank;
  }

  const ones = new Float32Array(WIDTH).fill(1);
  const zeros = (columns, rows) => [[columns, rows], new Float32Array(columns * rows)];
  const tensors = {
    token_embd: [[WIDTH, tokens.length], embedding],
    output_norm: [[WIDTH], ones],
    output: [[WIDTH, tokens.length], output],
    "blk.0.attn_norm": [[WIDTH], ones],
    "blk.0.attn_q": zeros(WIDTH, 64),
    "blk.0.attn_k": zeros(WIDTH, 64),
    "blk.0.attn_v": zeros(WIDTH, 64),
    "blk.0.attn_output": zeros(64, WIDTH),
    "blk.0.ffn_norm": [[WIDTH], ones],
    "blk.0.ffn_gate": zeros(WIDTH, 32),
    "blk.0.ffn_up": zeros(WIDTH, 32),
    "blk.0.ffn_down": zeros(32, WIDTH),
  };
  const types = tokens.map((token) => (CONTROL.includes(token) ? 3 : USER_DEFINED.includes(token) ? 4 : 1));
  const metadata = {
    "general.architecture": text("llama"),
    "llama.block_count": count(1),
    "llama.context_length": count(8192),
    "llama.embedding_length": count(WIDTH),
    "llama.feed_forward_length": count(32),
    "llama.attention.head_count": count(1),
    "llama.attention.key_length": count(64),
    "llama.attention.value_length": count(64),
    "llama.attention.layer_norm_rms_epsilon": [u32(6), Buffer.from(new Float32Array([1e-5]).buffer)],
    "tokenizer.ggml.model": text("gpt2"),
    "tokenizer.ggml.pre": text("qwen2"),
    "tokenizer.ggml.tokens": list(8, tokens.map(string)),
    "tokenizer.ggml.token_type": list(5, types.map(u32)),
    "tokenizer.ggml.merges": list(8, [string("ÿ ÿ")]),
    "tokenizer.ggml.bos_token_id": count(id("<|im_start|>")),
    "tokenizer.ggml.eos_token_id": count(id(END)),
    "tokenizer.chat_template": text(template),
  };
  writeFileSync(path, encode(metadata, tensors));
  return path;
}

/** Byte-level BPE spells each byte as one printable letter. */
export function byteLetters() {
  let spare = 256;
  const printable = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  return Array.from({ length: 256 }, (_, byte) => String.fromCharCode(printable(byte) ? byte : spare++));
}

const u32 = (value) => Buffer.from(new Uint32Array([value]).buffer);
const u64 = (value) => Buffer.from(new BigUint64Array([BigInt(value)]).buffer);
const string = (value) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const count = (value) => [u32(4), u32(value)];
const text = (value) => [u32(8), string(value)];
const list = (type, items) => [u32(9), u32(type), u64(items.length), ...items];

function encode(metadata: Record<string, any>, tensors: Record<string, any>) {
  const parts = [Buffer.from("GGUF"), u32(3), u64(Object.keys(tensors).length), u64(Object.keys(metadata).length)];
  for (const [key, value] of Object.entries(metadata)) parts.push(string(key), ...value);
  let offset = 0;
  for (const [name, [shape, data]] of Object.entries(tensors)) {
    parts.push(string(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(offset));
    offset += data.byteLength;
  }
  const header = Buffer.concat(parts);
  const weights = Object.values(tensors).map(([, data]) => Buffer.from(data.buffer));
  return Buffer.concat([header, Buffer.alloc(-header.length & 31), ...weights]);
}
