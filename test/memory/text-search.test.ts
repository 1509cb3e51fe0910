import fc from "fast-check";
import { expect, it } from "vitest";
import { analyse, fingerprintOf } from "../../src/memory/analysis.js";
import { memoryWith } from "./support.js";

const FINDS = [
  ["English endings", "The user enjoys running marathons", "Which marathon did I run?"],
  [
    "a long request",
    "Severely allergic to peanuts, carries an EpiPen",
    "Bake a big peanut cake for Friday's office party",
  ],
  ["a possessive", "Mia’s school starts at eight", "mia"],
  ["case and accents", "The user likes Café Zoë", "CAFE zoe"],
  ["full-width forms", "Order ORD-1042 was late", "ｏｒｄ－１０４２"],
  ["a part of a name", "The key column is customer_id", "customer"],
  ["a domain", "Write to ann@example.com", "example.com"],
  ["a number with commas", "The budget is 12,000", "12000"],
  ["an acronym that is also a stop word", "The user works in IT", "IT"],
  ["a zero-width character", "The user plays bad\u200bminton", "badminton"],
  ["a two-character Chinese word", "用户对花生过敏", "过敏"],
  ["a Chinese sentence", "用户住在杭州市西湖区", "杭州今天的天气怎么样？"],
  ["a Chinese word inside a longer one", "用户是中华人民共和国公民", "共和国"],
  ["a Chinese word across the segmenter's cut", "用户在研究生命起源", "研究生"],
  ["one character inside a word", "用户爱喝绿茶", "茶"],
  ["a word that holds a one-character word", "用户有一只猫", "猫咪"],
  ["Latin letters in Chinese", "用户用TypeScript写代码", "typescript"],
  ["Japanese", "ユーザーは東京タワーの近くに住む", "ﾀﾜｰ"],
  ["Korean endings", "사용자는 서울에서 산다", "서울"],
  ["Cyrillic", "Живёт в Москве", "москве"],
];

async function filled() {
  const ann = memoryWith().as("ann");
  for (const [, text] of FINDS) await ann.remember(text);
  return ann;
}

it.each(FINDS)("finds across %s", async (_what, text, query) => {
  expect((await (await filled()).recall(query))[0]).toBe(text);
});

it.each([
  "What is it that the user has?",
  "我的是什么呢？",
  "Explain photosynthesis",
  "花园里的生活",
  "*",
  "mar*",
  "NOT tokens:x",
])("finds nothing for %j", async (query) => {
  expect(await (await filled()).recall(query)).toEqual([]);
});

it("reads no query as syntax", async () => {
  const ann = await filled();
  for (const query of ['"badminton', "NOT badminton", "badminton AND nothing", "NEAR(badminton", "-badminton\0'"]) {
    expect(await ann.recall(query)).toEqual([expect.stringContaining("minton")]);
  }
});

it("searches the start and the end of a long request", async () => {
  const ann = await filled();
  const pasted = "lorem ipsum ".repeat(200_000);
  expect(await ann.recall(`${pasted} badminton`)).toHaveLength(1);
  expect(await ann.recall(`badminton ${pasted}`)).toHaveLength(1);
});

it("finds any text that has a word by itself", async () => {
  const { as } = memoryWith({}, ":memory:");
  const texts = fc.oneof(
    fc.string({ unit: "binary", maxLength: 40 }),
    fc.string({ unit: "grapheme", maxLength: 40 }),
    fc.string({ unit: fc.constantFrom(..."的我茶绿 aZ9.'\"*-_Ａé\0") }),
  );
  const property = fc.asyncProperty(texts, async (text) => {
    fc.pre(analyse(text).words.size > 0);
    const user = as(crypto.randomUUID());
    await user.remember(text);
    expect(await user.recall(text)).toEqual([text.trim()]);
  });
  await fc.assert(property, { seed: 4, numRuns: 300 });
});

it("takes two spellings for one fact only where the meaning cannot differ", () => {
  expect(fingerprintOf("  Likes\r\n ＴＥＡ。")).toBe(fingerprintOf("likes tea"));
  const different = ["Balance is -5", "Balance is 5", "Balance is .5", "Uses C", "Uses C++", "Uses C#", "año", "ano"];
  expect(new Set(different.map(fingerprintOf)).size).toBe(different.length);
});
