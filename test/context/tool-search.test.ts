import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { judge, loadTrials, OFFERED } from "../../bench/tool-search/trials.mjs";
import { estimateTools } from "../../src/context/tokens.js";
import { ToolIndex } from "../../src/context/tool-search/index.js";
import { publicData } from "../support/environment.js";

const tool = (name, description = "", properties = {}) => ({
  name,
  description,
  parameters: { type: "object", properties },
});

/** The tools with any evidence, best first. */
const found = (tools, query) =>
  new ToolIndex(tools)
    .rank(query)
    .filter(({ score }) => score > 0)
    .map(({ name }) => name);

const ENGLISH = [
  tool("lock_door", "Locks a door."),
  tool("getWeather", "Gives the forecast for a city."),
  tool("parcel_status", "Says where a shipment is."),
  tool("issue_refund", "Refunds a payment."),
  tool("hotel_rooms", "Lists vacancies at a hotel."),
  tool("set_alarm", "Sets an alarm."),
  tool("translate", "Translates a text."),
  tool("send_email", "Sends an email."),
  tool("exchange_rate", "Converts between currencies."),
  tool("train_tickets", "Sells railway tickets."),
];
const CHINESE = [
  "给门上锁",
  "查询城市的天气预报",
  "查询包裹的物流状态",
  "为订单办理退款",
  "列出酒店的空房",
  "设置闹钟",
  "翻译一段文字",
  "发送电子邮件",
  "按汇率换算货币",
  "购买火车票",
].map((description, at) => tool(`t${at}`, description));

describe.each([
  [1, "Will I need an umbrella tomorrow?", "明天上海会下雨吗？"],
  [2, "Has the courier come yet?", "我的快递到哪了"],
  [3, "Please reimburse me", "这件衣服不合适，我要退货"],
  [4, "Somewhere to stay for two nights", "帮我找一家西湖边的民宿"],
  [5, "Wake me at 7am", "明早七点叫醒我"],
  [6, "Put this into French", "把这句话译成英文"],
  [7, "Is there anything in my inbox?", "给王经理发一封邮件"],
  [8, "What is 100 USD in yen?", "一百美元是多少人民币"],
  [9, "A seat on the train to Leeds", "订一张去南京的高铁票"],
])("a request for tool %i", (position, english, chinese) => {
  test.each([english, chinese])("%s finds it in both languages", (query) => {
    expect(found(ENGLISH, query)[0]).toBe(ENGLISH[position]!.name);
    expect(found(CHINESE, query)[0]).toBe(CHINESE[position]!.name);
  });
});

describe("words", () => {
  test.each(["feedZebraNow", "feed_zebra", "zoo.zebra.feed", "zoo-zebra", "HTTPZebra2", "ZEBRA_FEED"])(
    "are found in the name %s",
    (name) => expect(found([tool("other"), tool(name)], "zebras")).toEqual([name]),
  );

  test.each([
    ["full-width letters", "ＺＥＢＲＡ", "zebra"],
    ["accents", "creme", "Crème"],
    ["an inner capital", "gitlab", "GitLab"],
    ["English endings", "grazed", "grazing"],
    ["Chinese outside the lexicon", "给长颈鹿喂食", "记录长颈鹿的体重"],
    ["Chinese that is cut differently", "研究生", "研究生命的起源"],
    ["Latin letters inside Chinese", "看下zebra怎么了", "zebra"],
    ["Korean with a particle", "날씨를", "날씨 예보"],
  ])("match across %s", (_, query, description) => {
    expect(found([tool("a", "Other."), tool("b", description)], query)).toEqual(["b"]);
  });
});

describe("evidence", () => {
  test.each([
    ["a parameter's name", { zebra_id: { type: "string" } }],
    ["a parameter's description", { id: { description: "The zebra." } }],
    ["an enum", { kind: { enum: [1, null, "zebra"] } }],
    ["a nested schema", { herd: { items: { anyOf: [true, { properties: { kind: { const: "zebra" } } }] } } }],
  ])("comes from %s", (_, properties) => {
    expect(found([tool("a"), tool("b", "", properties)], "zebra")).toEqual(["b"]);
  });

  test("weighs a name above a description, and that above a parameter's description", () => {
    const tools = [tool("c", "", { id: { description: "zebra" } }), tool("b", "zebra"), tool("zebra")];
    expect(found(tools, "zebra")).toEqual(["zebra", "b", "c"]);
  });

  test("weighs a rare word above a common one", () => {
    const tools = [tool("a", "zebra"), tool("b", "zebra"), tool("c", "okapi")];
    expect(found(tools, "zebra zebra zebra okapi")[0]).toBe("c");
  });

  test("weighs the word itself above a synonym", () => {
    expect(found([tool("a", "photo"), tool("b", "picture")], "picture")).toEqual(["b", "a"]);
  });

  test("puts a tool that is asked for by name first", () => {
    const tools = [tool("feed_zebra_hay", "Feed a zebra hay."), tool("zebra.feed", "Old."), tool("do")];
    expect(found(tools, "Feed it hay with Zebra.Feed.")[0]).toBe("zebra.feed");
    expect(found(tools, " do ")).toEqual(["do"]);
    expect(found(tools, "do it")).toEqual([]);
  });

  test.each(["", " \n", "could you, please?", "请帮我一下", "12345", "constructor __proto__"])(
    "is absent in %j",
    (query) => {
      expect(new ToolIndex(ENGLISH).rank(query)).toEqual(ENGLISH.map(({ name }) => ({ name, score: 0 })));
    },
  );
});

describe("limits", () => {
  test("a huge query is read at both ends only", () => {
    const filler = "啊 ".repeat(1_000_000);
    const tools = [tool("zebra"), tool("okapi"), tool("llama")];
    expect(found(tools, `zebra ${filler} okapi ${filler} llama`)).toEqual(["zebra", "llama"]);
  });

  test("a cyclic or very deep schema is indexed", () => {
    const cyclic: any = { description: "zebra" };
    cyclic.items = cyclic;
    let deep = {};
    for (let depth = 0; depth < 50_000; depth++) deep = { items: deep };
    expect(found([tool("a", "", { deep, cyclic })], "zebra")).toEqual(["a"]);
  });

  test("any tools and query give each tool once, in order, and the same again", () => {
    const text = fc.oneof(fc.string({ unit: "binary" }), fc.lorem(), fc.constantFrom("天气 a.b", "\ud800"));
    const tools = fc.uniqueArray(fc.tuple(text, text, fc.dictionary(text, fc.jsonValue())), {
      selector: ([name]) => name,
    });
    const property = fc.property(tools, text, text, (parts, earlier, query) => {
      const specs = parts.map((part) => tool(...part));
      const index = new ToolIndex(specs);
      index.rank(earlier);
      const ranking = index.rank(query);
      const scores = ranking.map(({ score }) => score);
      expect(ranking.map(({ name }) => name).sort()).toEqual(specs.map(({ name }) => name).sort());
      expect(scores.every((score) => Number.isFinite(score) && score >= 0)).toBe(true);
      expect(scores).toEqual(scores.toSorted((a, b) => b - a));
      expect(new ToolIndex(specs).rank(query)).toEqual(ranking);
    });
    fc.assert(property, { seed: 7, numRuns: 200 });
  });
});

test("of 100 tools, the needed one is offered for 92% of held-out questions, in a fifth of the tokens", (context) => {
  const trials = loadTrials(publicData(context, "function-calls.jsonl"), "held-out", 1);
  const results = trials.map((trial) =>
    judge(trial, (tools, query) => new ToolIndex(tools).rank(query), estimateTools),
  );
  const offered = results.filter(({ place }) => place >= 1 && place <= OFFERED);
  expect(offered.length / results.length).toBeGreaterThanOrEqual(0.92);
  expect(results.reduce((sum, { share }) => sum + share, 0) / results.length).toBeLessThanOrEqual(0.2);
}, 180_000);
