import fc from "fast-check";
import { expect, test } from "vitest";
import { insertAfter, replaceUnique } from "../../src/toolkit/editor/edits.js";
import { CappedOutput } from "../../src/toolkit/process/capped-output.js";

const seeded = { seed: 20, numRuns: 500 };
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 });
const lfText = textOf("a", "b", "\n", "\t", "$&", "汉", "😀", "😁");
const style = fc.record({ bom: fc.constantFrom("", "\ufeff"), end: fc.constantFrom("\n", "\r\n", "\r") });

test("a replacement gives the same text however the file was saved", () => {
  const property = fc.property(style, lfText, lfText, lfText, lfText, ({ bom, end }, before, old, fresh, after) => {
    const saved = (middle) => bom + `top\n${before}${middle}${after}`.replaceAll("\n", end);
    expect(replaceUnique(saved(`<${old}>`), `<${old}>`, fresh).content).toBe(saved(fresh));
  });
  fc.assert(property, seeded);
});

test("a replacement leaves every other byte of a file with mixed line ends", () => {
  const mixed = textOf("a", "\n", "\r\n", "\r");
  const property = fc.property(mixed, mixed, (before, after) => {
    const lf = (text) => text.replace(/\r\n?/g, "\n");
    const { content } = replaceUnique(`${before}X${after}`, lf(`${before}X${after}`), lf(`${before}Y${after}`));
    expect(content).toBe(`${before}Y${after}`);
  });
  fc.assert(property, seeded);
});

test("an insertion adds its line at its place", () => {
  const rows = fc.array(textOf("a", "\t"), { minLength: 1 });
  const property = fc.property(style, rows, fc.nat(), ({ bom, end }, lines, pick) => {
    const saved = (all) => bom + all.map((line) => line + end).join("");
    const line = pick % (lines.length + 1);
    expect(insertAfter(saved(lines), line, "new").content).toBe(saved(lines.toSpliced(line, 0, "new")));
  });
  fc.assert(property, seeded);
});

test("capped output is the head and the tail, however it arrives", () => {
  const all = Array.from({ length: 120_000 }, (_, index) => index).join(" ");
  const property = fc.property(fc.array(fc.nat(120_000), { maxLength: 5 }), (sizes) => {
    const output = new CappedOutput();
    let total = 0;
    for (const size of sizes) {
      output.add(Buffer.from(all.slice(total, total + size)));
      total += size;
    }
    const note = `\n[${total - 100_000} bytes of output were dropped here]\n`;
    const capped = all.slice(0, 50_000) + note + all.slice(total - 50_000, total);
    expect(output.text() === (total > 100_000 ? capped : all.slice(0, total))).toBe(true);
  });
  fc.assert(property, seeded);
});
