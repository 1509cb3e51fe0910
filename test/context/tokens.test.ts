import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { estimateMessage, estimatePrompt, estimateText, estimateTools } from "../../src/context/tokens.js";

/** The counts are those of o200k, Qwen and DeepSeek V3, from the tokenizers in bench/tokens. */
const RECORDED = [
  {
    kind: "English prose",
    counts: [49, 49, 49],
    text: "The warehouse closed early on Friday because of the storm, so your order will leave on Monday morning instead. We are sorry for the delay. If you would rather cancel, reply to this message and we will return the full amount to your card.",
  },
  {
    kind: "Chinese prose",
    counts: [63, 50, 50],
    text: "由于周五的暴雨，仓库提前关闭，您的订单将改在周一上午发出。给您带来不便，我们深表歉意。如果您希望取消订单，请直接回复这条消息，我们会在三个工作日内把款项全额退回原来的银行卡。",
  },
  {
    kind: "mixed Chinese and English",
    counts: [42, 50, 42],
    text: "请用 Python 读取 sales.csv，按 region 列汇总 2024 年的销售额，然后把结果写入 report.md。如果 API 返回 429，等待 30 秒后重试。",
  },
  {
    kind: "JSON",
    counts: [87, 100, 91],
    text: '{"order_id":"KX7Q2M","status":"shipped","items":[{"sku":"LMP-2041","name":"Desk lamp","quantity":2,"price":34.5},{"sku":"CBL-0917","name":"Charging cable","quantity":1,"price":8.99}],"created_at":"2025-03-14T09:26:53Z","gift":false}',
  },
  {
    kind: "code",
    counts: [61, 61, 65],
    text: 'def total_by_region(path):\n    totals = defaultdict(float)\n    with open(path, newline="") as file:\n        for row in csv.DictReader(file):\n            totals[row["region"]] += float(row["amount"])\n    return sorted(totals.items(), key=lambda pair: -pair[1])\n',
  },
  {
    kind: "CSV numbers",
    counts: [66, 106, 66],
    text: "1041,2025-01-07,18,2249.50\n1042,2025-01-08,3,87.25\n1043,2025-01-08,240,15310.00\n1044,2025-01-11,56,904.75\n",
  },
  {
    kind: "ids and hashes",
    counts: [82, 97, 83],
    text: "7c1e9a52-3bd4-4f60-a8e7-05d2c94b6f13 e41b07c9d5a2836f90be4c7d1a58f3026cb9e7d4 call_Zk3Qv8RtLm2XwP9aHn5YcB7d",
  },
  { kind: "emoji", counts: [26, 18, 30], text: "🎉🚀😀👍🏽❤️🔥📦✅🙏😭🤔✨🇨🇳💡📈" },
];

describe.each(RECORDED)("$kind", ({ text, counts }) => {
  test("is estimated near the highest real count", () => {
    const ratio = estimateText(text) / Math.max(...counts);
    expect(ratio).toBeGreaterThan(0.95);
    expect(ratio).toBeLessThan(1.3);
  });

  test("adds up to about the same when it is streamed", () => {
    const streamed = text.match(/.{1,4}/gs)!.reduce((sum, delta) => sum + estimateText(delta), 0);
    expect(Math.abs(streamed / estimateText(text) - 1)).toBeLessThan(0.12);
  });
});

test("every UTF-16 unit adds to the estimate, so that endless output of any kind meets the budget", () => {
  expect(estimateText("")).toBe(0);
  const units = Array.from({ length: 0x10000 }, (_, code) => String.fromCharCode(code));
  expect(units.filter((unit) => !(estimateText(unit + unit) > estimateText(unit)))).toEqual([]);
});

test("a cut moves the estimate by less than two tokens", () => {
  const text = fc.oneof(fc.string(), fc.string({ unit: "binary" }));
  const property = fc.property(
    text,
    text,
    (a, b) => Math.abs(estimateText(a) + estimateText(b) - estimateText(a + b)) < 2,
  );
  fc.assert(property, { seed: 7, numRuns: 500 });
});

test("a prompt counts its system text, tools, reasoning and calls", () => {
  const text = RECORDED[0]!.text;
  const tokens = estimateText(text);
  const tools = [{ name: "a", description: text, parameters: {} }];
  const message = {
    role: "assistant",
    text,
    reasoning: text,
    calls: [{ id: "1", name: "a", arguments: text }],
  } as const;
  expect(estimateTools([])).toBe(0);
  expect(estimateTools(tools)).toBeGreaterThan(tokens);
  expect(estimateMessage(message)).toBeGreaterThan(3 * tokens);
  expect(estimatePrompt({ system: text, messages: [message], tools })).toBeCloseTo(
    tokens + estimateTools(tools) + estimateMessage(message),
  );
});
