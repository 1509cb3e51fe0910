import fc from "fast-check";
import { expect, test } from "vitest";
import { parseEnvFile } from "../../src/cli/settings/env-file.js";
import { cutTo, table, widthOf } from "../../src/cli/terminal/columns.js";
import { keyRules } from "../../src/cli/terminal/keys.js";
import { PlainText, plainText, visibleText } from "../../src/cli/terminal/plain-text.js";
import { Redactor } from "../../src/runtime/events/redactor.js";
import { locateStore } from "../../src/stores/locate.js";

const SEEDED = { seed: 20, numRuns: 500 };
const ACTIVE = /[^\P{Cc}\n\t]|\p{Bidi_Control}/u;

const madeOf = (...pieces) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 30 });
const hostile = madeOf(..."\x1b\x1b[]P\\\x07\x9b\x9d\x9c\r\n\b\u202e\u2066;0m(a中😀");
const cuts = fc.array(fc.nat(60));

function cutUp(text, places) {
  const edges = [0, ...places.toSorted((a, b) => a - b), 1e9];
  return edges.slice(1).map((end, index) => text.slice(edges[index], end));
}

test.each([
  ["\x1b[1;31mred\x1b[0m", "red"],
  ["\x1b]8;;http://127.0.0.1\x1b\\link\x1b]8;;\x1b\\", "link"],
  ["\x1b]52;c;ZWNobw==\x07a", "a"],
  ["\x1b(0a\x1bcb", "ab"],
  ["\x1b]never ended\nthe answer", "\nthe answer"],
  ["\x1b中文\t👨‍👩‍👧\r\n", "中文\t👨‍👩‍👧\n"],
])("%j is shown as %j", (text, plain) => {
  expect(plainText(text)).toBe(plain);
});

test("a stream gives the same harmless text however it is cut, and splits no character", () => {
  fc.assert(
    fc.property(hostile, cuts, (text, places) => {
      const stream = new PlainText();
      const pieces = cutUp(text, places).map((piece) => stream.push(piece));
      expect(pieces.join("")).toBe(plainText(text));
      expect(pieces.join("")).not.toMatch(ACTIVE);
      expect(pieces.filter((piece) => !piece.isWellFormed())).toEqual([]);
    }),
    SEEDED,
  );
});

test("visible text is harmless and loses nothing", () => {
  fc.assert(
    fc.property(fc.oneof(hostile, fc.string({ unit: "binary" })), (text) => {
      const visible = visibleText(text);
      expect(visible).not.toMatch(ACTIVE);
      expect(visible.replace(/<U\+(\w+)>/g, (_, hex) => String.fromCodePoint(Number.parseInt(hex, 16)))).toBe(text);
    }),
    SEEDED,
  );
});

test("a key is hidden however the stream is cut, and other text is not held back", () => {
  const key = "sk-sk-0123456789";
  const mask = new Redactor(keyRules({ A_API_KEY: key, B_API_KEY: "short" }));
  expect(mask.stream()("a short answer", false)).toBe("a short answer");
  fc.assert(
    fc.property(madeOf(key, "sk-", "s", "0123", " "), cuts, (text, places) => {
      const stream = mask.stream();
      const pieces = cutUp(text, places).map((piece) => stream(piece, false));
      expect(pieces.join("") + stream("", true)).toBe(text.replaceAll(key, "[A_API_KEY]"));
    }),
    SEEDED,
  );
});

test("columns align with Chinese text", () => {
  expect(["ab", "汇总，", "e\u0301", "👨‍👩‍👧", "ｱ"].map(widthOf)).toEqual([2, 6, 1, 2, 1]);
  expect(cutTo("汇总销售数据", 8)).toBe("汇总...");
  const rows = [
    ["客服", "a"],
    ["manus", "b"],
  ];
  expect(table(rows, 80)).toEqual(["客服   a", "manus  b"]);
});

test("no blank line, comment or stray line in .env costs a variable", () => {
  const filler = fc.array(fc.constantFrom("", "  ", "\t", "# a=1", "  # it's", "stray", "=x"), { maxLength: 3 });
  const form = fc.constantFrom("N=V", "export N=V", "\tN = V ", 'N="V"', "N= 'V' # note", "N=V\t# it's");
  const entry = fc.tuple(filler, form, madeOf(..."a1-=/:中"));
  fc.assert(
    fc.property(fc.array(entry), fc.constantFrom("\n", "\r\n", "\r"), (entries, end) => {
      const lines = entries.flatMap(([before, line, value], index) => [
        ...before,
        line.replace("V", value).replace("N", `K${index}`),
      ]);
      const { variables, ignoredLines } = parseEnvFile(lines.join(end));
      expect([...variables]).toEqual(entries.map(([, , value], index) => [`K${index}`, value]));
      expect(ignoredLines).toEqual(lines.flatMap((line, index) => (/^(stray|=x)$/.test(line) ? [index + 1] : [])));
    }),
    SEEDED,
  );
});

test("a quoted value in .env may hold # and line breaks", () => {
  const { variables, ignoredLines } = parseEnvFile('A="x#y\nz"\nstray\nB=2');
  expect([Object.fromEntries(variables), ignoredLines]).toEqual([{ A: "x#y\nz", B: "2" }, [3]]);
});

test.each(["/a b/c.db", "sqlite:/a b/c.db", "SQLite:///a b/c.db", "file:///a%20b/c.db"])(
  "--store %s",
  async (setting) => {
    expect((await locateStore(setting, "--store")).path).toBe("/a b/c.db");
  },
);
