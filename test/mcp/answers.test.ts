import fc from "fast-check";
import { expect, it } from "vitest";
import { readAnswer } from "../../src/toolkit/mcp/elicitation/answer.js";

const form = (properties, required: string[] = []) => ({ message: "", form: { type: "object", properties, required } });
const text = { type: "string" };
const NOTE = form({ note: text }, ["note"]);
const SURE = form({ sure: { type: "boolean" } });
const PAGE = { message: "", url: "https://shop.example/" };
const GUEST = form(
  {
    name: { ...text, title: "姓名" },
    age: { type: "integer", minimum: 18 },
    mail: { ...text, format: "email" },
    day: { ...text, format: "date" },
    room: { ...text, enum: ["single", "double"], default: "single" },
  },
  ["name", "age"],
);
const ada = { name: "Ada", age: 36, room: "single" };

it.each([
  [NOTE, "Ring at 10:30; twice, please", { note: "Ring at 10:30; twice, please" }],
  [NOTE, "note: no", { note: "no" }],
  [form({ reason: text }), "yes", {}],
  [NOTE, "007", { note: "007" }],
  [NOTE, '{"note": "decline"}', { note: "decline" }],
  [NOTE, '{"a": 1}', { note: '{"a": 1}' }],
  [NOTE, "note: a; b", { note: "a; b" }],
  [SURE, "No.", { sure: false }],
  [SURE, "ｙ", { sure: true }],
  [form({ act: { ...text, enum: ["keep", "cancel"] } }), "Cancel", { act: "cancel" }],
  [form({}), "yes", {}],
  [form({ a: { ...text, default: "x" }, b: text }), "ok", { a: "x" }],
  [GUEST, '{"name": "Ada", "age": "36", "mail": null}', ada],
  [GUEST, "Name: Ada\r\nage = 36\r\n", ada],
  [GUEST, "姓名：Ada，age：３６", ada],
  [GUEST, "name: Lovelace, Ada, age: 36; room: DOUBLE", { name: "Lovelace, Ada", age: 36, room: "double" }],
])("reads answer %#", async (asked: any, answer, content) => {
  expect(await readAnswer(asked, answer)).toEqual({ action: "accept", content });
});

it.each([
  [PAGE, "Done!", "accept"],
  [PAGE, "no", "decline"],
  [form({}), "no", "decline"],
  [NOTE, "no", "decline"],
  [SURE, "decline", "decline"],
  [NOTE, "拒绝", "decline"],
  [GUEST, "cancel", "cancel"],
])("takes word %# as the action", async (asked: any, answer, action) => {
  expect(await readAnswer(asked, answer)).toEqual({ action });
});

it.each([
  [PAGE, "what is this?", /neither yes nor no/],
  [SURE, " ", /empty/],
  [SURE, "perhaps", /^sure: /],
  [GUEST, "Ada", /needs the name of its field/],
  [GUEST, "ok", /"name" is missing/],
  [GUEST, "name: Ada; agee: 36", /no field "agee"/],
  [GUEST, "name: Ada; name: Bo; age: 36", /name twice/],
  [GUEST, "name: Ada; age: 17", /^age: /],
  [GUEST, "name: Ada; age: 0x20", /^age: /],
  [GUEST, '{"name": "Ada", "age": 9007199254740993}', /^age: /],
  [GUEST, "name: Ada; age: 36; room: suite", /^room: /],
  [GUEST, "name: Ada; age: 36; mail: ada; day: 2030-02-30", /email address; day: Must be a date/],
  [GUEST, '{"name": "Ada"', /no JSON object/],
])("says what is wrong with answer %#", async (asked: any, answer, problem) => {
  expect(await readAnswer(asked, answer)).toMatch(problem);
});

it("keeps any value that is given as JSON, and accepts nothing that does not fit", async () => {
  const pieces = fc.constantFrom(
    "name",
    "age",
    "姓名",
    ":",
    "：",
    ";",
    ",",
    "\n",
    "{",
    "}",
    '"',
    "36",
    "Ada",
    " ",
    "__proto__",
  );
  const property = fc.asyncProperty(fc.string({ minLength: 1 }), fc.array(pieces), async (name, typed) => {
    expect(await readAnswer(GUEST, JSON.stringify({ name, age: 36 }))).toMatchObject({ content: { name } });
    const reply: any = await readAnswer(GUEST, typed.join(""));
    if (reply.content) expect([typeof reply.content.name, reply.content.age >= 18]).toEqual(["string", true]);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
