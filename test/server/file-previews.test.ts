import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, rmdirSync, symlinkSync, truncateSync, unlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { strFromU8, unzipSync } from "fflate";
import { createClient } from "tsmanus/client";
import { defaultWorkspace } from "tsmanus/manus";
import { describe, expect, it } from "vitest";
import { fixture, lookAt, workbook } from "../toolkit/documents-support.js";
import { authenticate, served } from "./support.js";

const inWorkspace = (name) => join(defaultWorkspace({ tenant: "default", sessionId: "s" }), name);

async function withFiles(files) {
  const { url, dir } = await served([]);
  const client = createClient({ url });
  for (const [name, content] of Object.entries<any>(files)) await client.upload("s", name, content);
  return {
    dir,
    preview: (name, options?): Promise<any> => client.preview("s", name, options),
    zip: async (filter?) => unzipSync(new Uint8Array(await (await client.zip("s", filter)).arrayBuffer())),
  };
}

describe("a preview", () => {
  const table = {
    header: ["地区", "金额"],
    rows: [
      ["华东", "12"],
      ["华北", "7"],
    ],
    rowCount: 2,
  };
  const plain = "地区,金额\n华东,12\n华北,7\n";

  it.each([
    ["UTF-8", plain],
    ["a BOM and CRLF", `\ufeff${plain.replaceAll("\n", "\r\n")}`],
    ["GBK", Buffer.from("b5d8c7f82cbdf0b6ee0abbaab6ab2c31320abbaab1b12c370a", "hex")],
    ["UTF-16 and tabs", Buffer.from(`\ufeff${plain.replaceAll(",", "\t")}`, "utf16le")],
    ["semicolons", plain.replaceAll(",", ";")],
    ["a workbook's content", workbook({ 表: [table.header, ...table.rows] })],
  ])("reads a table with %s", async (_, content) => {
    const { preview } = await withFiles({ "销售 #1.csv": content });
    expect(await preview("销售 #1.csv")).toMatchObject({ kind: "tables", tables: [table] });
  });

  it("sets a title and a total apart, as the model is told", async () => {
    const { preview } = await withFiles({ "a.csv": `三月报表\n\n${plain}合计,19\n` });
    expect((await preview("a.csv")).tables).toMatchObject([
      { ...table, above: ["三月报表"], totals: [["合计", "19"]] },
    ]);
  });

  it("gives the start of a long or wide table, and says how large it is", async () => {
    const lines = (rows, columns) =>
      Array.from({ length: rows + 1 }, (_, row) =>
        Array.from({ length: columns }, (_, column) => (row ? row * 7 + column * 3 : `c${column}`)).join(),
      ).join("\n");
    const { preview } = await withFiles({ "long.csv": lines(5_000, 2), "wide.csv": lines(10, 500) });
    const [[long], [wide]] = [(await preview("long.csv")).tables, (await preview("wide.csv")).tables];
    expect([long.rows.length, long.rowCount, wide.header.length, wide.columnCount]).toEqual([999, 5_000, 200, 500]);
  });

  it("draws the pages of a PDF file, and gives their text", async () => {
    const { preview } = await withFiles({ "a.pdf": fixture("report.pdf") });
    const { count, pages } = await preview("a.pdf", { page: 2 });
    expect([count, pages[0].number, pages[0].text]).toEqual([3, 2, expect.stringMatching(/\p{Script=Han}/u)]);
    expect((await lookAt({ data: pages[1].image.split(",")[1] })).height).toBe(1568);
  });

  it("says why there is none", async () => {
    const files = { "locked.pdf": fixture("locked.pdf"), "cut.xlsx": fixture("sales.xlsx").subarray(0, 900) };
    const { preview } = await withFiles({
      ...files,
      "a.bin": Buffer.from([0, 1, 2, 0, 255, 0, 0, 7]),
      "big.pdf": "%PDF-1.4",
    });
    truncateSync(inWorkspace("big.pdf"), 65 * 2 ** 20);
    expect(await Promise.all(["locked.pdf", "cut.xlsx", "big.pdf", "a.bin"].map((name) => preview(name)))).toEqual([
      { kind: "none", reason: "locked.pdf cannot be read: it is protected by a password." },
      { kind: "none", reason: "cut.xlsx cannot be read: it is damaged or incomplete." },
      { kind: "none", reason: "big.pdf is over the limit of 64 MiB for a preview." },
      { kind: "none" },
    ]);
    await expect(preview("../a.bin")).rejects.toMatchObject({ code: "not_found" });
  });
});

describe("a zip file", () => {
  it("holds the files byte for byte: all, a folder's, or those that match", async () => {
    const bytes = randomBytes(300_000);
    const { zip } = await withFiles({ "报告/一.md": "一", "报告/图.PNG": bytes, "b.bin": bytes, empty: "" });
    utimesSync(inWorkspace("empty"), 0, 0);
    const all = await zip();
    expect(Object.keys(all)).toEqual(["b.bin", "empty", "报告/一.md", "报告/图.PNG"]);
    expect([bytes.equals(all["b.bin"]), bytes.equals(all["报告/图.PNG"]), strFromU8(all["报告/一.md"])]).toEqual([
      true,
      true,
      "一",
    ]);
    expect(Object.keys(await zip({ folder: "报告" }))).toEqual(["报告/一.md", "报告/图.PNG"]);
    expect(Object.keys(await zip({ search: ".png" }))).toEqual(["报告/图.PNG"]);
  });

  it("has nothing hidden or from outside, and no name that leads out", async () => {
    const { zip, dir } = await withFiles({ "..\\a.txt": "a" });
    writeFileSync(join(dir, "outside.txt"), "private");
    writeFileSync(inWorkspace(".env"), "KEY=1");
    symlinkSync(join(dir, "outside.txt"), inWorkspace("link"));
    symlinkSync(dir, inWorkspace("folder"));
    execFileSync("mkfifo", [inWorkspace("pipe")]);
    expect(Object.keys(await zip())).toEqual([".._a.txt"]);
    for (const folder of ["folder", "..", "none", "pipe"])
      await expect(zip({ folder })).rejects.toMatchObject({ code: "not_found" });
  });

  it("is refused rather than lack what lies too deep or cannot be read", async () => {
    const { zip } = await withFiles({ [`deep/${"d/".repeat(31)}a`]: "a", "odd/a": "a", "odder/a": "a" });
    await expect(zip()).rejects.toThrow(/would lack "deep.*32 levels/);
    expect(Object.keys(await zip({ folder: "deep" }))).toHaveLength(1);
    // Other systems refuse such names.
    if (process.platform !== "linux") return;
    const notUtf8 = (folder) => Buffer.concat([Buffer.from(`${inWorkspace(folder)}/`), Buffer.of(0xff)]);
    mkdirSync(notUtf8("odd"));
    writeFileSync(notUtf8("odder"), "a");
    for (const folder of ["odd", "odder"]) await expect(zip({ folder })).rejects.toThrow(`would lack "${folder}/`);
    rmdirSync(notUtf8("odd"));
    unlinkSync(notUtf8("odder"));
  });

  it("is refused past its limit, before the first byte", async () => {
    const { zip } = await withFiles({ huge: "", "small/a": "a" });
    truncateSync(inWorkspace("huge"), 2 ** 30);
    await expect(zip()).rejects.toThrow("1 GiB. Download one folder at a time.");
    expect(Object.keys(await zip({ folder: "small" }))).toEqual(["small/a"]);
  });
});

it("neither is given to another user or tenant", async () => {
  const { api } = await served([], [], { server: { authenticate } });
  await api.as("acme/ann").put("/v1/sessions/s/files/a.txt", "private");
  for (const path of ["zip", "previews/a.txt"]) {
    const answers = ["acme/ann", "acme/bob", "other/ann"].map((who) =>
      api.as(who).send("GET", `/v1/sessions/s/${path}`),
    );
    expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([200, 404, 404]);
  }
});
