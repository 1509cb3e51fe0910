import { scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { agent, button, eventually, hasStatus, link, say, serve, shows, thread, useBrowser } from "./support.js";

useBrowser();

const down = () => new Error("no credit");

test.each([
  ["en-US", "Degraded", "a fallback model stood in", "The answer was sent back", "Structured answer", "Timeline"],
  ["zh-CN", "已降级", "已改用备用模型", "回答已退回", "结构化结果", "时间线"],
])("a fallback's answer is marked, and the timeline says who answered: %s", async (locale, mark, ...words) => {
  const [notice, sentBack, output, timeline] = words;
  const fallback = { models: [scriptedModel(['{"n":3}'], { id: "spare" })] };
  const counter = agent(["Three.", down], [], { fallback, output: z.object({ n: z.int() }) });
  const { page } = await (await serve(counter)).watch("Count", { locale });
  for (const text of [notice, sentBack]) await shows(thread(page), text);
  await shows(page.getByRole("region", { name: output }), '"n": 3');
  await shows(page.locator("header.bar"), mark);
  await link(page.locator(".runs"), new RegExp(mark)).waitFor();
  await link(page, timeline).click();
  await eventually(() => page.locator(".who").allTextContents()).toEqual([
    "scripted",
    `${mark} · spare · scripted: no credit`,
  ]);
});

test("a hand-over is answered on its card, and not by the chat's next message", async () => {
  const { run, page } = await (await serve(agent(down, [], { fallback: { handOver: true } }))).watch("My parcel?");
  const card = page.getByRole("region", { name: "Handed over" });
  await shows(card.locator(".disclosure"), "User My parcel?");
  await say(page, "Hello?");
  await shows(thread(page), "Not yet read by the model");
  await eventually(() => card.locator(".said").allTextContents()).toEqual(["My parcel?", "Hello?"]);
  expect((await run.result()).status).toBe("waiting");
  await card.getByRole("textbox").fill("On its way.");
  await button(card, "Answer").click();
  await shows(thread(page), "Answered by host · On its way.");
  await hasStatus(page, "Completed");
  await shows(thread(page), "the request was handed over to a person");
});
