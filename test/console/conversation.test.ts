import { scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { call, deferred, tool } from "../support/runtime.js";
import { agent, button, eventually, hasStatus, say, serve, shows, thread, useBrowser } from "./support.js";

useBrowser();

test("a hand-off is one line, and the next turn starts with the agent that was asked for", async () => {
  const billing = agent(["Billing here.", "Still billing."], [], { name: "billing" });
  const triage = agent([call("transfer_to_billing")], [], { handoffs: [billing] });
  const { page } = await (await serve(triage)).watch("My bill");
  await eventually(() => thread(page).innerText()).toMatch(
    /^My bill\s+a passed the conversation to billing\s+Billing here.$/,
  );
  await hasStatus(page, "Completed");
  const [sent] = await Promise.all([page.waitForRequest((each) => each.method() === "POST"), say(page, "And?")]);
  expect(sent.postDataJSON().agent).toBe("a");
  await shows(thread(page), "Still billing.");
});

test("a call shows its latest progress while it runs, after a reload too", async () => {
  const [first, second] = [deferred(), deferred()];
  const load = tool("load", async (_, ctx) => {
    ctx.progress("<b>Opening</b>");
    await first.promise;
    ctx.progress({ rows: 40 });
    await second.promise;
  });
  const { page } = await (await serve(agent([call("load"), "Loaded."], [load]))).watch();
  const lines = () => page.locator(".call .decision").allTextContents();
  await eventually(lines).toEqual(["<b>Opening</b>"]);
  first.resolve();
  await eventually(lines).toEqual(['{"rows":40}']);
  await page.reload();
  await eventually(lines).toEqual(['{"rows":40}']);
  second.resolve();
  await shows(thread(page), "Loaded.");
  expect(await lines()).toEqual([]);
});

test("imported and forked history comes first, and replaced turns are left out", async () => {
  const model = scriptedModel(({ messages }) => `Re ${messages.at(-1).content}`);
  const { runtime, open } = await serve(agent([], [], { model }));
  const turn = async (text, options = {}) => (await runtime.run("a", text, { sessionId: "s", ...options })).runId;
  await turn("one", {
    history: [
      { role: "user", text: "<i>old</i>" },
      { role: "assistant", text: "older" },
    ],
  });
  const two = await turn("two");
  await turn("three");
  await turn("five", { replaces: await turn("four", { replaces: two }) });
  const last = await turn("six");
  const page = await open(`/#/runs/${last}`);
  const lines = async () => (await thread(page).innerText()).split(/\n+/);
  const said = ["<i>old</i>", "older", "one", "Re one", "five", "Re five", "six", "Re six"];
  await eventually(lines).toEqual(["Earlier conversation · 2 messages", ...said]);
  await page.evaluate((id) => location.assign(`#/runs/${id}`), (await runtime.fork(last)).runId);
  await eventually(lines).toEqual(["Earlier conversation · 6 messages", ...said]);
  await button(page, /^Earlier conversation/).click();
  await eventually(lines).toEqual(["Earlier conversation · 6 messages", "six", "Re six"]);
});

test("a failure of the settings, or at a spending limit, is named", async () => {
  const broken = agent([], [], { name: "b", instructions: () => Promise.reject(new Error("no plan")) });
  const budgets = [{ scope: "user", period: "month", tokens: 1 }];
  const { runtime, open } = await serve([agent(() => "Done."), broken], { budgets });
  const page = await open(`/#/runs/${(await runtime.run("b", "Go")).runId}`);
  await shows(thread(page), "Failed · The agent's settings");
  await runtime.run("a", "Go");
  await page.evaluate((id) => location.assign(`#/runs/${id}`), (await runtime.run("a", "Go")).runId);
  await page.getByLabel("Language").selectOption("中文");
  await shows(thread(page), "失败 · 已达到用量限额");
});
