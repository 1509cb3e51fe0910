import fc from "fast-check";
import { expect, test } from "vitest";
import { freeName } from "../../console/src/text/attachments.js";
import { lex } from "../../console/src/text/lexer.js";

/** What a reader sees, with a tag around whatever is formatted. */
function shown(tokens: any[]): string {
  const one = (token): string => {
    if (token.type === "table")
      return [token.header, ...token.rows].map((row) => row.map((cell) => shown(cell.tokens)).join(";")).join("\n");
    const inner = token.tokens ? shown(token.tokens) : (token.text ?? token.raw);
    if (token.type === "br") return "\n";
    return ["paragraph", "text", "escape"].includes(token.type) ? inner : `<${token.type}>${inner}</>`;
  };
  return tokens.map(one).join("");
}

test.each([
  "增长 10~20%,成本 5~8 元",
  "约~5 天，最多~8 天",
  "好的~谢谢~",
  "10~~20 or 5~~8",
  "2*3*4",
  "单价*数量*折扣",
  "(a+b)*(c+d)*2 and a[i]*b[j]*c",
  "5%*2*-1*.5",
  "x**2 + y**2",
  "2**(3)**2",
  "count(*), sum(*) and '*' or '*'",
  "a/*.csv, b/*.txt, src/**/x, lib/**/y",
  "138****1234 和 139****5678",
  "张*三、李*四",
  "__init__.py and __main__",
  String.raw`$\hat{y}_i + x_{j}$`,
  String.raw`C:\data\*.csv D:\_old\#1 \\host\share`,
  String.raw`\(x\) \[y\] \d+\.\d+`,
  "handlers[0](event)",
  ">100 元",
  ">=5",
  "[注]: 含税",
])("%s is shown as written", (text) => expect(shown(lex(text)!)).toBe(text));

test.each([
  ["*so* and _so_, (*so*).", "<em>so</> and <em>so</>, (<em>so</>)."],
  ["**2*3*4** is *2*3*4*", "<strong>2*3*4</> is <em>2*3*4</>"],
  ["共**10~20**元，**注意：**内容", "共<strong>10~20</>元，<strong>注意：</>内容"],
  ["**10**kg, **a**/**b**, ***both***", "<strong>10</>kg, <strong>a</>/<strong>b</>, <em><strong>both</></>"],
  ["原价~~100~~元, __two words__", "原价<del>100</>元, <strong>two words</>"],
  [String.raw`a\*b my\_own\_name \$5`, "a*b my_own_name $5"],
  ["see[1](https://a.invalid) [all](Makefile)", "see<link>1</> <link>all</>"],
  ["|a|b|\n|-|-|\n|1|2|3|\n|4|\n||5", "a;b\n1;2|3\n4;\n;5"],
  ["> 100", "<blockquote>100</>"],
  ["|a|b|\n|-|-|\n|`x|y`|2*3*4|", "a;b\n<codespan>x|y</>;2*3*4"],
])("%s is still Markdown", (text, expected) => expect(shown(lex(text)!)).toBe(expected));

test("no arithmetic loses a sign", () => {
  const operand = fc.constantFrom("2", "10", "x", "(a+1)", "3.5", "n[0]");
  const sign = fc.constantFrom("*", "**", "~", "_", " * ", " + ", ", ", "/");
  const sum = fc.tuple(operand, fc.array(fc.tuple(sign, operand))).map((parts) => `= ${parts.flat(2).join("")}`);
  fc.assert(
    fc.property(sum, (text) => shown(lex(text)!) === text),
    { seed: 1, numRuns: 1_000 },
  );
});

test.each([
  ["a.png", "a-3.png"],
  [".env", ".env-2"],
  ["b.tar.gz", "b.tar.gz"],
])("the attachment %s is named %s", (name, free) =>
  expect(freeName(name, [{ name: "A.png" }, { name: "a-2.png" }, { name: ".env" }])).toBe(free),
);
