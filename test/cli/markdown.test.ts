import fc from "fast-check";
import { expect, test } from "vitest";
import { MarkdownStream } from "../../src/cli/terminal/markdown.js";

const tagged = (styles, text) => text && `<${styles.join("+")}>${text}</>`;
const stream = (paint = tagged) => new MarkdownStream({ paint, columns: () => 40 }, process.stdout as any);

function render(chunks, paint?) {
  const markdown = stream(paint);
  return (
    [chunks]
      .flat()
      .map((chunk) => markdown.push(chunk))
      .join("") + markdown.end()
  );
}
const uncoloured = (text) => render(text, (_styles, part) => part);

test.each([
  ["A **bold one**, *this* and `a*b*c`.", "A <bold>bold one</>, <italic>this</> and <cyan>a*b*c</>."],
  ["**注意：**内容，**总计**是 5", "<bold>注意：</>内容，<bold>总计</>是 5"],
  ["***both*** **2*3*4** ~~old~~", "<bold+italic>both</> <bold>2*3*4</> <struck>old</>"],
  ["**use `x` here**", "<bold>use </><bold+cyan>x</><bold> here</>"],
  ["## Sum\n- one\n  * **two**\n1. three\n> said", "<bold>Sum</>\n• one\n  • <bold>two</>\n1. three\n<dim>│ </>said"],
  ["See [the docs](https://a.example/x_(1)).", "See <underlined>the docs</> (https://a.example/x_(1))."],
  ["```py\n#c\n**a**\n```\n**b**", "<cyan>#c</>\n<cyan>**a**</>\n<bold>b</>"],
  ["````\n```\n````\n---", `<cyan>\`\`\`</>\n<dim>${"─".repeat(40)}</>`],
])("renders %j", (text, expected) => {
  expect(render(text)).toBe(expected);
});

test.each([
  "2*3*4, 2 * 3 * 4, 长*宽*高, (a+b)*c*(d), 2**3**4 and x**2 + y**2",
  "10~20% or 30~40%, ~5 to ~6, a~~b~~c",
  "__init__.py, snake_case_name, *.js and *.ts, src/**/*.ts and lib/**/x, f(*args, **kwargs)",
  "C:\\*\\_x, &#27;[2J &amp; <b>a</b>, items[0](x), #1, -5, - - x, | not a table",
  "an **open mark, `another\nand a [third",
  "| a | b |\n| 1 | 2 |\n",
])("%j stays as written", (text) => {
  expect(render(text)).toBe(text);
});

test("a table is put in columns, unless it is too wide or ragged", () => {
  expect(uncoloured("| 地区 | Sum |\n|---|--:|\n| **North** | 5 |\n| a\\|b | 1,200 |\nEnd")).toBe(
    "地区     Sum\n─────  ─────\nNorth      5\na|b    1,200\nEnd",
  );
  for (const row of [`| ${"x".repeat(41)} |`, "| 1 | 2 |"]) expect(uncoloured(`| a |\n|-|\n${row}\n`)).toContain(row);
});

test("without colour, the marks stay that nothing else could replace", () => {
  expect(uncoloured("# T\n**a** `b` ~~c~~\n```\nd\n```\n")).toBe("# T\na `b` ~~c~~\n```\nd\n```\n");
});

test("words are shown as they come, and a mark holds back only a little", () => {
  const markdown = stream();
  expect(["- The su", "m is **12", "** in ", "all"].map((chunk) => markdown.push(chunk))).toEqual([
    "• The ",
    "sum is ",
    "<bold>12</> in ",
    "",
  ]);
  expect(markdown.push(" *a [b".repeat(1000)).length).toBeGreaterThan(5000);
});

test("any text keeps its letters and digits, and is the same however it is cut", () => {
  const unit = fc.constantFrom(
    "*",
    "**",
    "`",
    "~~",
    "[",
    "](",
    ")",
    "|",
    "|-|",
    "# ",
    "> ",
    "- ",
    " ",
    "\n",
    "a",
    "7",
    "字",
    "，",
  );
  const letters = (text) => text.replace(/[^a7字]/g, "");
  const property = fc.property(fc.array(unit, { maxLength: 40, size: "max" }), (chunks) => {
    const text = chunks.join("");
    expect(render(chunks)).toBe(render(text));
    fc.pre(!/\[(.+)\]\(\1\)/.test(text));
    expect(letters(uncoloured(text))).toBe(letters(text));
  });
  fc.assert(property, { seed: 5, numRuns: 2000 });
});
