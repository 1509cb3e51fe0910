import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { parseSkillFile } from "../../src/agent/skills/skill-file.js";

const parse = (text) => parseSkillFile(Buffer.from(text), "folder");
const withFields = (fields) => parse(`---\n${fields}\n---\nBody.`);
const CLEAN = "---\nname: 报销\ndescription: Check claims.\n---\n\n# Steps\n\n---\nOne.\n";

test.each([
  ["as it is", CLEAN],
  ["with CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["with CR", CLEAN.replaceAll("\n", "\r")],
  ["with a BOM", `\ufeff${CLEAN}`],
  ["after empty lines, with spaces behind a fence", `\n\n${CLEAN.replace("---", "--- ")}`],
])("a SKILL.md is read %s", (_, text) => {
  expect(parse(text)).toEqual({
    name: "报销",
    description: "Check claims.",
    body: "# Steps\n\n---\nOne.",
    isHidden: false,
  });
});

test.each([
  ["description: Use when: the user's PDF fails", "Use when: the user's PDF fails"],
  ["description: Fix issue #1\n  and more: all", "Fix issue #1 and more: all"],
  ["description: >-\n  Folded: over\n  lines", "Folded: over lines"],
  ["description: |\n  Two\n  lines\nlicense: MIT", "Two lines"],
  ["description:\n  On the next line", "On the next line"],
  ['description: "Quoted \\"words\\""', 'Quoted "words"'],
  ["description: 2024", "2024"],
  ["description: D\nargument-hint: [file] [format]\nallowed-tools: Bash(git:*) Read", "D"],
  ["metadata:\n  description: Inner\n  tags: [a, b]\ndescription: Outer", "Outer"],
])("the description of %j", (fields, description) => {
  expect(withFields(fields)).toMatchObject({ name: "folder", description });
});

test.each([
  ["# Only a title", /must begin with/],
  ["---\nname: a\ndescription: b", /must begin with/],
  ["---\nname: a\n---\nBody", /no description/],
  ['---\nname: a"><b\ndescription: b\n---', /its name must/],
  ['---\nname: a\ndescription: "SECRET\n---', /^its front matter is not YAML, near line 3$/],
  [`---\nmetadata:\n  ${"[".repeat(15_000)}\n---`, /not YAML/],
  [`---\ndescription: ${"a".repeat(30_000)}\n---`, /limit of 20000/],
  [Buffer.from([0xb1, 0xa8, 0xcf, 0xfa]), /not in UTF-8/],
])("fault %# is named", (text, message) => expect(() => parse(text)).toThrow(message));

test("any description that YAML writes comes back, and any other text is read or refused", () => {
  const words = fc.string({ unit: fc.constantFrom(..."ab 中:#'\"-[{>|&*\n\\"), maxLength: 150 });
  const property = fc.property(words, (text) => {
    const description = `x${text}`;
    expect(withFields(stringify({ description })).description).toBe(description.replace(/\s+/g, " ").trim());
    try {
      withFields(`description: ${text}`);
    } catch (error) {
      expect(error).toMatchObject({ code: "invalid_input" });
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
