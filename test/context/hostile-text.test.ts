import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { lex } from "../../console/src/text/lexer.js";
import { findIdentifiers, selectIdentifiers } from "../../src/context/identifiers.js";
import { piecesOf, selectUserWords } from "../../src/context/user-words.js";
import { systemClock } from "../../src/core/clock.js";
import { mentions } from "../../src/toolkit/web/mentions.js";
import { isCallInText } from "../../src/tools/call-in-text.js";
import { parseArguments } from "../../src/tools/input/arguments.js";
import { call, setUp, tool } from "../support/runtime.js";

// Nothing here is timed. At these lengths, work that grows with the square of the input would not end for hours.
const UNITS = [" ", "#", "a-", "a.", "@", "/", "0", "一", "是 ", '"\\', "'", "[", "/*", "\n", "\u0301\u0323"];
const filled = (unit, chars) => unit.repeat(chars / unit.length);

/** Each look at the clock takes a millisecond, since a fast machine would end the work within one slice of real time. */
async function watchEventLoop() {
  await nextTurn();
  let now = systemClock.monotonic();
  const clock = vi.spyOn(systemClock, "monotonic").mockImplementation(() => ++now);
  onTestFinished(() => clock.mockRestore());
  let hasTurned = false;
  setImmediate(() => {
    hasTurned = true;
  });
  return () => hasTurned;
}

describe.each(UNITS)("a million characters of %j", (unit) => {
  const text = filled(unit, 1_000_000);

  it("hide no identifier, and no correction", async () => {
    const found = await findIdentifiers(`${text}\nOrder 1042 was found.`);
    expect((await selectIdentifiers(found, text, 100)).at(-1)).toEqual({ label: "Order", value: "1042" });
    expect(selectUserWords(piecesOf(`${text}\nMake it 3 instead.`), 100)).toContain("Make it 3 instead.");
  });

  it("are refused as arguments", () => {
    expect(parseArguments(`{"a": ${text}`).problem).toMatch(/cut off|over 50000 values/);
  });
});

it.each(["\n```tool_code\na(", "\nAction: a", "<a> ", "[a(", "`", "<tool_call "])(
  "a million characters of %j in a reply are read to their end",
  (unit) => expect(isCallInText(`So ${filled(unit, 1_000_000)}.`, "Go", () => false)).toBe(false),
);

it("a padded table is read whole, and other work goes on meanwhile", async () => {
  const rows = Array.from({ length: 100_000 }, (_, row) => `| ${"Anderson".padEnd(36)} | ${100_000 + row} |`);
  const hasTurned = await watchEventLoop();
  expect([(await findIdentifiers(rows.join("\n"))).length, hasTurned()]).toEqual([100_000, true]);
});

it.each([
  `{"list":[${"0,".repeat(1_900_000)}0]}`,
  `{list:[${"0,".repeat(1_900_000)}0]}`,
  `{'list':[${"0,".repeat(60_000)}0]}`,
])("a call with a huge list is refused before it is validated: %#", async (input) => {
  const { runtime, results } = setUp([call("t", input), "Done."], [tool("t", () => "ran")], {
    model: { contextWindow: 1e8 },
    agent: { limits: { tokenBudget: 1e9 } },
  });
  await runtime.run("a", "Go");
  expect(results()).toEqual(["Not run. The arguments have over 50000 values. Split the work into smaller calls."]);
});

it.each(['"', "'"])("commas in a string in %s are no values", (quote) => {
  const csv = "1,2,3;".repeat(100_000);
  expect(parseArguments(`{${quote}csv${quote}: ${quote}${csv}${quote}}`)).toEqual({ value: { csv } });
});

it("the console shows as plain text what would hold its Markdown lexer up", () => {
  for (const unit of ["- ", "> ", "[", "*a ", "http://a("]) expect(lex(filled(unit, 90_000))).toBeUndefined();
  expect(lex(filled("| **a** | [b](c) |\n", 20_000))).toBeDefined();
});

it.each([
  ["a.co/", `https://${"a.co/".repeat(1_600)}end`],
  ["a.co ", "https://a.co/?q=1"],
])("a URL is found after a long run of %j, and other work goes on meanwhile", async (unit, url) => {
  const hasTurned = await watchEventLoop();
  const isFound = await mentions(`${filled(unit, 1_000_000)} ${url}`, new URL(url), true);
  expect([isFound, hasTurned()]).toEqual([true, true]);
});
