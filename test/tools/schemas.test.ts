import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { bigIntToMark, markIntegers, markToBigInt, unmarkIntegers } from "../../src/core/large-integers.js";
import { jsonSchemaCheck } from "../../src/tools/input/json-schema-check.js";
import { modelServer } from "../support/model-server.js";
import { call, setUp, tool } from "../support/runtime.js";

/** What an `external` tool got for these arguments, what the model was told, and the schema that it was shown. */
async function attempt(input, raw) {
  let got;
  const keep = (value) => {
    got = value;
    return "ran";
  };
  const { runtime, results, model } = setUp([call("t", raw), "done"], [tool("t", keep, { input, effect: "external" })]);
  expect((await runtime.run("a", "go")).status).toBe("completed");
  return { got, told: results()[0], shown: model.requests[0]!.tools[0]!.parameters };
}

const withField = (v, rest = {}) => ({ type: "object", properties: { v }, ...rest });

describe("a plain JSON Schema", () => {
  it.each([
    [{ pattern: "^\\d{2}\\-\\d\\_$" }, "12-3_", "12-3"],
    [{ pattern: "^[\\w-.]+$" }, "a-b.c", "a b"],
    [{ pattern: "(?i)^inv-\\d+$" }, "INV-7", "ORD-7"],
    [{ pattern: "\\A(?P<n>\\d+)\\Z" }, "42", "A42Z"],
    [{ pattern: "^\\p{L}+\\:$" }, "北京:", "p{L}:"],
    [{ pattern: "^{a}$" }, "{a}", "a"],
    [{ patternProperties: { "^x\\-": { type: "boolean" } } }, { "x-a": true }, { "x-a": 2 }],
    [{ type: "string", format: "uri" }, "https://example.com/北京", true],
    [{ type: "string", format: "date-time" }, "2030-01-31 09:00", true],
    [{ type: "array", items: [{ type: "boolean" }], additionalItems: false }, [true], [true, true]],
    [{ minimum: 0, exclusiveMinimum: true }, 1, 0],
    [{ multipleOf: 0.01 }, 19.99, 19.999],
    [{ enum: [{ a: 1, b: 2 }] }, { b: 2, a: 1 }, { a: 1 }],
    [
      { uniqueItems: true },
      [{ a: 1 }, { a: 2 }],
      [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ],
    ],
    [{ additionalProperties: false }, {}, { _id: 1 }],
    [{ $ref: "#/definitions/count" }, 1, -1],
    [{ $dynamicRef: "#count" }, 1, -1],
    [{ $ref: "http://json-schema.org/draft-07/schema#" }, { minLength: 1 }, { minLength: -1 }],
  ])("holds a value to %j", async (field, good, bad) => {
    const count = { type: "integer", minimum: 1 };
    const schema = withField(field, { definitions: { count }, $defs: { n: { $dynamicAnchor: "count", ...count } } });
    expect((await attempt(schema, { v: good })).got).toEqual({ v: good });
    expect(await attempt(schema, { v: bad })).toMatchObject({ got: undefined, told: expect.stringMatching(/\n- v/) });
  });

  it("lets nothing through a pattern that cannot be read", async () => {
    const { got, told } = await attempt(withField({ pattern: "^\\h+$" }), { v: "h" });
    expect([got, told]).toEqual([undefined, expect.stringContaining("no regular expression")]);
  });

  it.each([
    [{ pattern: "^(\\w+\\s?)*$" }, (text) => text],
    [{ patternProperties: { "^(\\w+\\s?)*$": true } }, (text) => ({ [text]: 1 })],
  ])("stops a pattern that backtracks without end: %j", async (field, wrap) => {
    const sentence = "Please send the quarterly figures to the accounting department before Thursday afternoon";
    expect((await attempt(withField(field), { v: wrap(sentence) })).got).toEqual({ v: wrap(sentence) });
    const { got, told } = await attempt(withField(field), { v: wrap(`${sentence}!`) });
    expect([got, told]).toEqual([undefined, expect.stringContaining("takes too long")]);
  });

  it("takes a long list of texts that fit their pattern", async () => {
    const v = Array.from({ length: 40_000 }, (_, index) => `id${index}`);
    const check = await jsonSchemaCheck({ items: { anyOf: [{ type: "integer" }, { pattern: "^id\\d+$" }] } });
    expect(check(v)).toEqual([]);
  });

  it("never fetches a reference", async () => {
    const server = await modelServer(() => "{}");
    const { got, told } = await attempt(withField({ $ref: `${server.baseURL}/money.json` }), { v: 1 });
    expect([got, told, server.requests]).toEqual([undefined, expect.stringContaining("money.json"), []]);
  });
});

describe("a zod date", () => {
  it.each([z.date(), z.coerce.date(), z.date().min(new Date(0)).nullish()])("arrives as a Date: %#", async (date) => {
    const schema = z.object({ at: z.array(date) });
    const { got, shown } = await attempt(schema, { at: ["2030-01-31T09:00:00+08:00", "2030-02-01"] });
    expect(got).toEqual({ at: [new Date("2030-01-31T01:00:00Z"), new Date("2030-02-01T00:00:00Z")] });
    expect(JSON.stringify(shown)).toContain('"type":"string","format":"date-time"}');
  });

  it.each(["2030-02-30", "2030-01-31T09:00:00", "3/4/2030", null])("is not guessed from %j", async (at) => {
    const { got, told } = await attempt(z.object({ at: z.coerce.date() }), { at });
    expect([got, told]).toEqual([undefined, expect.stringContaining("- at: Give a real date")]);
  });

  it("is absent, and not 1970, where null stands for an optional one", async () => {
    expect((await attempt(z.object({ at: z.coerce.date().optional() }), { at: null })).got).toEqual({});
  });
});

describe("an integer beyond 2^53", () => {
  const raw = '{"v": 9007199254740993}';
  it.each([
    [z.object({ v: z.bigint() }), 9007199254740993n],
    [z.object({ v: z.string() }), "9007199254740993"],
    [withField({ type: "string" }), "9007199254740993"],
  ])("reaches a field that can hold it: %#", async (schema, v) => {
    expect((await attempt(schema, raw)).got).toEqual({ v });
  });

  it.each([z.object({ v: z.number() }), z.looseObject({}), withField({ type: "integer" })])(
    "is refused by any other: %#",
    async (schema) => {
      expect(await attempt(schema, raw)).toMatchObject({ got: undefined, told: expect.stringContaining("too large") });
    },
  );

  it("survives JSON, and leaves all else as it is", () => {
    const large = fc.bigInt(2n ** 53n, 2n ** 64n).chain((n) => fc.constantFrom(n, -n));
    const text = fc.string({ unit: fc.constantFrom('"', "\\", ":", " ", "12345678901234567890") });
    const values = fc.array(
      fc.oneof(large, text, fc.integer(), fc.constant(0.12345678901234568), fc.dictionary(text, large)),
    );
    const survives = (value) => {
      const json = unmarkIntegers(JSON.stringify(value, bigIntToMark));
      expect(JSON.parse(markIntegers(json), markToBigInt)).toEqual(value);
    };
    fc.assert(fc.property(values, survives), { seed: 3, numRuns: 500 });
  });
});

describe("an unknown argument", () => {
  const purge = { table: z.string(), dry_run: z.boolean().default(false) };
  const plain = { type: "object", properties: { table: { type: "string" }, dry_run: { type: "boolean" } } };
  const either = z.discriminatedUnion("to", [
    z.object({ to: z.literal("bank"), iban: z.string() }),
    z.object({ to: z.literal("card") }),
  ]);

  it.each([
    [z.object(purge), { table: "a", dryrun: true }, 'dryrun: There is no such argument. Did you mean "dry_run"?'],
    [z.object(purge), { table: "a", simulate: true }, "simulate: There is no such argument."],
    [z.object(purge).transform(({ table }) => table), { table: "a", simulate: true }, "simulate: There is no"],
    [z.object({ id: z.string().default(() => crypto.randomUUID()) }), { key: "k" }, "key: There is no"],
    [z.object({ jobs: z.array(z.object(purge)) }), { jobs: [{ table: "a", dry: true }] }, "jobs.0.dry: There is no"],
    [either, { to: "card", iban: "X" }, "iban: It does not go with the other arguments"],
    [plain, { table: "a", dryRun: true }, 'Did you mean "dry_run"?'],
    [plain, { tabel: "a" }, 'Did you mean "table"?'],
  ])("stops the call, and the model is told: %#", async (schema, given, words) => {
    expect(await attempt(schema, given)).toMatchObject({ got: undefined, told: expect.stringContaining(words) });
  });

  const renamed = z.preprocess(({ name, ...rest }: any) => ({ table: name, ...rest }), z.object(purge));
  it.each([
    [z.looseObject(purge), { table: "a", dryrun: true }, { table: "a", dry_run: false, dryrun: true }],
    [z.object({ tags: z.record(z.string(), z.int()) }), { tags: { a: 1 } }, { tags: { a: 1 } }],
    [z.object(purge), { table: "a", note: null }, { table: "a", dry_run: false }],
    [renamed, { name: "a" }, { table: "a", dry_run: false }],
    [either, { to: "bank", iban: "X" }, { to: "bank", iban: "X" }],
    [plain, { table: "a", note: "n" }, { table: "a", note: "n" }],
    [{ ...plain, additionalProperties: true }, { dryRun: true }, { dryRun: true }],
  ])("is no problem where the schema takes it: %#", async (schema, given, taken) => {
    expect((await attempt(schema, given)).got).toEqual(taken);
  });
});
