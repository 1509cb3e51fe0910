import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { isRecord } from "../../../core/json.js";
import type { Config } from "./architecture.js";
import type { Metadata } from "./gguf.js";
import { type Repository, Unsupported } from "./repository.js";

const TOKEN = { normal: 1, control: 3, userDefined: 4, unused: 5 } as const;

const splitWithDigits = (digits: string): string =>
  String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;

/** llama.cpp's name for each way to split text before tokens are merged, by the steps in tokenizer.json. */
const SPLITTERS = new Map([
  [`${splitWithDigits(String.raw`\p{N}{1,3}`)} ByteLevel`, "llama-bpe"],
  [`${splitWithDigits(String.raw`\p{N}`)} ByteLevel`, "qwen2"],
  ["Digits ByteLevel", "smollm"],
  ["ByteLevel", "gpt-2"],
]);

const Step = z.object({ type: z.string(), pattern: z.object({ Regex: z.string().optional() }).optional() });
const Processor = z.object({ single: z.array(z.object({ SpecialToken: z.unknown().optional() })).optional() });
const Tokenizer = z.object({
  added_tokens: z.array(z.object({ id: z.int(), content: z.string(), special: z.boolean() })).default([]),
  pre_tokenizer: Step.extend({ pretokenizers: z.array(Step).optional() }).nullish(),
  post_processor: Processor.extend({ processors: z.array(Processor).optional() }).nullish(),
  // These two are large, and a schema for their items would copy them.
  model: z.object({
    type: z.literal("BPE").optional(),
    vocab: z.custom<Record<string, number>>(isRecord),
    merges: z.custom<(string | string[])[]>(Array.isArray),
  }),
});
const NamedToken = z
  .union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)])
  .nullish();
const Settings = z.object({
  bos_token: NamedToken,
  eos_token: NamedToken,
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish(),
});

/** The tokenizer and the chat template. Between the passes over a large vocabulary, other work gets a turn. */
export async function vocabularyMetadata(repository: Repository, config: Config): Promise<Metadata> {
  const tokenizer = await repository.json("tokenizer.json", Tokenizer);
  if (!tokenizer) throw new Unsupported("it has no tokenizer.json");
  const { model, added_tokens: added, pre_tokenizer: pre, post_processor: post } = tokenizer;
  const steps = (pre?.pretokenizers ?? [pre]).map((step) => step?.pattern?.Regex ?? step?.type);
  const splitter = SPLITTERS.get(steps.join(" "));
  if (!splitter) throw new Unsupported("its tokenizer is not that of Llama 3, SmolLM, Qwen or GPT-2");

  const settings = (await repository.json("tokenizer_config.json", Settings)) ?? {};
  const inSettings = Array.isArray(settings.chat_template)
    ? settings.chat_template.find(({ name }) => name === "default")?.template
    : settings.chat_template;
  const template = (await repository.text("chat_template.jinja")) ?? inSettings ?? undefined;

  // A model may have more rows than its tokenizer has tokens.
  const tokens = Array.from({ length: config.vocab_size }, (_, id) => `[PAD${id}]`);
  const types = new Int32Array(tokens.length).fill(TOKEN.unused);
  const place = (text: string, id: number, type: number): void => {
    if (types[id] === undefined) throw new Unsupported("its tokenizer has more tokens than config.json says");
    tokens[id] = text;
    types[id] = type;
  };
  for (const text in model.vocab) place(text, model.vocab[text] as number, TOKEN.normal);
  for (const { content, id, special } of added) {
    place(content, id, special || /^<\|.+\|>$/.test(content) ? TOKEN.control : TOKEN.userDefined);
  }
  await setImmediate();
  const merges = model.merges.map((merge) => (Array.isArray(merge) ? merge.join(" ") : merge));
  await setImmediate();
  const idOf = (text: string | null | undefined, inConfig: number | null | undefined): number | undefined =>
    [text ? tokens.indexOf(text) : -1, inConfig ?? -1].find((id) => id in tokens);

  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": splitter,
    "tokenizer.ggml.tokens": tokens,
    "tokenizer.ggml.token_type": types,
    "tokenizer.ggml.merges": merges,
    "tokenizer.ggml.bos_token_id": idOf(settings.bos_token, config.bos_token_id),
    "tokenizer.ggml.eos_token_id": idOf(settings.eos_token, [config.eos_token_id].flat()[0]),
    "tokenizer.ggml.add_bos_token": (post?.processors ?? [post]).some((step) => step?.single?.[0]?.SpecialToken),
    "tokenizer.chat_template": template,
  };
}
