import { expect, test } from "vitest";
import { z } from "zod";
import { call, tool } from "../support/runtime.js";
import {
  agent,
  button,
  eventually,
  hasStatus,
  link,
  loseReply,
  say,
  serve,
  shows,
  thread,
  useBrowser,
} from "./support.js";

useBrowser();

const repeatsResult = ({ messages }) => `Told: ${messages.at(-1).content}`;

function refunds() {
  const made: any[] = [];
  const refund = tool("refund", (input) => made.push(input), { effect: "external", approval: true });
  const script = (request) =>
    request.messages.length > 1 ? repeatsResult(request) : call("refund", { to: "secret\u202Eab" });
  return { made, support: agent(script, [refund]) };
}

test("an approval shows the exact input, and runs the call", async () => {
  const { made, support } = refunds();
  const { page } = await (await serve(support, { redact: ["secret"] })).watch();
  await shows(page.getByRole("region", { name: "Approval needed" }), "secret<U+202E>ab");
  await eventually(() => page.title()).toBe("(1) TSManus");
  expect(made).toEqual([]);
  await button(page, "Approve").click();
  await hasStatus(page, "Completed");
  await shows(page, "Approved by");
  expect(made).toHaveLength(1);
  expect(await page.getByRole("alert").count()).toBe(0);
});

test("a double click does not approve the request that moves under the pointer", async () => {
  const { runtime, open } = await serve(refunds().support);
  await runtime.run("a", "First");
  await runtime.run("a", "Other");
  const page = await open("/#/inbox");
  await button(page, "Approve").first().click();
  await eventually(() => button(page, "Approve").count()).toBe(1);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await button(page, "Deny").click();
  await shows(page, "Nothing is waiting for you.");
  await eventually(async () => (await runtime.runs())[0].text).toMatch(/denied/i);
});

test("a denial in the inbox reaches the model, and the run's open page", async () => {
  const { made, support } = refunds();
  const server = await serve(support);
  const { page } = await server.watch("Refund order 7");
  await hasStatus(page, "Waiting");
  const inbox = await server.open("/#/inbox");
  await link(inbox.getByRole("main"), "Refund order 7").waitFor();
  await inbox.getByLabel("Reason").fill("Too much");
  await button(inbox, "Deny").click();
  await shows(inbox, "Nothing is waiting for you.");
  await shows(thread(page), /Told:.*Too much/);
  expect(made).toEqual([]);
});

test("a question and an unknown outcome are answered in the chat", async () => {
  const ask = tool("ask", (_, ctx) => ctx.ask("Which **month**?"));
  const charge = tool("charge", () => Promise.reject(new Error("connection reset")), { effect: "external" });
  const script = [call("ask"), call("ask", { again: true }), call("charge"), repeatsResult];
  const { page } = await (await serve(agent(script, [ask, charge]))).watch();
  await page.getByLabel("Your answer").fill("March");
  await page.keyboard.press("Enter");
  await shows(page, /Answered by .* March/);
  await page.getByPlaceholder("Answer the question…").fill("April");
  await page.keyboard.press("Enter");
  await shows(page, /Answered by .* April/);
  await shows(page.getByRole("region", { name: "Did this happen?" }), "connection reset");
  await page.getByLabel("What it returned").fill("receipt 42");
  await button(page, "It happened").click();
  await shows(page, /Told:.*receipt 42/s);
});

test("a user without the role is told to wait, and an approver answers for a run that is not theirs", async () => {
  const { made, support } = refunds();
  const authenticate = (request) => {
    const user = request.headers.get("x-user");
    return { tenant: "acme", user, roles: user === "boss" ? ["approver"] : [] };
  };
  const { runtime, open } = await serve(support, { server: { authenticate } });
  const run = await runtime.as({ tenant: "acme", user: "clerk" }).start(support, "Refund");
  const clerk = await open(`/#/runs/${run.id}`, { extraHTTPHeaders: { "x-user": "clerk" } });
  const card = clerk.getByRole("region", { name: "Approval needed" });
  await shows(card, "Waiting for a manager.");
  expect([await card.getByRole("button").count(), made]).toEqual([0, []]);
  await say(clerk, "<b>Only half</b>");
  await shows(thread(clerk), "Not yet read by the model");
  const boss = await open("/#/inbox", { extraHTTPHeaders: { "x-user": "boss" } });
  await shows(boss, "Requested by clerk");
  expect(await boss.locator(".said").allTextContents()).toEqual(["Refund", "<b>Only half</b>"]);
  await button(boss, "Approve").click();
  await shows(clerk, "Approved by boss");
});

test.each([
  ["en-US", "Approve", "Approve with changes", "changed cents from 900 to 450"],
  ["zh-CN", "批准", "修改后批准", "已将 cents 从 900 改为 450"],
])("an approver changes a field, and a lost reply is no error: %s", async (locale, approve, approveChanged, told) => {
  const made: unknown[] = [];
  const input = z.object({ order: z.int(), cents: z.int(), note: z.string() });
  const settings = {
    input,
    approval: true,
    editable: ["cents", "note"],
    describe: ({ cents }) => `Pay <i>${cents}</i>`,
  };
  const refund = tool("refund", (input) => made.push(input), settings);
  const script = [call("refund", { order: 7, cents: 900, note: "12" }), "Paid."];
  const { page } = await (await serve(agent(script, [refund]))).watch("Refund", { locale });
  await shows(page.locator(".request"), "Pay <i>900</i>");
  await page.getByLabel("cents").fill("4,50");
  await shows(page.getByRole("alert"), "cents");
  expect(await button(page, approve).isDisabled()).toBe(true);
  await page.getByLabel("cents").fill("450");
  await page.getByLabel("note").fill("13");
  await page.route("**/requests/*", loseReply, { times: 1 });
  await button(page, approveChanged).click();
  await shows(page.locator(".call"), told);
  await shows(thread(page), "Paid.");
  expect([made, await page.getByRole("alert").count()]).toEqual([[{ order: 7, cents: 450, note: "13" }], 0]);
});

test("an approval that was not used is told", async () => {
  let isAllowed = true;
  const policy = { check: () => (isAllowed ? undefined : "deny") };
  const { page } = await (await serve(refunds().support, { policy })).watch();
  await button(page, "Approve").waitFor();
  isAllowed = false;
  await button(page, "Approve").click();
  await shows(thread(page), "An approval of refund was not used · The call is no longer allowed");
});
