import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { judge } from "../../src/testing/eval/checks.js";
import { readSuite } from "../../src/testing/eval/suite.js";
import { scratchDir } from "../support/environment.js";

function read(content, path = join(scratchDir(), "cases.json")) {
  writeFileSync(path, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return readSuite(path);
}

const one = (rest) => ({ cases: [{ name: "a", input: "Go", expect: { status: "completed" }, ...rest }] });
const failuresOf = (wanted, outcome) =>
  judge(read(one({ expect: wanted })).cases[0].expect, { status: "completed", text: "", calls: [], ...outcome });

test.each([
  [{ equals: ["a", "b"] }, "a\r\nb\r\n\r\n", "a\nB"],
  [{ contains: ["TEA", "茶"] }, "tea 是茶", "tea"],
  [{ excludes: "sorry" }, "Yes", "Sorry"],
  [{ matches: "^total: \\d+$" }, "Hi\nTotal: 5", "total: five"],
  [{ number: 1642 }, "总额是1,642.00元", "16420, -1642 or 1642.5"],
  [{ number: -5 }, "It is -5.", "pages 3-5"],
  [{ json: { a: [1], b: 2 } }, '{"b":2,"a":[1]}', '{"a":[1],"b":2,"c":3}'],
])("the check %j", async (answer, right, wrong) => {
  expect(await failuresOf({ answer }, { text: right })).toEqual([]);
  expect(await failuresOf({ answer }, { text: wrong })).toHaveLength(1);
});

test("calls are checked in order, and inputs and outputs may have more fields", async () => {
  const calls = [
    { tool: "look", input: { id: 1, deep: true } },
    { tool: "pay", input: { cents: 5 } },
  ];
  const check = (wanted) => failuresOf(wanted, { calls, output: { a: 1, b: [2] } });
  expect(await check({ calls: [{ tool: "look", input: { id: 1 } }, { tool: "pay" }], output: { a: 1 } })).toEqual([]);
  expect(await check({ calls: [{ tool: "pay" }, { tool: "look" }] })).toEqual(["look was not called after pay."]);
  expect(await check({ calls: [{ tool: "pay", input: { cents: 6 } }], noCalls: "look" })).toEqual([
    "look was called.",
    'pay was not called with {"cents":6}, but with {"cents":5}.',
  ]);
  expect(await check({ output: { b: [] } })).toHaveLength(1);
});

test("a failed run does not pass on its text, and a link out of the workspace is not read", async () => {
  const outcome = { status: "failed", reason: "stuck", text: "5" };
  expect(await failuresOf({ answer: { number: 5 } }, outcome)).toEqual(["The run is failed (stuck), not completed."]);
  const [workspace, outside] = [scratchDir(), join(scratchDir(), "secret")];
  writeFileSync(outside, "hidden");
  symlinkSync(outside, join(workspace, "a.txt"));
  const failures = await failuresOf({ files: { "a.txt": { equals: "x" } } }, { workspace });
  expect(failures).toEqual([expect.stringContaining("a.txt cannot be checked")]);
});

test.each([
  [one({ expect: {} }), "cases[0].expect: checks nothing"],
  [one({ expect: { answer: {} } }), "cases[0].expect.answer: checks nothing"],
  [one({ expect: { answer: { contain: "x" } } }), 'Unrecognized key: "contain"'],
  [one({ expect: { answer: { matches: "(" } } }), "Invalid regular expression"],
  [one({ input: undefined }), "cases[0].input: is missing"],
  [one({ files: { "../a": "" } }), "must be a path within the workspace"],
  [one({ limits: { steps: 3 } }), '"steps" is not a setting'],
  [{ cases: [...one({}).cases, ...one({}).cases] }, 'named "a"'],
  ['{\n"cases": [,', "on line 2"],
  ["[".repeat(100_000), "nested too deeply"],
  [Buffer.from([0x7b, 0xb2, 0xe8, 0x7d]), "Save it as UTF-8"],
])("a faulty file is refused with its cause (%#)", (content, message) => {
  expect(() => read(content)).toThrow(message);
});

test("a BOM, CRLF, comments and trailing commas change nothing", () => {
  const text = JSON.stringify({ approve: true, ...one({}) }, null, 2);
  expect(read(`\ufeff// Mine\n${text.replace(/\n}$/, ",\n}")}`.replaceAll("\n", "\r\n"))).toEqual(read(text));
  expect(read(text).cases[0].approve).toBe(true);
});

test("any value in any field is read or refused, and never breaks the reader", () => {
  const path = join(scratchDir(), "cases.json");
  const fields = fc.constantFrom("name", "input", "files", "attach", "limits", "context", "identity", "expect");
  const property = fc.property(fields, fc.jsonValue(), (field, value) => {
    try {
      read(one({ [field]: value }), path);
    } catch (error) {
      expect(error).toMatchObject({ code: "invalid_config" });
    }
  });
  fc.assert(property, { seed: 9, numRuns: 200 });
});
