// From the rows of LiteLLM's catalogue to ours. src/models/facts/facts.ts says what each field means.

/** Our name for each of the catalogue's providers. */
const PROVIDERS = {
  volcengine: "ark",
  openai: "openai",
  azure: "azure",
  deepseek: "deepseek",
  qwen_ai_platform: "qwen",
  dashscope: "qwen-intl",
  gemini: "gemini",
  openrouter: "openrouter",
  anthropic: "anthropic",
};
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const PRICE_FIELDS = {
  input: "input_cost_per_token",
  output: "output_cost_per_token",
  cached: "cache_read_input_token_cost",
  cacheWritten: "cache_creation_input_token_cost",
};

/** Gives `{ provider: { model: facts } }`, with the models in order. */
export function convert(catalogue, additions) {
  const table = structuredClone(additions);
  for (const [key, row] of Object.entries(catalogue)) {
    const provider = PROVIDERS[row.litellm_provider];
    const name = key.replace(`${row.litellm_provider}/`, "");
    const isChat = ["chat", "responses"].includes(row.mode) && row.max_input_tokens > 0;
    // The others are fine-tunes and regional prices.
    const isPlain = provider === "openrouter" || !/[/:]/.test(name);
    if (!provider || !isChat || !isPlain) continue;
    table[provider] ??= {};
    table[provider][name] = factsOf(provider, name, row);
  }
  // The catalogue has Alibaba's dates only for its international service.
  for (const [name, facts] of Object.entries(table.qwen ?? {})) facts.retires ??= table["qwen-intl"]?.[name]?.retires;
  // Its rows for Azure often leave vision out, so those follow OpenAI's.
  for (const [name, facts] of Object.entries(table.azure ?? {})) facts.textOnly &&= table.openai?.[name]?.textOnly;
  const sorted = (object) => Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(sorted(table).map(([provider, rows]) => [provider, Object.fromEntries(sorted(rows))]));
}

function factsOf(provider, name, row) {
  const isOpenAi = provider === "openai" || provider === "azure";
  // The catalogue lists Chat Completions for GPT-5.6 and later, which refuse tools there.
  const needsResponses = row.mode === "responses" || /^(gpt-(5\.[6-9]|[6-9])|daybreak)/.test(name);
  return {
    window: row.max_input_tokens,
    output: row.max_output_tokens,
    textOnly: row.supports_vision ? undefined : true,
    efforts: effortsOf(provider, row),
    thinksByBudget: provider === "anthropic" && !row.supports_adaptive_thinking ? true : undefined,
    needsResponses: isOpenAi && needsResponses ? true : undefined,
    prices: pricesOf(row),
    retires: row.deprecation_date,
  };
}

function effortsOf(provider, row) {
  if (!row.supports_reasoning) return [];
  if (row.reasoning_effort_levels) return EFFORTS.filter((level) => row.reasoning_effort_levels.includes(level));
  const hasLevels = ["openai", "azure", "gemini"].includes(provider) || row.supports_adaptive_thinking;
  if (!hasLevels) return undefined;
  const usual = ["low", "medium", "high", ...(provider === "anthropic" && !row.thinking_always_on ? ["none"] : [])];
  return EFFORTS.filter((level) => row[`supports_${level}_reasoning_effort`] ?? usual.includes(level));
}

function pricesOf(row) {
  const limits = Object.keys(row).flatMap(
    (field) => /^input_cost_per_token_above_(\d+)k_tokens$/.exec(field)?.[1] ?? [],
  );
  const [first, ...tiers] = row.tiered_pricing?.map((tier) => ({ above: tier.range[0], ...amounts(tier) })) ?? [
    amounts(row),
    ...limits.map((limit) => ({ above: limit * 1000, ...amounts(row, `_above_${limit}k_tokens`) })),
  ];
  const { above, ...base } = first;
  // The catalogue has 0 for a price that it does not know.
  if (!base.input || !base.output) return undefined;
  const whole = tiers.filter(({ input, output }) => input && output).sort((a, b) => a.above - b.above);
  return { ...base, tiers: whole.length > 0 ? whole : undefined };
}

function amounts(row, suffix = "") {
  const given = Object.entries(PRICE_FIELDS).filter(([, field]) => row[field + suffix] > 0);
  return Object.fromEntries(given.map(([name, field]) => [name, Number((row[field + suffix] * 1e6).toPrecision(6))]));
}
