import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, lstatSync, readdirSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { refusal, toolkit } from "./support.js";

const GBK = Buffer.from("d0d5c3fb2c616d6f756e740d0a", "hex");
const UTF16 = Buffer.from("\ufeffname,amount\r\n", "utf16le");
const PNG = Buffer.from("89504e470d0a1a0a0000000d616d6f756e74", "hex");

test("only view is a read", () => {
  const { effect } = toolkit().tool("str_replace_editor");
  const commands = ["view", "create", "str_replace", "insert", "undo_edit"];
  expect(commands.map((command) => effect({ command }))).toEqual(["read", "write", "write", "write", "write"]);
});

describe("view", () => {
  test.for([
    ["LF", "一\n\tb\n"],
    ["CRLF and a BOM", "\ufeff一\r\n\tb\r\n"],
    ["CR", "一\r\tb\r"],
    ["no final line end", "一\n\tb"],
  ])("numbers the lines of a file with %s", async ([, content]) => {
    const { editor, write } = toolkit();
    const path = write("a.txt", content);
    expect(await editor("view", path)).toBe("a.txt (2 lines):\n     1\t一\n     2\t\tb");
  });

  test("takes a range", async () => {
    const { editor, write } = toolkit();
    write("a", "1\n2\n3\n4\n");
    const rows = async (view_range) => (await editor("view", "a", { view_range })).match(/\t\d/g).join("");
    expect(await rows([2, 3])).toBe("\t2\t3");
    expect(await rows([3, -1])).toBe("\t3\t4");
    expect(await rows([4, 99])).toBe("\t4");
    expect(await rows(undefined)).toBe("\t1\t2\t3\t4");
    for (const view_range of [
      [5, 6],
      [3, 2],
      [-1, -1],
    ]) {
      expect(await refusal(editor("view", "a", { view_range }))).toContain("a has 4 lines");
    }
  });

  test("pages a long file without losing a line", async () => {
    const { editor, write } = toolkit();
    const lines = Array.from({ length: 3000 }, (_, index) => `row ${index}`);
    write("a", lines.join("\n"));
    const seen = [];
    for (let next = "1"; next; ) {
      const page = await editor("view", "a", { view_range: [Number(next), -1] });
      expect(page.length).toBeLessThan(10_000);
      seen.push(...page.match(/row \d+/g));
      next = /view_range \[(\d+), -1]/.exec(page)?.[1];
    }
    expect(seen).toEqual(lines);
  });

  test("cuts a very long line between characters", async () => {
    const { editor, write } = toolkit();
    write("a", `x${"😀".repeat(50_000)}\nnext`);
    const page = await editor("view", "a");
    expect(page.length).toBeLessThan(10_000);
    expect(page).toMatch(/😀 \[\d+ more characters.*\n.*view_range \[2, -1\]/u);
  });

  test("shows the start of a huge file, and does not edit it", async () => {
    const { editor, write } = toolkit();
    const path = write("big.csv", `head\n${"汉字\n".repeat(2_500_000)}`);
    truncateSync(path, 5 * 2 ** 30);
    expect(await editor("view", "big.csv", { view_range: [1, 2] })).toMatch(/first 16 MiB.*\n +1\thead\n +2\t汉字$/);
    expect(await refusal(editor("str_replace", "big.csv", { old_str: "head", new_str: "x" }))).toContain("limit");
    expect(statSync(path).size).toBe(5 * 2 ** 30);
  });

  test("lists two levels of a folder", async () => {
    const { editor, write, root, outside } = toolkit();
    expect(await editor("view", ".")).toBe("The workspace is empty.");
    for (const name of ["a.txt", "d/b.txt", "d/e/deep.txt", "node_modules/x.js"]) write(name, "12");
    symlinkSync(outside, join(root, "out"));
    expect((await editor("view", "")).split("\n").slice(1)).toEqual([
      "a.txt (2 bytes)",
      "d/",
      "d/b.txt (2 bytes)",
      "d/e/",
      "node_modules/",
      "out (link)",
    ]);
  });

  test("says when a folder has more than it lists", async () => {
    const { editor, write } = toolkit();
    for (let index = 0; index < 250; index++) write(`f${index}`, "");
    const listing = await editor("view", ".");
    expect(listing.match(/bytes/g)).toHaveLength(200);
    expect(listing).toContain("There is more");
  });
});

describe("create", () => {
  test("makes folders, writes the text as given, and leaves nothing else", async () => {
    const { editor, read, root } = toolkit();
    await editor("create", "报告/a b.md", { file_text: "a\r\n\tb" });
    await editor("create", "报告/empty", { file_text: "" });
    expect([read("报告/a b.md"), read("报告/empty")]).toEqual(["a\r\n\tb", ""]);
    expect(readdirSync(root, { recursive: true }).sort()).toEqual(["报告", "报告/a b.md", "报告/empty"]);
  });

  test("says that it overwrote a file, and keeps its BOM, line ends and mode", async () => {
    const { editor, read, write } = toolkit();
    const path = write("a", "\ufeffold\r\n");
    chmodSync(path, 0o751);
    expect(await editor("create", "a", { file_text: "x\ny\n" })).toContain("Overwrote");
    expect(read("a")).toBe("\ufeffx\r\ny\r\n");
    expect(statSync(path).mode & 0o777).toBe(0o751);
  });

  test("replaces the file in one step: a reader that has it open keeps the old content", async () => {
    const { editor, write } = toolkit();
    const reader = await open(write("a", "old"));
    await editor("create", "a", { file_text: "new" });
    expect(await reader.readFile("utf8").finally(() => reader.close())).toBe("old");
  });
});

describe("str_replace", () => {
  test.for([
    ["LF text in a CRLF file", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"],
    ["CRLF text in an LF file", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
    ["mixed line ends", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nb\nC\nC\nd", "a\r\nb\nC\r\nC\r\nd\n"],
    ["a match that starts at a line end", "a\r\nb\r\n", "\nb", "", "a\r\n"],
    ["a BOM and tabs", "\ufeff\ta\n\tb\n", "\ta", "\t\tx", "\ufeff\t\tx\n\tb\n"],
    ["dollar patterns", "cost", "cost", "$& $1 $$ $` $'", "$& $1 $$ $` $'"],
    ["regular expression signs", "a.*b axb", "a.*b", "c", "c axb"],
    ["emoji that share a half", "😀!", "😀", "😁", "😁!"],
    ["no new text", "ab", "a", undefined, "b"],
  ])("handles %s", async ([, before, old_str, new_str, after]) => {
    const { editor, read, write } = toolkit();
    write("a", before);
    await editor("str_replace", "a", { old_str, new_str });
    expect(read("a")).toBe(after);
  });

  test.for([
    ["two matches", "x\ny\nx\n", "x", "2 times (line 1, 3)"],
    ["overlapping matches", "aaa", "aa", "2 times"],
    ["matches with different line ends", "a\r\nb a\nb", "a\nb", "2 times"],
    ["no match", "abc", "x", "not in the file"],
    ["an empty file", "", "x", "It is empty. To fill it, use create"],
    ["other indentation", "a\n\tif x:\n", "    if x:", "Line 2 has it with other spaces or tabs"],
    ["copied line numbers", "abc", "     1\tabc", "line numbers"],
    ["half a character", "😀", "\ud83d", "surrogate"],
    ["an empty old_str", "abc", "", "needs old_str"],
    ["no change", "new", "new", "the same"],
  ])("refuses %s", async ([, content, old_str, reason]) => {
    const { editor, read, write } = toolkit();
    write("a", content);
    expect(await refusal(editor("str_replace", "a", { old_str, new_str: "new" }))).toContain(reason);
    expect(read("a")).toBe(content);
  });

  test("shows the lines around the change", async () => {
    const { editor, write } = toolkit();
    write("a", "a\nb\nc\nd\ne\nf\ng\nh\ni\n");
    const result = await editor("str_replace", "a", { old_str: "e", new_str: "E" });
    expect(result.match(/\d\t\w/g).join(" ")).toBe("2\tb 3\tc 4\td 5\tE 6\tf 7\tg 8\th");
  });

  test("loses no edit when runs share a file", async () => {
    const first = toolkit();
    const second = toolkit(first.settings);
    const letters = [..."abcdefghijkl"];
    first.write("a", letters.join(""));
    await Promise.all(
      letters.map((old_str, index) =>
        (index % 2 ? first : second).editor("str_replace", "a", { old_str, new_str: old_str.toUpperCase() }),
      ),
    );
    expect(first.read("a")).toBe("ABCDEFGHIJKL");
  });
});

test.for([
  ["a\nb\n", 0, "x", "x\na\nb\n"],
  ["a\nb\n", 1, "x\n", "a\nx\nb\n"],
  ["a\nb\n", 2, "x", "a\nb\nx\n"],
  ["a\nb", 2, "x", "a\nb\nx"],
  ["a\nb", 1, "", "a\n\nb"],
  ["", 0, "x", "x\n"],
  ["\ufeffa\r\n", 0, "x\ny", "\ufeffx\r\ny\r\na\r\n"],
])("insert into %j after line %i", async ([before, insert_line, new_str, after]) => {
  const { editor, read, write } = toolkit();
  write("a", before);
  await editor("insert", "a", { insert_line, new_str });
  expect(read("a")).toBe(after);
});

test.for([
  ["view", "none", {}, "none does not exist"],
  ["str_replace", "d/none", { old_str: "a" }, "does not exist"],
  ["create", "b", {}, "needs file_text"],
  ["create", "d", { file_text: "" }, "is a folder"],
  ["create", "new/", { file_text: "" }, "is a folder"],
  ["create", ".", { file_text: "" }, "must name a file"],
  ["create", "a/b/c", { file_text: "" }, "goes through a file"],
  ["create", "x".repeat(300), { file_text: "" }, "too long"],
  ["create", "b", { file_text: "a\0" }, "NUL"],
  ["view", "a\0b", {}, "NUL"],
  ["insert", "a", { new_str: "x" }, "needs insert_line"],
  ["insert", "a", { insert_line: 0 }, "needs new_str"],
  ["insert", "a", { insert_line: 2, new_str: "x" }, "1 for the end"],
  ["undo_edit", "a", {}, "no edit"],
])("a wrong %s call is refused with its cause (%#)", async ([command, path, rest, reason]) => {
  const { editor, read, write, root } = toolkit();
  write("a", "1\n");
  write("d/kept", "");
  expect(await refusal(editor(command, path, rest))).toContain(reason);
  expect(read("a")).toBe("1\n");
  expect(readdirSync(root).sort()).toEqual(["a", "d"]);
});

test.for([
  ["GBK", GBK, "gb18030"],
  ["UTF-16", UTF16, 'encoding="utf-16"'],
  ["binary", PNG, "binary file (18 bytes"],
])("a %s file is never changed", async ([, content, description]) => {
  const { editor, bytes, write } = toolkit();
  write("a", content);
  const edit = { old_str: "amount", new_str: "x", file_text: "x", insert_line: 0 };
  for (const command of ["create", "str_replace", "insert"]) {
    expect(await refusal(editor(command, "a", edit))).toContain(description);
  }
  expect(bytes("a")).toEqual(content);
});

test("a FIFO is refused, not waited for", async () => {
  const { editor, root } = toolkit();
  execFileSync("mkfifo", [join(root, "pipe")]);
  expect(await refusal(editor("view", "pipe"))).toContain("a pipe");
  expect(await refusal(editor("create", "pipe", { file_text: "x" }))).toContain("a pipe");
  expect(lstatSync(join(root, "pipe")).isFIFO()).toBe(true);
});

describe("undo_edit", () => {
  test("takes edits back byte for byte after a restart, each file by itself", async () => {
    const first = toolkit();
    first.write("a", "\ufeff1\r\n2\n");
    await first.editor("str_replace", "a", { old_str: "1", new_str: "one" });
    await first.editor("create", "b", { file_text: "b" });
    await first.editor("create", "a", { file_text: "other" });

    const { editor, read, root } = toolkit(first.settings);
    await editor("undo_edit", "./a");
    expect(read("a")).toBe("\ufeffone\r\n2\n");
    await editor("undo_edit", join(root, "a"));
    expect(read("a")).toBe("\ufeff1\r\n2\n");
    expect(await refusal(editor("undo_edit", "a"))).toContain("no edit");
    await editor("undo_edit", "b");
    expect(readdirSync(root)).toEqual(["a"]);
  });

  test("does not destroy a change that was made since", async () => {
    const { editor, read, write } = toolkit();
    await editor("create", "a", { file_text: "1" });
    write("a", "2");
    expect(await refusal(editor("undo_edit", "a"))).toContain("changed by something else");
    expect(read("a")).toBe("2");
  });

  test("passes over an edit that was recorded but never written", async () => {
    const { editor, read, write } = toolkit();
    write("a", "1");
    await editor("create", "a", { file_text: "2" });
    await editor("create", "a", { file_text: "3" });
    write("a", "2");
    expect(await editor("undo_edit", "a")).toContain("Nothing was changed");
    await editor("undo_edit", "a");
    expect(read("a")).toBe("1");
  });

  test("keeps workspaces apart", async () => {
    const first = toolkit();
    const second = toolkit({ undoDir: first.settings.undoDir });
    await first.editor("create", "a", { file_text: "1" });
    second.write("a", "1");
    expect(await refusal(second.editor("undo_edit", "a"))).toContain("no edit");
  });

  test("keeps the last 200 edits, and at most 128 MiB", async () => {
    const { editor, read, write, settings } = toolkit();
    const records = () => readdirSync(join(settings.undoDir, readdirSync(settings.undoDir)[0])).length;
    for (let count = 1; count <= 203; count++) await editor("create", "a", { file_text: String(count) });
    expect(records()).toBe(200);
    await editor("undo_edit", "a");
    expect(read("a")).toBe("202");
    for (let count = 1; count <= 9; count++) {
      write("big", Buffer.alloc(15 * 2 ** 20, "x"));
      await editor("create", "big", { file_text: "" });
    }
    expect(records()).toBe(8);
  });

  test("no edit is made that could not be undone", async () => {
    const { editor, write, root, outside } = toolkit();
    write("../undo", "a file in the folder's place");
    await expect(editor("create", "a", { file_text: "x" })).rejects.toThrow(`undoDir) cannot be written`);
    expect([existsSync(join(root, "a")), statSync(join(outside, "undo")).isFile()]).toEqual([false, true]);
  });
});
