import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { searchFilesTool } from "../../src/toolkit/search/tool.js";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { scratchDir } from "../support/environment.js";
import { put, refusal, toolkit, use } from "./support.js";

function files(contents, options = {}) {
  const kit = toolkit(options);
  for (const [name, content] of Object.entries(contents)) kit.write(name, content);
  return { ...kit, search: (input) => kit.call("search_files", input) };
}

test.each([
  [{}, ".a.csv|B.CSV|report (1).txt|src/a.ts|src/deep/b.js|数据/表.csv"],
  [{ glob: "*.csv" }, ".a.csv|B.CSV|数据/表.csv"],
  [{ glob: "./src/**/*.{ts,js}" }, "src/a.ts|src/deep/b.js"],
  [{ glob: "report (1).txt" }, "report (1).txt"],
  [{ glob: "!*.csv" }, "report (1).txt|src/a.ts|src/deep/b.js"],
  [{ path: "src", glob: "deep/*" }, "src/deep/b.js"],
  [{ path: "src", glob: "src/*.ts" }, "src/a.ts"],
  [{ path: "node_modules" }, "node_modules/x.csv"],
  [{ glob: "*.md" }, "No files were found."],
])("lists names for %j", async (input, expected) => {
  const names = [".a.csv", "B.CSV", "report (1).txt", "src/a.ts", "src/deep/b.js", "数据/表.csv", "node_modules/x.csv"];
  const { search } = files(Object.fromEntries(names.map((name) => [name, ""])));
  expect(await search(input)).toBe(expected.replaceAll("|", "\n"));
});

test("finds lines however the file was saved", async () => {
  const text = "name\ncafé 北京\n";
  const { search } = files({
    bom: `\ufeff${text.slice(5)}`,
    cr: text.replaceAll("\n", "\r"),
    crlf: text.replaceAll("\n", "\r\n"),
    mac: text.normalize("NFD"),
    utf16: Buffer.from(`\ufeff${text}`, "utf16le"),
  });
  const expected = ["bom:1", "cr:2", "crlf:2", "mac:2", "utf16:2"].map((at) => `${at}: café 北京`).join("\n");
  for (const pattern of ["^café 北京$", "(?i)CAFÉ\\ ", "\\p{Script=Han}{2}"])
    expect(await search({ pattern })).toBe(expected);
  expect(await search({ pattern: "NAME" })).toBe("No line matches in 5 files.");
  expect(await search({ pattern: "NAME", ignore_case: true, path: "cr" })).toBe("cr:1: name");
});

test("says what it could not read, and takes an encoding", async () => {
  const { search } = files({
    "gbk.csv": Buffer.from("b1b1bea90a", "hex"),
    "a.bin": "\0北京",
    big: "x".repeat(17 << 20),
  });
  expect(await search({ pattern: "北京" })).toMatch(
    /^No line matches in 3 files.\n\[Binary.*: a.bin\]\n\[Only the first 16 MiB.*: big\]\n\[Not utf-8.*gb18030.*: gbk.csv\]$/,
  );
  expect(await search({ pattern: "北京", glob: "*.csv", encoding: "GBK" })).toBe("gbk.csv:1: 北京");
});

test("cuts long lines around the match, and long results with a note", async () => {
  const { search } = files({ long: `${"😀".repeat(5000)}xneedle${"😀".repeat(5000)}`, many: "row\n".repeat(201) });
  expect(await search({ pattern: "needle" })).toMatch(/^long:1: …😀{29}xneedle😀{87}…$/u);
  expect(await search({ pattern: "row" })).toMatch(/many:200: row\n\[There are more[^\n]*$/);
});

test("sees nothing that is protected or outside, by name, content or link", async () => {
  const workspace = scratchDir();
  const hidden = { ".env": "secret", ".tsmanus/log": "secret", "app.db": "secret", "app.db-wal": "secret" };
  const { search, outside } = files(
    { ...hidden, open: "no secret" },
    { workspace, protect: [join(workspace, "app.db")] },
  );
  symlinkSync(put(join(outside, "file"), "secret"), join(workspace, "link"));
  symlinkSync(outside, join(workspace, "folder"));
  symlinkSync(".env", join(workspace, "alias"));
  execFileSync("mkfifo", [join(workspace, "pipe")]);
  expect([await search({}), await search({ pattern: "secret" })]).toEqual(["open", "open:1: no secret"]);
  expect(await search({ glob: "../**" })).toBe("No files were found.");
  expect(await search({ path: "pipe", pattern: "x" })).toContain("[Could not be read: pipe]");
  for (const path of [".env", ".tsmanus", "alias", "app.db-wal", "link", "folder", "..", outside]) {
    expect(await refusal(search({ path, pattern: "secret" }))).toMatch(/is protected|leads outside/);
  }
});

test.each([
  [{ pattern: "f(" }, /Unterminated group.*backslash/],
  [{ path: "nope" }, /nope does not exist/],
  [{ encoding: "klingon" }, /no known encoding/],
])("refuses %j", async (input, message) => {
  expect(await refusal(files({}).search(input))).toMatch(message);
});

test.each([{ pattern: "^(a+)+$" }, { glob: `${"*a".repeat(25)}b` }])(
  "%j is stopped, and timers run meanwhile",
  async (input) => {
    const { root } = files({ ["a".repeat(200)]: `${"a".repeat(200)}!` });
    let ticks = 0;
    const timer = setInterval(() => ticks++, 10);
    onTestFinished(() => clearInterval(timer));
    const slow = searchFilesTool(() => openWorkspace(root), 2000);
    expect(await refusal(use(slow, input))).toContain("stopped after 2 s");
    expect(ticks).toBeGreaterThan(5);
  },
);
