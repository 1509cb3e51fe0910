import { Validator } from "@cfworker/json-schema";
import { gemini } from "tsmanus/models";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { inForm } from "../../src/models/schemas/forms.js";
import { compileValueSchema } from "../../src/tools/input/schema.js";
import { modelServer } from "../support/model-server.js";
import { call, tool as ourTool, setUp } from "../support/runtime.js";
import { ADAPTER_NAMES, ADAPTERS } from "./adapters.js";
import { failure, KEY, request, served } from "./support.js";

const shown = (schema) => ({
  name: "t",
  description: "Does t.",
  parameters: compileValueSchema(schema, "t").parameters,
});
const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree).optional();
  },
});
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });

/** Each schema, with an input that fits it. */
const SAMPLES: [string, any, object][] = [
  [
    "a union at the top",
    z.discriminatedUnion("to", [
      z.object({ to: z.literal("bank"), iban: z.string() }),
      z.object({ to: z.literal("card") }),
    ]),
    { to: "bank", iban: "X" },
  ],
  ["a tuple", z.object({ at: z.tuple([z.number(), z.string()]) }), { at: [1, "a"] }],
  ["a tree", tree, { name: "a", children: [{ name: "b", children: [] }] }],
  ["bounds and null", z.object({ n: z.number().positive().nullable(), k: z.literal([1, 2]) }), { n: 1, k: 2 }],
  ["lookaround", z.object({ to: z.email(), id: z.string().regex(/^(?!x)\p{L}+$/u) }), { to: "a@b.cn", id: "京" }],
  ["a list without items", object({ tags: { type: ["array", "null"] } }), { tags: ["a"] }],
  [
    "arguments named as keywords",
    object({ pattern: { type: "string" }, not: true, items: {} }),
    { pattern: "(", not: 1 },
  ],
  [
    "a reference at the top",
    { $ref: "#/$defs/a", $defs: { a: object({ n: { type: "integer" } }, { required: ["n"] }) } },
    { n: 1 },
  ],
  [
    "an anchor",
    object({ n: { $dynamicRef: "#n" } }, { $defs: { n: { $dynamicAnchor: "n", type: "integer" } } }),
    { n: 1 },
  ],
  ["stray keywords", object({ n: { type: "float", required: true, description: null } }), { n: 1 }],
];

function nodesOf(node): any[] {
  const children = [node.items, node.prefixItems, node.anyOf, node.oneOf, Object.values(node.properties ?? {})];
  return [node, ...children.flat().filter(Boolean).flatMap(nodesOf)];
}

describe.each(SAMPLES)("%s", (_name, schema, input) => {
  test("is offered in a form that OpenAI and Anthropic take, and that the input fits", () => {
    const { parameters } = inForm(shown(schema), "standard");
    expect(parameters.type).toBe("object");
    expect(Object.keys(parameters.properties!)).toEqual(expect.arrayContaining(Object.keys(input)));
    expect(Object.keys(parameters).join(" ")).not.toMatch(/Of\b|enum|not|\$ref/);
    for (const node of nodesOf(parameters)) {
      if ([node.type].flat().includes("array")) expect(node.items.constructor).toBe(Object);
      expect(String(node.pattern)).not.toMatch(/\(\?!|\\p/);
      expect([node.$dynamicRef, Array.isArray(node.required ?? [])]).toEqual([undefined, true]);
    }
    expect(new Validator(structuredClone(parameters), "2020-12").validate(input).errors).toEqual([]);
  });

  test("is offered to Gemini in its subset", async () => {
    const server = await modelServer(() => "Hi");
    await gemini("g", { baseURL: server.baseURL, apiKey: KEY }).generate(request({ tools: [shown(schema)] }));
    const { parameters } = server.requests[0]!.body.tools[0].function;
    for (const node of nodesOf(parameters)) {
      for (const keyword of Object.keys(node)) {
        expect(keyword).toMatch(
          /^(type|description|nullable|enum|properties|required|items|anyOf|m(in|ax)(imum|Items))$/,
        );
      }
      expect(node.type ?? "string").toMatch(/^(string|number|integer|boolean|array|object)$/);
      for (const value of node.enum ?? []) expect(value).toBeTypeOf("string");
    }
    expect(new Validator(parameters, "2020-12").validate(input).errors).toEqual([]);
  });
});

test("a rule that a form lacks is told in words", () => {
  const { parameters } = inForm(shown(z.object({ n: z.number().positive().describe("Seconds.") })), "plain");
  expect(parameters.properties).toEqual({ n: { type: "number", description: "Seconds. (exclusiveMinimum: 0)" } });
});

test("references that multiply are written out only so far", () => {
  const level = (n) => object({ a: { $ref: `#/$defs/${n + 1}` }, b: { $ref: `#/$defs/${n + 1}` } });
  const $defs = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [n, level(n)]));
  expect(JSON.stringify(inForm(shown({ ...level(0), $defs }), "plain")).length).toBeLessThan(100_000);
});

const refuse = (response, message) =>
  response.writeHead(400).end(JSON.stringify({ error: { type: "invalid_request_error", message } }));

/** Ollama is offered the simpler form from the start. */
const STANDARD = ADAPTER_NAMES.filter((name) => name !== "ollama");

test.each(STANDARD)("%s simplifies a schema that is refused all the same, and only that one", async (adapter) => {
  const { server, model } = await ADAPTERS[adapter](({ body }, response) =>
    JSON.stringify(body.tools).includes('"multipleOf":')
      ? refuse(response, "Invalid schema for function 'pay': multipleOf is not permitted.")
      : { text: "Hi" },
  );
  const tools = [
    { ...shown(object({ cents: { type: "integer", multipleOf: 5 } })), name: "pay" },
    { ...shown(object({ q: { type: "string", minLength: 1 } })), name: "find" },
  ];
  for (const list of [tools, tools, [...tools]]) await model.generate(request({ tools: list }));
  expect(server.requests).toHaveLength(4);
  expect(JSON.stringify(server.requests[3].body.tools)).toMatch(/\(multipleOf: 5\).*"minLength":1/);
});

test("a tool still works where its server takes only simple types", async () => {
  const { model, server } = await served(({ body }, response) => {
    if (JSON.stringify(body.tools[0].function.parameters).includes("array")) {
      return refuse(response, "Unknown name at 'tools[0].function_declarations[0].parameters'");
    }
    return body.messages.at(-1).role === "tool" ? "Done." : { calls: [{ name: "sum", arguments: { of: "[1, 2]" } }] };
  });
  const sum = ourTool("sum", ({ of }) => of[0] + of[1], { input: z.object({ of: z.array(z.int()) }) });
  await setUp([call("unused")], [sum], { agent: { model } }).runtime.run("a", "Go.");
  expect(server.requests.at(-1)!.body.messages.at(-1).content).toBe("3");
});

test("a server that refuses every form is asked a few times, and its words are passed on", async () => {
  const { ask, server } = await served((_request, response) => refuse(response, "Invalid schema for function 't'."));
  expect((await failure(ask({ tools: [shown(tree)] }))).message).toContain("Invalid schema for function 't'");
  expect(server.requests).toHaveLength(3);
});
