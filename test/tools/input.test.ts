import fc from "fast-check";
import { createRuntime, defineAgent, defineTool } from "tsmanus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { parseArguments } from "../../src/tools/input/arguments.js";
import { call, calls, setUp, tool } from "../support/runtime.js";

/** What the tool got for these raw arguments, and what the model was told. */
async function attempt(input, raw) {
  let got;
  const keep = (value) => {
    got = value;
    return "ran";
  };
  const { runtime, results } = setUp([call("t", raw), "done"], [tool("t", keep, { input })]);
  expect((await runtime.run("a", "go")).status).toBe("completed");
  return { got, told: results()[0] };
}

describe("reading arguments", () => {
  it.each([
    ['{"a": 1, "b": [1, 2,],}', { a: 1, b: [1, 2] }],
    ["{'a': 'it\\'s \"so\"', 'b': True, 'c': None}", { a: 'it\'s "so"', b: true, c: null }],
    ['{a: 1, 城市: "北京"}', { a: 1, 城市: "北京" }],
    ['```json\n{"a": 1}\n```', { a: 1 }],
    ['{"a": 1, // why\n "url": "http://x/*y*/" /* end */}', { a: 1, url: "http://x/*y*/" }],
    ['{"code": "line 1\n\tline 2"}', { code: "line 1\n\tline 2" }],
    ['{"pattern": "\\d+\\.\\n"}', { pattern: "\\d+\\.\n" }],
    ['{"a": 1}}', { a: 1 }],
    ["", {}],
  ])("repairs %s", (text, value) => {
    expect(parseArguments(text)).toEqual({ value });
  });

  it.each([
    '{"a": }',
    '{"a": 1,000}',
    '{"a": 1 000}',
    '{"a": 2.}',
    '{"a": [1, ...]}',
    '{"a": 1}{"a": 2}',
    "[1]",
    '{"id": 12345678901234567890}',
    '{"n": 1e999}',
    `${'{"a":'.repeat(100_000)}1${"}".repeat(100_000)}`,
  ])("does not guess at case %#", (text) => {
    expect(parseArguments(text).problem).toBeTypeOf("string");
  });

  const objects = fc
    .dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 }), { minKeys: 1 })
    .map((value) => JSON.stringify(value));
  const readable = objects.filter((text) => !/\d{16}/.test(text));

  it("never runs a proper prefix", () => {
    const isRefused = (text, at) => parseArguments(text.slice(0, 1 + (at % (text.length - 1)))).cutOff === true;
    fc.assert(fc.property(objects, fc.nat(), isRefused), { seed: 1, numRuns: 1000 });
  });

  it("changes no value when it repairs", () => {
    const keepsValues = (text) => {
      expect(parseArguments(`${text.slice(0, -1)},}`)).toEqual({ value: JSON.parse(text) });
    };
    fc.assert(fc.property(readable, keepsValues), { seed: 2, numRuns: 500 });
  });
});

describe.each([
  [
    "zod",
    z.object({
      n: z.int(),
      id: z.string().optional(),
      on: z.boolean().optional(),
      list: z.array(z.object({ x: z.number() })).optional(),
    }),
  ],
  [
    "JSON Schema",
    {
      type: "object",
      properties: {
        n: { type: "integer" },
        id: { type: "string" },
        on: { type: "boolean" },
        list: { type: "array", items: { $ref: "#/$defs/point" } },
      },
      required: ["n"],
      $defs: { point: { type: "object", properties: { x: { type: "number" } } } },
    },
  ],
])("validation by %s", (_, schema) => {
  it.each([
    [{ n: "3" }, { n: 3 }],
    [
      { n: 3, id: 1042, on: "True" },
      { n: 3, id: "1042", on: true },
    ],
    [
      { n: "3", id: "007", on: null },
      { n: 3, id: "007" },
    ],
    [
      { n: 3, list: '[{"x": "1.5"}]' },
      { n: 3, list: [{ x: 1.5 }] },
    ],
  ])("takes %j", async (given, taken) => {
    expect((await attempt(schema, given)).got).toEqual(taken);
  });

  it.each([{ n: "3.5" }, { n: "" }, { n: "1,000" }, { n: "9007199254740993" }, { n: null }, { n: true }, {}])(
    "refuses %j, naming the field",
    async (given) => {
      const { got, told } = await attempt(schema, given);
      expect(got).toBeUndefined();
      expect(told).toMatch(/^Not run\. Fix these arguments.*\n- (n:|.*"n")/);
    },
  );
});

describe("a call", () => {
  it("runs none of a reply's calls when one is cut off", async () => {
    const ran: unknown[] = [];
    const script = [calls(["t", { a: 1 }], ["t", '{"cents": 10']), { ...call("t", ""), truncated: true }, "done"];
    const { runtime, results } = setUp(script, [tool("t", (input) => ran.push(input))]);
    await runtime.run("a", "go");
    expect(ran).toEqual([]);
    expect(results()).toEqual(Array(3).fill(expect.stringContaining("cut off")));
  });

  it("with a misspelt name is corrected only to a unique read", async () => {
    const tools = [
      tool("get_weather", () => "sun"),
      tool("lock_account", () => "locked", { effect: "external" }),
      tool("get_item_a", () => "a"),
      tool("get_item_b", () => "b"),
    ];
    const { runtime, results } = setUp(
      [calls("get_wether", "unlock_account", "get_item_c", "constructor"), "done"],
      tools,
    );
    await runtime.run("a", "go");
    expect(results()).toEqual([
      "sun",
      expect.stringContaining('Did you mean "lock_account"'),
      expect.stringContaining("There is no tool named"),
      expect.stringContaining("Tools that you can call:"),
    ]);
  });

  const cycle: any = { name: "loop" };
  cycle.self = cycle;
  const twice = { a: 1 };
  it.each([
    ["plain", "plain"],
    [undefined, "(no output)"],
    [{ n: 2n ** 70n }, '{"n":"1180591620717411303424"}'],
    [cycle, '{"name":"loop","self":"[circular]"}'],
    [[twice, twice, new Map([["k", new Set([twice])]])], '[{"a":1},{"a":1},[["k",[{"a":1}]]]]'],
  ])("gives the model output %# as text", async (value, text) => {
    const { runtime, results } = setUp([call("t"), "done"], [tool("t", () => value)]);
    await runtime.run("a", "go");
    expect(results()).toEqual([text]);
  });

  it("shows the head and tail of a long output, and stores all of it", async () => {
    const output = `START${"😀".repeat(50_000)}END`;
    const { runtime, results, store } = setUp([call("t"), "done"], [tool("t", () => output)]);
    await runtime.run("a", "go", { sessionId: "s" });
    const [shown] = results();
    expect(shown).toMatch(/^START.*clipped.*END\n\[.*read_output/s);
    expect(shown.length).toBeLessThanOrEqual(10_000);
    expect(shown.isWellFormed()).toBe(true);
    expect((await store.read({ tenant: "default", sessionId: "s" }, 3, 1))[0].output).toBe(output);
  });

  it("needs a schema that a model can be shown", () => {
    const create = (input) => () => {
      const tools = [defineTool({ name: "t", description: "", input, effect: "read", execute: () => 1 })];
      createRuntime({ agents: [defineAgent({ name: "a", model: scriptedModel([]), tools })], store: memoryStore() });
    };
    expect(create(z.object({ tags: z.set(z.string()) }))).toThrow(/cannot be described.*tags is of the type set/);
    expect(create(z.string())).toThrow(/must be an object/);
  });
});
