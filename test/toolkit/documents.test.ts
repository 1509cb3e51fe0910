import { randomBytes } from "node:crypto";
import { zipSync } from "fflate";
import { generalAgent } from "tsmanus/manus";
import { describe, expect, test } from "vitest";
import { scaledImage } from "../../src/toolkit/images.js";
import { call, setUp } from "../support/runtime.js";
import { fixture, lookAt, pdfBomb, picture, pngOfSize, word, workbook } from "./documents-support.js";
import { refusal, toolkit } from "./support.js";

function viewer(name, content = fixture(name)) {
  const { editor, write } = toolkit();
  write(name, content);
  return (rest = {}) => editor("view", name, rest);
}

/** Every view, following the notes on how to read on. */
async function readThrough(view, rest = {}) {
  const views: string[] = [];
  for (let range = "[1, -1]"; range; range = /read on, view with view_range (.*)\.\]$/.exec(views.at(-1)!)?.[1] ?? "") {
    views.push(await view({ ...rest, view_range: JSON.parse(range) }));
    expect(views.at(-1)!.length).toBeLessThan(10_000);
  }
  return views;
}

describe("view gives", () => {
  test("a PDF by page, and a page without text as a picture", async () => {
    const view = viewer("report.pdf");
    expect(await view()).toBe(`report.pdf (3 pages):
--- Page 1 ---
Annual report
Revenue 4821
--- Page 2 ---
第二页：利润增长
--- Page 3 ---
[No text. View it as a picture with view_range [3, 3].]`);
    expect(await view({ view_range: [2, 2] })).toBe("report.pdf (3 pages):\n--- Page 2 ---\n第二页：利润增长");
    const [, scan] = await view({ view_range: [3, 3] });
    expect(await lookAt(scan)).toMatchObject({ height: 1568, top: [255, 0, 0, 255] });
    expect(await refusal(view({ view_range: [4, 4] }))).toContain("report.pdf has 3 pages");
  });

  test("a Word document with its headings, tables and page header", async () => {
    const shown = await viewer("lease.docx")();
    for (const part of ["# Lease 租约", "4,821 for unit_7.", "| Water |  | 12 |", "[Page header: Contract HT-77]"]) {
      expect(shown).toContain(part);
    }
  });

  test("a long Word document with an outline", async () => {
    const clauses = Array.from({ length: 400 }, (_, n) => [`Clause ${n} binds both of the parties.`]);
    const view = viewer("a.docx", word([["Terms", "Heading1"], ...clauses, ["Annex", "Heading2"]]));
    expect(await view()).toMatch(/^Headings, by line:\n1: # Terms\n402: ## Annex\n/);
    expect((await readThrough(view)).join().match(/Clause/g)).toHaveLength(400);
  });

  test("slides in the order of the show, with tables, notes and charts", async () => {
    expect(await viewer("deck.pptx")()).toBe(`deck.pptx (2 slides):
--- Slide 1 ---
First & foremost
| a | b |
| 1 | 2 |
Notes:
Say hello
--- Slide 2 ---
Second 第二
Chart:
| Sales |
| Q1 | Q2 |
| 7 | 9 |`);
  });

  test("small sheets whole, a large one as a summary, and every row by range", async () => {
    const view = viewer("sales.xlsx");
    const shown = await view();
    for (const part of ["     3\t日期,地区,数量,金额\n", "=SUM(C4:C6)", 'Sheet "Long", 600 rows.', "USD,7.1"]) {
      expect(shown).toContain(part);
    }
    expect(shown).not.toContain("item number 4");
    const views = await readThrough(view, { sheet: "long" });
    expect([views.length, views.join().match(/item number/g)!.length]).toEqual([2, 600]);
    expect(await view({ sheet: "3" })).not.toContain("日期");
    expect(await refusal(view({ sheet: "May" }))).toContain('Its sheets are ["一月", "Long", "Rates"]');
  });

  test.each(["xls", "xlsb", "ods"])("a workbook in %s, whatever its name", async (type) => {
    expect(await viewer("data", workbook({ 库存: [["苹果", 0.1 + 0.2]] }, type))()).toContain("1\t苹果,0.3");
  });

  test("a large table as a summary, and its lines by range", async () => {
    const view = viewer(
      "a.csv",
      Buffer.from(`id;price\n${Array.from({ length: 20_000 }, (_, n) => `${n};1,5\n`).join("")}`),
    );
    const shown = await view();
    expect(shown).toContain('20000 rows.\nColumns: ["id", "price"]');
    expect(shown.length).toBeLessThan(500);
    expect(await view({ view_range: [20_001, -1] })).toBe("a.csv (20001 lines):\n 20001\t19999;1,5");
  });

  test.each([
    ["probably GBK (gb18030)", Buffer.from("b1b1bea90d0a", "hex")],
    ["UTF-16", Buffer.from("\ufeff北京\r\n", "utf16le").swap16()],
  ])("text in %s", async (name, content) => {
    expect(await viewer("a.txt", content)()).toBe(`a.txt (${name}, 1 line):\n     1\t北京`);
  });

  test("an image to a model that can see, from the built package", async () => {
    const { settings, write } = toolkit();
    write("chart.png", picture(4000, 1000));
    write("report.pdf", fixture("report.pdf"));
    const view = (path) => call("str_replace_editor", { command: "view", path });
    const tools = generalAgent(settings).tools!.filter(({ name }) => name === "str_replace_editor");
    const { runtime, model, results } = setUp([view("report.pdf"), view("chart.png"), "Blue."], tools);
    await (await runtime.start("a", "Look.")).result();
    expect(results()[0]).toContain("利润增长");
    const [image] = (model.requests.at(-1)!.messages.at(-1) as any).images;
    expect(await lookAt(image)).toEqual({
      width: 1568,
      height: 392,
      top: [0, 0, 255, 255],
      bottom: Array(4).fill(255),
    });
  });
});

test("a photograph is turned upright, and a small image keeps its size", async () => {
  const jpeg = picture(300, 200, "image/jpeg");
  const turned = Buffer.from("ffe100224578696600004d4d002a00000008000101120003000000010006000000000000", "hex");
  const upright = await scaledImage(Buffer.concat([jpeg.subarray(0, 2), turned, jpeg.subarray(2)]));
  expect(await lookAt(upright)).toMatchObject({ width: 200, height: 300 });
  expect(await lookAt(await scaledImage(picture(30, 20, "image/webp")))).toMatchObject({ width: 30, height: 20 });
});

function declaringGigabytes() {
  const bytes = Buffer.from(zipSync({ "xl/workbook.xml": randomBytes(2 ** 21) }));
  bytes.writeUInt32LE(2 ** 30, bytes.indexOf("PK\x01\x02") + 24);
  return bytes;
}

test.each([
  ["has a password", () => fixture("locked.pdf"), "protected by a password"],
  ["is cut short", () => fixture("lease.docx").subarray(0, 5000), "damaged or incomplete"],
  ["is no real PDF", () => Buffer.from("%PDF-1.7 nothing"), "damaged or incomplete"],
  ["is no real PNG", () => picture(9, 9).subarray(0, 30), "image cannot be read"],
  ["has too many pixels", () => pngOfSize(30_000, 30_000), "30000 by 30000 pixels"],
  ["unpacks to too much", declaringGigabytes, "over the limit of 256 MiB"],
  ["takes too much memory or time", pdfBomb, "the limit of"],
  ["is too large", () => Buffer.concat([fixture("report.pdf")], 2 ** 26 + 1), "over the limit of 64 MiB"],
])("a file that %s is refused with the cause", async (_, content, cause) => {
  expect(await refusal(viewer("a", content())())).toContain(cause);
});

describe("a wrong name gets the nearest real one", () => {
  test.each([
    ["2025 年 3 月销量.csv", "2025年3月销量.csv", '"2025年3月销量.csv"'],
    ["报告(1).txt", "报告（１）.txt", '"报告（１）.txt"'],
    ["Shot 9.41 AM.txt", "Shot 9.41\u202fAM.txt", '"Shot 9.41\\u202fAM.txt"'],
    ["sales.csv", "in/Sales.CSV", '"in/Sales.CSV"'],
    ["slaes_2025.csv", "sales_2025.csv", '"sales_2025.csv"'],
  ])("%s", async (typed, real, shown) => {
    const { editor, call, write } = toolkit();
    for (const name of [real, "2025年4月销量.csv", "other.md"]) write(name, "text");
    const hint = `Did you mean ${shown}?`;
    expect(await refusal(editor("view", typed))).toContain(hint);
    expect(await refusal(editor("str_replace", typed, { old_str: "text", new_str: "" }))).toContain(hint);
    expect(await refusal(call("search_files", { path: typed }))).toContain(hint);
  });

  test("but never a hidden one", async () => {
    const { editor, write } = toolkit();
    write(".env", "KEY=1");
    expect(await refusal(editor("view", ".envv"))).not.toContain("Did you mean");
  });
});
