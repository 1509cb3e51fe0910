import { defineWorkflow } from "tsmanus";
import { webhook } from "tsmanus/server";
import { fakeClock } from "tsmanus/testing";
import { expect, it } from "vitest";
import { authenticate, listen, refundTool } from "../server/support.js";
import { call, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { HOUR, START } from "../waiting/support.js";
import { agent, button, eventually, hasStatus, link, serve, shows, thread, useBrowser } from "./support.js";

useBrowser();

const pay = tool("pay", (_, ctx) => ctx.waitFor("refund:1042", { timeoutMs: HOUR }), { effect: "external" });

it("shows what a call waits for and until when, asks nothing of the reader, and follows the woken run", async () => {
  const { runtime, watch } = await serve(agent([call("pay"), "The bank has paid."], [pay]), {
    clock: fakeClock(START),
  });
  const { page } = await watch("Go", { timezoneId: "UTC" });
  await hasStatus(page, "Waiting for a signal");
  await shows(thread(page), /Goes on when the signal refund:1042 comes · times out at Jan 4, 2027.*1:00:00/);
  await link(page.getByRole("list", { name: "Conversations" }), /Waiting for a signal/).waitFor();
  expect(await page.locator(".tone-warn, .request, .badge").count()).toBe(0);
  await page.getByLabel("Language").selectOption("zh");
  await shows(thread(page), /收到信号 refund:1042 后继续 · .*13:00:00 超时/);
  await runtime.signal("refund:1042", { paid: true });
  await shows(thread(page), "The bank has paid.");
  await hasStatus(page, "已完成");
  expect(await thread(page).getByText("收到信号").count()).toBe(0);
});

it("shows a workflow's steps in the chat and the timeline, and its child's wait", async () => {
  const payer = agent([call("pay"), "Paid."], [pay], { name: "payer" });
  const claim = defineWorkflow({
    name: "claim",
    async run(input, flow) {
      await flow.step("rate", () => "seven percent");
      await flow.sleep(HOUR);
      return `Done: ${(await flow.agent(payer, input)).text}`;
    },
  });
  const clock = fakeClock(START);
  const { runtime, watch } = await serve(claim, { clock });
  const { page } = await watch("Go", { timezoneId: "UTC" });
  await hasStatus(page, "Sleeping");
  await shows(thread(page), /Goes on at Jan 4, 2027.*1:00:00/);
  await thread(page).getByText("rate").click();
  await shows(thread(page), "seven percent");
  await clock.advance(HOUR);
  await hasStatus(page, "Waiting for a signal");
  await shows(page.locator(".child"), "Waiting for a signal");
  await runtime.signal("refund:1042");
  await shows(thread(page), "Done: Paid.");
  await link(page, "Timeline").click();
  const rows = ["1rate", "2sleep", "3payer", "payer · 1pay", "payer · 2Reply"];
  await eventually(() => page.locator(".step .what").allTextContents()).toEqual(rows);
});

it("opens a notice's link at that request alone, for an approver who may not see the run", async () => {
  const links: string[] = [];
  const url = await listen(async (request, response) => {
    links.push(JSON.parse(Buffer.concat(await request.toArray()).toString()).link);
    response.end();
  });
  const { paid, refund } = refundTool();
  const script = ({ messages }) => (messages.length > 1 ? "Done." : call("refund", { order: messages[0].content }));
  const notify = webhook({ url, secret: "A".repeat(32), consoleUrl: url });
  const { runtime, open } = await serve(agent(script, [refund]), { notify, server: { authenticate } });
  for (const [index, order] of ["first", "second"].entries()) {
    await runtime.as({ tenant: "acme", user: "ann" }).run("a", order);
    await until(() => expect(links[index]).toBeDefined());
  }
  const page = await open(links[1].slice(url.length));
  await page.getByLabel("Access token").fill("acme/m/approver");
  await page.keyboard.press("Enter");
  await button(page, "Approve").click();
  await shows(page, "This request is no longer open");
  await until(() => expect(paid).toEqual([{ order: "second" }]));
  await link(page, "Show all requests").click();
  await shows(page.locator(".request"), "first");
});
