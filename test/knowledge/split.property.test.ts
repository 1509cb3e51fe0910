import fc from "fast-check";
import { expect, it } from "vitest";
import { sectionsOf } from "../../src/knowledge/sections.js";
import { MAX_PASSAGE_BYTES, split } from "../../src/knowledge/split.js";

const SETTINGS = { seed: 7, numRuns: 300 };
const piece = fc.constantFrom("tea", " ", ". ", "\n", "\n\n", "退款", "。", "，", "😀", "é", "\u3000", "x");
const text = fc
  .array(fc.tuple(piece, fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 700 }))), { maxLength: 40, size: "max" })
  .map((runs) => runs.map(([each, times]) => each.repeat(times)).join(""));

it("passages are whole characters within the limit, and hold all of the text in order", () => {
  fc.assert(
    fc.property(text, (whole) => {
      let rest = whole.trim();
      for (const passage of split(whole)) {
        expect(passage).not.toMatch(/^$|^\s|\s$|\p{Cs}/u);
        expect(Buffer.byteLength(passage)).toBeLessThanOrEqual(MAX_PASSAGE_BYTES);
        expect(rest.slice(0, passage.length)).toBe(passage);
        rest = rest.slice(passage.length).trimStart();
      }
      expect(rest).toBe("");
    }),
    SETTINGS,
  );
});

it("no sentence of a usual length is cut", () => {
  const sentence = fc
    .tuple(fc.integer({ min: 1, max: 40 }), fc.boolean())
    .map(([words, isChinese]) => (isChinese ? `${"退款，".repeat(words)}好。` : `${"tea, ".repeat(words)}yes. `));
  fc.assert(
    fc.property(fc.array(sentence, { maxLength: 60, size: "max" }), (sentences) => {
      expect(split(sentences.join("")).filter((passage) => !/[.。]$/.test(passage))).toEqual([]);
    }),
    SETTINGS,
  );
});

it.each([
  ["nested", "# A\n## B\none\n# C #\ntwo", { "A > B": "one", C: "two" }],
  ["underlined", "A\n===\none\n\nB\n---\ntwo\n\n---\nthree", { A: "one", "A > B": "two\n\n---\nthree" }],
  ["in a code block", "# A\n```sh\n# no\n```\n## B\nx", { A: "```sh\n# no\n```", "A > B": "x" }],
  ["with no text under them", "## Closed on Sunday\n## B\nx", { "Closed on Sunday": "Closed on Sunday", B: "x" }],
  ["after front matter", "---\ntitle: T\n---\n# A\nx", { "": "---\ntitle: T\n---", A: "x" }],
  ["in Chinese, with no space", "#退货\n七天\n#1 seller", { 退货: "七天\n#1 seller" }],
])("headings %s", (_, markdown, wanted) => {
  expect(Object.fromEntries(sectionsOf(markdown).map(({ heading = "", text }) => [heading, text]))).toEqual(wanted);
});
