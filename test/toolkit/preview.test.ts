import fc from "fast-check";
import Papa from "papaparse";
import { describe, expect, test } from "vitest";
import { previewFile } from "../../src/toolkit/documents/preview.js";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { scratchDir } from "../support/environment.js";
import { fixture, picture, workbook } from "./documents-support.js";
import { put } from "./support.js";

async function preview(content, name = "a.csv", folder = scratchDir()) {
  put(`${folder}/${name}`, content);
  return previewFile(await openWorkspace(folder), name);
}

const hex = (text) => Buffer.from(text, "hex");
const advice = ({ text }) => /Read it with pd\.read_\w+\("[^"]+"(.*)/.exec(text)?.[1];

describe("a table", () => {
  test("that is plain gets its size, exact columns and three rows, and no advice", async () => {
    const rows = Array.from({ length: 500 }, (_, row) => `"Lee, A",${row},1.5`);
    expect(await preview(["\ufeffname,Units ,price", ...rows].join("\r\n"))).toEqual({
      text: `a.csv (9 kB): table, UTF-8, separator ",", 500 rows.
Columns: ["name", "Units ", "price"]
First rows:
"Lee, A",0,1.5
"Lee, A",1,1.5
"Lee, A",2,1.5`,
      columns: ["name", "Units ", "price"],
    });
  });

  test.each([
    ["a title", "Sales, final\n\nitem,n,price\nx,1,2\ny,3,4\n", ", skiprows=2)"],
    ["a padded title", "Sales,,\n,,\nitem,n,price\nx,1,2\ny,3,4\n", ", skiprows=2)"],
    ["a caption as wide", "Exported:,today,by Li\nitem,n,price\nx,1,2\ny,3,4\n", ", skiprows=1)"],
    ["a line that names the separator", "sep=;\nitem;n;price\nx;1;2\ny;3;4\n", ', sep=";", skiprows=1)'],
    ["tabs", "item\tn\tprice\nx, y\t1\t2\ny, z\t3\t4\n", ', sep="\\t")'],
    ["decimal commas", "item;n;price\nx;1,5;2,25\ny;3,5;4,75\n", ', sep=";", decimal=",")'],
    ["quoted decimal commas", 'item,n,price\nx,1,"2,25"\ny,3,"4,5"\n', ', decimal=",")'],
    ["thousands", 'item,n,price\nx,1,"2,250"\ny,3,"4,500"\n', ', thousands=",")'],
    [
      "points for thousands, and in dates",
      "item;n;price\n01.02.2025;1;1.234,5\n02.02.2025;3;4\n",
      ', sep=";", decimal=",", thousands=".", dtype={"item": str})',
    ],
    [
      "fixed spaces for thousands",
      "item;n;price\nx;1;1\u00a0234,5\ny;3;4\n",
      ', sep=";", decimal=",", thousands="\\u00a0", engine="python")',
    ],
    ["a total and empty rows", "item,n,price\nx,1,2\n,,\ny,3,4\n合计,4,6\n,,\n", ').dropna(how="all").iloc[:-1]'],
    ["a separator after each row", "item,n,price\nx,1,2,\ny,3,4,\n", ", index_col=False)"],
    ["semicolons and line ends in cells", 'item,n,price\r"x\ny",1,a;b\ry,3,c;d\r\r', undefined],
    ["UTF-16", Buffer.from("\ufeffitem,n,price\nx,1,2\ny,3,4\n", "utf16le"), ', encoding="utf-16")'],
    ["Western letters", Buffer.from("item,n,price\nKäse,1,2\ncafé,3,4\n", "latin1"), ', encoding="cp1252")'],
  ])("with %s has the same columns and rows", async (_, content, settings) => {
    const shown = await preview(content);
    expect([shown.columns, advice(shown)]).toEqual([["item", "n", "price"], settings]);
    expect(shown.text).toContain(", 2 rows.\n");
  });

  test.each([
    ["unnamed and repeated names", ",a,a,,b\n0,1,2,3,4\n1,1,2,3,4\n", ["Unnamed: 0", "a", "a.1", "Unnamed: 3", "b"]],
    ["years as names", "region,2024,2025\nNorth,1,2\nSouth,3,4\n", ["region", "2024", "2025"]],
    ["only text", "name,city\nAda,Rome\n\nname2,Oslo\nCy,Bern\n", ["name", "city"]],
    ["one column of decimal commas", "price\n1,5\n2,25\n", ["price"]],
    ["no header", "1.5,7\n2.5,3\n", []],
  ])("with %s", async (_, content, columns) => {
    expect((await preview(content)).columns).toEqual(columns);
  });

  test("in GBK is found so, also where the first Chinese comes late", async () => {
    const short = await preview(hex("c3fbb3c62ccafdc1bf0ac6bbb9fb2c330a"));
    expect([short.columns, advice(short)]).toEqual([["名称", "数量"], ', encoding="gb18030")']);
    const late = await preview(Buffer.concat([Buffer.from(`id,city\n${"1,x\n".repeat(80_000)}2,`), hex("b1b1bea90a")]));
    expect([late.text.includes("80001 rows"), advice(late)]).toEqual([true, ', encoding="gb18030")']);
  });

  test("says what would spoil a sum, and keeps a total that is a category", async () => {
    expect((await preview("a,b\nx,1\nx,2\nx,tbd\nx,NA\nx,4\n")).text).toContain('Text among numbers: "tbd" in "b"');
    expect((await preview('a,b\nx,1\n"y,2\nz,3\n')).text).toContain("A quote is never closed");
    expect(advice(await preview("kind,n\nnet,1\ntotal,2\nnet,3\ntotal,4\n"))).toBeUndefined();
  });

  test.each(["$1280.50", "-£3", "1.280,50 €", "12.5%", "940元", "￥940", "１２８０．５"])(
    "says that %s is a number stored as text, and does not advise dropping it",
    async (cell) => {
      for (const others of [cell, "7"]) {
        const { text } = await preview(`a;b\nx;${cell}\n${`x;${others}\n`.repeat(4)}`);
        expect(text).toContain(`Numbers stored as text: "${cell}" in "b".`);
        expect(text).not.toContain("coerce");
      }
    },
  );

  test("takes no column of words for one of numbers", async () => {
    expect((await preview("a,b\nx,$5\nx,tea\nx,$\nx,%\n")).text).not.toMatch(/as text|among numbers/);
  });

  test("that is very wide stays short, and still gives every column", async () => {
    const names = Array.from({ length: 3000 }, (_, column) => `column ${column}`);
    const { text, columns } = await preview(`${names}\n${names.map(() => "x".repeat(60))}\n`);
    expect(columns).toEqual(names);
    expect(text).toMatch(/\] and 2\d{3} more\n/);
    expect(text.length).toBeLessThan(2500);
  });

  test("of any cells, separator and title keeps its columns and its count", async () => {
    const folder = scratchDir();
    const text = fc
      .string({ unit: fc.constantFrom(...'ab 销,;"\n'), minLength: 1, maxLength: 6 })
      .map((cell) => `x${cell}`);
    const row = fc.tuple(text, fc.integer({ min: 0, max: 999 }), text);
    const form = fc.record({ delimiter: fc.constantFrom(",", ";", "\t", "|"), newline: fc.constantFrom("\n", "\r\n") });
    const title = fc.constantFrom([], [["Report"]], [["Report, final"], [""]]);
    await fc.assert(
      fc.asyncProperty(fc.array(row, { minLength: 2 }), form, title, async (rows, options, above) => {
        const shown = await preview(Papa.unparse([...above, ["name", "n", "note"], ...rows], options), "a.csv", folder);
        expect(shown.columns).toEqual(["name", "n", "note"]);
        expect(shown.text).toContain(`separator ${JSON.stringify(options.delimiter)}, ${rows.length} rows.`);
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

test("a workbook gives each sheet, without its title and its total", async () => {
  const { text, columns } = await preview(fixture("sales.xlsx"), "sales.xlsx");
  expect(columns).toEqual(["日期", "地区", "数量", "金额", "id", "label", "code", "rate"]);
  for (const part of [
    'Sheet "一月", 3 rows.\nAbove the header, not data: 2025年销售报表',
    "2025-01-03,华东,3,10.3\n",
    'pd.read_excel("sales.xlsx", sheet_name="一月", skiprows=2).iloc[:-1]',
    "formulas have no stored values",
    'Sheet "Long", 600 rows.',
    'Sheet "Rates" (hidden), 1 row.',
  ]) {
    expect(text).toContain(part);
  }
  expect(text.length).toBeLessThan(900);
});

test("a workbook of many sheets stays short", async () => {
  const sheets = Array.from({ length: 80 }, (_, n) => [
    `Week ${n}`,
    [
      ["day", `sold ${n}`],
      ["Monday", n],
    ],
  ]);
  const { text, columns } = await preview(workbook(Object.fromEntries(sheets)), "a.xlsx");
  expect([text.includes('"Week 79"]'), text.length < 4000, columns!.at(-1)]).toEqual([true, true, "sold 79"]);
});

test.each([
  ["report.pdf", fixture("report.pdf"), "PDF, 3 pages. It begins:\nAnnual report"],
  ["lease.docx", fixture("lease.docx"), "It begins:\n# Lease 租约"],
  ["deck.pptx", fixture("deck.pptx"), "PowerPoint, 2 slides."],
  ["stock.xls", fixture("stock.xls"), 'Columns: ["品名", "数量"]'],
  ["notes.txt", "Dear Ada,\nthank you.\n", "text, UTF-8, 2 lines. It begins:\nDear Ada,"],
  ["export.txt", "a\tb\n1\t2\n3\t4\n", 'table, UTF-8, separator "\\t", 2 rows.'],
  ["a.csv", "", "a.csv (0 bytes): empty."],
  ["a.bin", hex("0001020300ff0000fe"), "binary file."],
  ["a.pdf", fixture("locked.pdf"), "a.pdf cannot be read: it is protected by a password."],
  ["a.xlsx", fixture("sales.xlsx").subarray(0, 900), "a.xlsx cannot be read: it is damaged or incomplete."],
  [".env", "KEY=1", ".env is protected"],
])("%s is described", async (name, content, expected) => {
  expect((await preview(content, name)).text).toContain(expected);
});

test("an image comes with its preview, and a missing file does not throw", async () => {
  expect((await preview(picture(8, 8), "a.png")).image?.mediaType).toBe("image/png");
  expect(await previewFile(await openWorkspace(scratchDir()), "a.csv")).toEqual({ text: "a.csv does not exist." });
});
