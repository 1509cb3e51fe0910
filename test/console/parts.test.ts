import fc from "fast-check";
import { expect, test } from "vitest";
import { fold } from "../../console/src/run/fold.js";
import { layOut } from "../../console/src/run/plan-layout.js";
import { emptyView } from "../../console/src/run/view.js";
import { editOf } from "../../console/src/text/edit.js";
import { readEdits } from "../../console/src/text/field-edits.js";
import { lex } from "../../console/src/text/lexer.js";
import { targetOf } from "../../console/src/text/links.js";

test("a retry drops the partial reply, and unknown events change nothing", () => {
  const view = emptyView("r");
  const events: any[] = [
    { type: "text.delta", text: "wrong" },
    { type: "model.retrying", reason: "reset" },
    { type: "text.delta", text: "right" },
    { type: "later.live" },
    { type: "later.stored", cursor: "1", at: 1 },
  ];
  for (const event of events) fold(view, { runId: "r", ...event });
  expect(view.root).toMatchObject({ items: [], draft: { text: "right" } });
  expect(view.cursor).toBe("1");
});

test("a diff holds exactly the old and the new text", () => {
  const text = fc.array(fc.constantFrom("a", "b", "", " ")).map((lines) => [...lines, "end"].join("\n"));
  fc.assert(
    fc.property(text, text, (old_str, new_str) => {
      const { lines } = editOf("str_replace_editor", { command: "str_replace", old_str, new_str })!;
      const without = (change) => lines.flatMap((line) => (line.change === change ? [] : line.text)).join("\n");
      expect([without("added"), without("removed")]).toEqual([old_str, new_str]);
    }),
  );
});

test.each([{ command: "view" }, { command: "create", file_text: 1 }, { command: "str_replace" }, "{cut"])(
  "%j is no edit",
  (input) => expect(editOf("str_replace_editor", input)).toBeUndefined(),
);

test.each([
  ["./out/a%20b.png", { path: "out/a b.png" }],
  ["100%.csv", { path: "100%.csv" }],
  ["HTTPS://site.invalid", { url: "https://site.invalid/" }],
  ...[" JaVa\tScript:1", "blob:x", "file:///a", "//site.invalid/a", "/a", "a/%2e%2e/b", "..\\a", "#top", ""].map(
    (href) => [href, undefined],
  ),
])("the link %j leads to %j", (href: any, target) => expect(targetOf(href)).toEqual(target));

test("text that is too long or too deep for Markdown is left plain", () => {
  expect(lex("a".repeat(100_001))).toBeUndefined();
  expect(lex(">".repeat(20_000))).toBeUndefined();
});

test("in any plan, tasks lie below their dependencies and clear of each other and of passing edges", () => {
  const plans = fc
    .array(fc.array(fc.nat(), { maxLength: 3 }), { minLength: 1, maxLength: 50 })
    .map((picks) => picks.map((some, n) => ({ id: `${n}`, dependsOn: n ? some.map((pick) => `${pick % n}`) : [] })));
  fc.assert(
    fc.property(plans, (tasks) => {
      const { places, edges, width } = layOut(tasks.toReversed());
      const all = [...places.values()];
      const near = (point, room) => all.filter(({ x, row }) => row === point.row && Math.abs(x - point.x) < room);
      expect(all.every((place) => near(place, 0.99).length === 1 && place.x > 0.49 && place.x < width - 0.49)).toBe(
        true,
      );
      for (const { from, to, points } of edges) {
        expect([points[0], points.at(-1)]).toEqual([places.get(from), places.get(to)]);
        expect(points[0].row).toBeLessThan(points.at(-1)!.row);
        expect(points.slice(1, -1).flatMap((point) => near(point, 0.5))).toEqual([]);
      }
    }),
  );
});

test.each([
  ["cents", " 900.0", {}, []],
  ["cents", "", {}, ["cents"]],
  ["cents", "1e999", {}, ["cents"]],
  ["cents", "9007199254740993", {}, ["cents"]],
  ["note", "null", { note: "null" }, []],
  ["tags", '["b"]', { tags: ["b"] }, []],
  ["absent", "", {}, []],
  ["absent", "5", { absent: 5 }, []],
  ["constructor", "soon", { constructor: "soon" }, []],
])("typing into %s %j changes %j", (name, text, changes, unreadable) => {
  expect(readEdits({ cents: 900, note: "", tags: ["a"] }, new Map([[name, text]]))).toEqual({ changes, unreadable });
});
