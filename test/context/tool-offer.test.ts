import { join } from "node:path";
import { generalAgent } from "tsmanus/manus";
import { longTermMemory, sqliteMemoryStorage } from "tsmanus/memory";
import { scriptedModel } from "tsmanus/testing";
import { expect, it } from "vitest";
import { scratchDir } from "../support/environment.js";
import { call, setUp, tool } from "../support/runtime.js";

const fillers = (count) => Array.from({ length: count }, (_, index) => tool(`gadget_${index}`, () => "gadget"));
const many = [
  ...fillers(40),
  tool("get_weather", () => "sun", { description: "The weather forecast for a city." }),
  tool("convert_currency", () => "7.1", { description: "Converts money between currencies." }),
];
const offers = (model) => model.requests.map(({ tools }) => tools.map(({ name }) => name));

it.each([
  [20, undefined, 20],
  [21, undefined, 12],
  [21, false, 21],
  [8, { above: 5, offer: 4 }, 4],
])("of %i tools, with the setting %j, offers %i", async (count, toolSearch, offered) => {
  const { runtime, model } = setUp(["ok"], fillers(count), { agent: { toolSearch } });
  await runtime.run("a", "go");
  expect(model.requests[0].tools).toHaveLength(offered);
});

it("offers the best matches, adds what is found or called, and takes none back", async () => {
  const script = [call("find_tools", { query: "currency" }), call("gadget_39"), "done", "again"];
  const { runtime, another, model, results } = setUp(script, many);
  await runtime.run("a", "What is the weather in Lhasa?", { sessionId: "s" });
  await another().run("a", "Thanks", { sessionId: "s" });
  const [first, second, third, fourth] = offers(model);
  expect(first.slice(0, 2)).toEqual(["find_tools", "get_weather"]);
  expect(second).toEqual([...first, "convert_currency"]);
  expect(third).toEqual([...second, "gadget_39"]);
  expect(fourth).toEqual(third);
  expect(results()).toEqual([expect.stringContaining("convert_currency"), "gadget"]);
});

it("always offers the general agent its own tools, and those of its memory", async () => {
  const model = scriptedModel(["ok"]);
  const memory = longTermMemory({ store: sqliteMemoryStorage(join(scratchDir(), "memories.db")) });
  const { runtime } = setUp([], [], { agent: { ...generalAgent({ model, name: "a", tools: many }), memory } });
  await runtime.run("a", "Total the gadgets");
  const own = ["python_execute", "str_replace_editor", "ask_human", "terminate", "remember", "recall", "forget"];
  expect(offers(model)[0]).toEqual(expect.arrayContaining([...own, "gadget_0"]));
});

it.each([[[many[0]]], ["get_weather"]])("takes only a list of names as the tools to offer always: %#", (always) => {
  expect(() => setUp([], many, { agent: { toolSearch: { always } } })).toThrow(
    /toolSearch.always.* must be a (list|string)/,
  );
});
