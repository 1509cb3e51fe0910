import fc from "fast-check";
import { expect, test } from "vitest";
import { highlight } from "../../console/src/panel/highlight.js";
import { withFilesInside } from "../../console/src/panel/inline-files.js";
import { rowsOf, treeOf } from "../../console/src/panel/tree-rows.js";
import { targetOf } from "../../console/src/text/links.js";
import { fromFolder } from "../../console/src/text/paths.js";

const pieces = (...parts) => fc.array(fc.constantFrom(...parts), { maxLength: 30 }).map((all) => all.join(""));

function inlined(page, files, path = "site/index.html") {
  return withFilesInside(page, path, {
    read: async (name) => (name in files ? new Blob([files[name]]) : undefined),
    urlOf: async (content) => `[${await new Blob([content]).text()}]`,
  });
}

test.each([
  ["out", "chart.png", "out/chart.png"],
  ["out/a", "./../图%201.png?v=2", "out/图 1.png"],
  ["100% #1", "50%.png", "100% #1/50%.png"],
  ["", "a/../b.png", "b.png"],
  ["out", "../../a.png", undefined],
  ["out", "%2e%2e/%2e%2e/a.png", undefined],
  ["out", "/etc/a.png", undefined],
  ["out", "#top", undefined],
])("from the folder %j, %j leads to %j", (folder, href, path) => {
  expect(targetOf(fromFolder(folder, href))).toEqual(path && { path });
});

test("a page gets the files that it names, and those that they name", async () => {
  const files = {
    "site/css/a.css": "url(../../bg.png)",
    "bg.png": "bg",
    "site/my chart.svg": "svg",
    "site/js/app.js": `import "./lib.js"; fetch('data.json')`,
    "site/js/lib.js": "lib",
    "site/data.json": "data",
  };
  const page = `<link href=css/a.css><img src="my chart.svg"><script src='js/app.js'></script><img src="none.png">`;
  expect(await inlined(page, files)).toBe(
    `<link href=[url([bg])]><img src="[svg]"><script src='[import "[lib]"; fetch('[data]')]'></script><img src="none.png">`,
  );
});

test("files that name each other come to an end", async () => {
  expect(await inlined("url(a.css)", { "site/a.css": "url(a.css)" })).toBe(
    "url([url([url([url([url([url(a.css)])])])])])",
  );
});

test("a page that names no existing file stays as it is, and none outside the workspace is asked for", async () => {
  const page = pieces("src=", "url(", "import ", '"', "'", ")", " ", "../", "/", "%2e%2e/", "a.png", "$&", "\n");
  const staysAsItIs = async (text) => {
    const read = async (name) => void expect(name).not.toMatch(/^\/|(^|\/)\.\.(\/|$)/);
    expect(await withFilesInside(text, "a/b.html", { read, urlOf: async () => "" })).toBe(text);
  };
  await fc.assert(fc.asyncProperty(page, staysAsItIs), { seed: 1, numRuns: 500 });
});

test("highlighting changes no text", () => {
  const textOf = (node) =>
    Array.isArray(node) ? node.map(textOf).join("") : typeof node === "string" ? node : textOf(node.props.children);
  const code = pieces("def ", "<b>", "&amp;", '"', "'", "`", "#", "/*", "\n", "\r\n", "1", "中", "{", "}", " ");
  const language = fc.constantFrom("py", "JS", "html", "sh", "json", "md", "unknown", "constructor");
  fc.assert(
    fc.property(code, language, (text, name) => textOf(highlight(text, name)) === text),
    { seed: 1, numRuns: 500 },
  );
});

test("a tree has folders first, counts their files, and sorts numbers by value", () => {
  const files = ["a.txt", "out/part-10", "out/part-2", "out/deep/x"].map((path) => ({ path, size: 0, modifiedAt: 0 }));
  const rows = rowsOf(treeOf(files), (folder) => folder === "out");
  expect(rows.map(({ path, count }) => `${path} ${count}`)).toEqual([
    "out 3",
    "out/deep 1",
    "out/part-2 1",
    "out/part-10 1",
    "a.txt 1",
  ]);
});
