import { z } from "zod";
import type { GgufTensor, Metadata } from "./gguf.js";
import { BLOCK } from "./quantize.js";
import { checked, Unsupported } from "./repository.js";
import type { SourceTensor } from "./safetensors.js";

/** Each has the same name in transformers and in llama.cpp. */
const ARCHITECTURES = ["llama", "smollm3", "qwen2", "qwen3"];
/** llama.cpp rotates neighbouring rows of these models' heads, where a checkpoint rotates a head's two halves. */
const INTERLEAVED = ["llama", "smollm3"];
const MOSTLY_Q4_0 = 2;
/** Each is far above any real model's, and together they bound the memory that a head of weights takes. */
const MAX = { layers: 1000, width: 1 << 18, headSize: 1024, vocabulary: 1 << 21 };

const size = (max: number): z.ZodInt => z.int().positive().max(max);
const Rope = z.object({
  rope_type: z.string().optional(),
  type: z.string().optional(),
  rope_theta: z.number().optional(),
});
const Config = z.object({
  model_type: z.string(),
  num_hidden_layers: size(MAX.layers),
  hidden_size: size(MAX.width),
  intermediate_size: size(MAX.width),
  num_attention_heads: size(MAX.width),
  num_key_value_heads: size(MAX.width).nullish(),
  head_dim: size(MAX.headSize).nullish(),
  max_position_embeddings: size(2 ** 32 - 1),
  vocab_size: size(MAX.vocabulary),
  rms_norm_eps: z.number(),
  rope_theta: z.number().optional(),
  rope_scaling: Rope.nullish(),
  rope_parameters: Rope.nullish(),
  bos_token_id: z.int().nullish(),
  eos_token_id: z.union([z.int(), z.array(z.int())]).nullish(),
  // llama.cpp takes these for granted.
  hidden_act: z.literal("silu").optional(),
  use_sliding_window: z.literal(false).nullish(),
  no_rope_layer_interval: z.literal(4).optional(),
});
export type Config = z.infer<typeof Config>;

export interface TargetTensor extends GgufTensor {
  /** The rows of one head, where they must be interleaved. */
  readonly headRows: number | undefined;
}

export function readConfig(json: Record<string, unknown>): Config {
  if (!ARCHITECTURES.includes(json.model_type as string)) {
    const name = JSON.stringify(json.model_type ?? "unknown");
    throw new Unsupported(`its architecture is ${name}, and only ${ARCHITECTURES.join(", ")} are converted`);
  }
  if (json.quantization_config) throw new Unsupported("its weights are already quantised in another format");
  const config = checked("config.json", json, Config);
  const rope = config.rope_scaling ?? config.rope_parameters;
  const scaling = rope?.rope_type ?? rope?.type ?? "default";
  if (scaling !== "default") throw new Unsupported(`it uses RoPE scaling (${JSON.stringify(scaling)})`);
  return config;
}

function headSize(config: Config): number {
  return config.head_dim ?? config.hidden_size / config.num_attention_heads;
}

export function modelMetadata(name: string, config: Config): Metadata {
  const own: Metadata = {
    block_count: config.num_hidden_layers,
    context_length: config.max_position_embeddings,
    embedding_length: config.hidden_size,
    feed_forward_length: config.intermediate_size,
    "attention.head_count": config.num_attention_heads,
    "attention.head_count_kv": config.num_key_value_heads ?? config.num_attention_heads,
    "attention.key_length": headSize(config),
    "attention.value_length": headSize(config),
    "attention.layer_norm_rms_epsilon": { float: config.rms_norm_eps },
    "rope.dimension_count": headSize(config),
    "rope.freq_base": { float: config.rope_theta ?? config.rope_parameters?.rope_theta ?? 10_000 },
  };
  return {
    "general.architecture": config.model_type,
    "general.name": name,
    "general.file_type": MOSTLY_Q4_0,
    "general.quantization_version": 2,
    ...Object.fromEntries(Object.entries(own).map(([key, value]) => [`${config.model_type}.${key}`, value])),
  };
}

type Known = readonly [name: string, shape: readonly number[], required: boolean];

/** By their names in a checkpoint. */
function knownTensors(config: Config): Map<string, Known> {
  const { hidden_size: width, intermediate_size: inner, vocab_size: tokens, num_attention_heads: heads } = config;
  const head = headSize(config);
  const [queries, keys] = [heads * head, (config.num_key_value_heads ?? heads) * head];
  const known = new Map<string, Known>();
  const add = (from: string, to: string, shape: number[], required: boolean = true): void => {
    known.set(`${from}.weight`, [`${to}.weight`, shape, required]);
    if (shape.length === 2) known.set(`${from}.bias`, [`${to}.bias`, shape.slice(0, 1), false]);
  };
  add("model.embed_tokens", "token_embd", [tokens, width]);
  add("model.norm", "output_norm", [width]);
  add("lm_head", "output", [tokens, width], false);
  for (let layer = 0; layer < config.num_hidden_layers; layer++) {
    const inLayer = (from: string, to: string, ...shape: number[]): void =>
      add(`model.layers.${layer}.${from}`, `blk.${layer}.${to}`, shape);
    inLayer("input_layernorm", "attn_norm", width);
    inLayer("self_attn.q_proj", "attn_q", queries, width);
    inLayer("self_attn.k_proj", "attn_k", keys, width);
    inLayer("self_attn.v_proj", "attn_v", keys, width);
    inLayer("self_attn.o_proj", "attn_output", width, queries);
    inLayer("post_attention_layernorm", "ffn_norm", width);
    inLayer("mlp.gate_proj", "ffn_gate", inner, width);
    inLayer("mlp.up_proj", "ffn_up", inner, width);
    inLayer("mlp.down_proj", "ffn_down", width, inner);
    if (config.model_type !== "qwen3") continue;
    inLayer("self_attn.q_norm", "attn_q_norm", head);
    inLayer("self_attn.k_norm", "attn_k_norm", head);
  }
  return known;
}

/** What each tensor becomes, in the order given. Refuses a checkpoint whose tensors do not fit its config. */
export function targetTensors(config: Config, tensors: readonly SourceTensor[]): Map<SourceTensor, TargetTensor> {
  const known = knownTensors(config);
  const targets = new Map<SourceTensor, TargetTensor>();
  for (const tensor of tensors) {
    // Older checkpoints store this table, which llama.cpp computes.
    if (tensor.name.endsWith(".rotary_emb.inv_freq")) continue;
    const [name, shape] = known.get(tensor.name) ?? [];
    if (!name || !shape) throw new Unsupported(`it has the unexpected tensor ${JSON.stringify(tensor.name)}`);
    if (shape.join() !== tensor.shape.join())
      throw new Unsupported(`the shape of ${tensor.name} does not fit config.json`);
    known.delete(tensor.name);
    const inBlocks = shape.length === 2 && (shape[1] as number) % BLOCK === 0;
    // An error in the vocabulary's tensors goes straight into the choice of the next token.
    const type = inBlocks ? (name.startsWith("blk.") ? "Q4_0" : "Q8_0") : "F32";
    const interleaved = INTERLEAVED.includes(config.model_type) && /\.attn_[qk]\./.test(name);
    targets.set(tensor, { name, shape, type, headRows: interleaved ? headSize(config) : undefined });
  }
  for (const [name, [, , required]] of known) if (required) throw new Unsupported(`it lacks the tensor ${name}`);
  return targets;
}
