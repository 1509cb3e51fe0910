import { fakeClock } from "tsmanus/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { authenticate } from "../server/support.js";
import { call, deferred, tool } from "../support/runtime.js";
import { scriptedTeam, submit } from "../team/support.js";
import { HOUR, START } from "../waiting/support.js";
import { agent, button, downloaded, eventually, link, serve, shows, thread, useBrowser } from "./support.js";

useBrowser();

const PHONE = { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true };

/** Each message names its orders, as in "Refund 7 and 8". */
async function shop(options = {}, toolSettings = {}) {
  const paid: number[] = [];
  const refund = tool("refund", ({ order }) => paid.push(order), {
    input: z.object({ order: z.int(), cents: z.int().max(1_000) }),
    effect: "external",
    approval: true,
    editable: ["cents"],
    describe: ({ order }) => `Pay back order ${order}`,
    ...toolSettings,
  });
  const callsFor = (text) => text.match(/\d+/g).map((n) => ({ name: "refund", input: { order: +n, cents: 900 } }));
  const script = ({ messages }) =>
    messages.length > 1 ? `Told: ${messages.at(-1).content}` : { calls: callsFor(messages[0].content) };
  const server = await serve(agent(script, [refund]), { server: { authenticate }, ...options });
  const as = (user, ...roles) => server.runtime.as({ tenant: "acme", user, roles });
  return {
    ...server,
    paid,
    as,
    async ask(user, text) {
      const { runId, requests } = await as(user).run("a", text);
      return { runId, id: requests[0].id };
    },
    openAs: (who, path = "/#/inbox", settings = {}) =>
      server.open(path, { extraHTTPHeaders: { authorization: `Bearer acme/${who}` }, ...settings }),
  };
}

const card = (page, order) => page.locator(".request").filter({ hasText: new RegExp(`order ${order}(?!\\d)`) });
const places = (page) =>
  page.locator(".request").evaluateAll((all) => all.map((one) => Math.round(one.getBoundingClientRect().bottom)));
/** As when the tab comes into view, which saves waiting for the next poll. */
const refresh = (page) => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));

/** The page learns nothing new of the open requests until the result is called. */
async function stall(page) {
  await page.route(/\/v1\/requests\?/, (route) => route.abort());
  return () => page.unrouteAll();
}

test.each([
  ["a desktop", {}],
  ["a phone", PHONE],
])("on %s no card moves when others answer, write, withdraw or ask", async (_, settings) => {
  const { ask, as, openAs, paid, goOffline } = await shop();
  const [, second, third] = [await ask("ann", "Refund 1"), await ask("bo", "Refund 2"), await ask("cy", "Refund 3")];
  await ask("di", "Refund 4");
  const [mia, max] = [await openAs("mia/approver", "/#/inbox", settings), await openAs("max/approver")];
  await button(card(mia, 1), "Approve").hover();
  const before = await places(mia);

  await card(max, 1).getByLabel("Reason").fill("It was never sent. ".repeat(30));
  await button(card(max, 1), "Deny").click();
  await shows(card(max, 1), "Denied by max");
  await (await as("bo").open(second.runId)).send("Wait.\n".repeat(9));
  await (await as("cy").open(third.runId)).cancel();
  await ask("ed", "Refund 5");
  await refresh(mia);
  await shows(card(mia, 1), /Denied by max · .* · It was never sent/);
  await shows(card(mia, 2), "New message from bo");
  await shows(card(mia, 3), "Withdrawn");
  await mia.mouse.down();
  await mia.mouse.up();
  expect((await places(mia)).slice(0, 4)).toEqual(before);

  await button(mia, "Hide closed").click();
  await eventually(() => mia.locator(".request strong.plain").allTextContents()).toEqual(
    [2, 4, 5].map((order) => `Pay back order ${order}`),
  );
  const online = await places(mia);
  goOffline();
  await refresh(mia);
  await shows(mia.getByRole("main"), "The server cannot be reached.");
  expect([await places(mia), paid]).toEqual([online, []]);
});

test("in a chat, the request that takes another's place cannot be approved unawares", async () => {
  const { ask, as, openAs, paid } = await shop();
  const { runId, id } = await ask("ann", "Refund 1 and 2");
  const mia = await openAs("mia/approver,admin", `/#/runs/${runId}`);
  await button(card(mia, 1), "Approve").hover();
  await as("max", "approver").respond(runId, id, { approve: false });
  await shows(mia.getByRole("alert"), "Denied by max");
  expect(await button(card(mia, 2), "Approve").isDisabled()).toBe(true);
  await button(mia, "Dismiss").click();
  await button(card(mia, 2), "Approve").click();
  await shows(thread(mia), "Told:");
  expect([paid, await mia.getByRole("alert").count()]).toEqual([[2], 0]);
});

test("a withdrawal holds the chat's answers even if no card is left, unless the reader stopped or left", async () => {
  const { ask, as, openAs } = await shop();
  const [one, two, three] = [await ask("ann", "Refund 1"), await ask("ann", "Refund 2"), await ask("ann", "Refund 3")];
  const mia = await openAs("mia/approver,admin", `/#/runs/${one.runId}`);
  const go = ({ runId }) => mia.evaluate((id) => location.assign(`#/runs/${id}`), runId);
  await button(card(mia, 1), "Approve").hover();
  await button(mia, "Stop").press("Enter");
  await shows(mia.getByRole("status"), "Cancelled");
  await go(three);
  await button(card(mia, 3), "Approve").hover();
  await go(two);
  await button(card(mia, 2), "Approve").hover();
  expect(await button(card(mia, 2), "Approve").isDisabled()).toBe(false);
  await (await as("ann").open(two.runId)).cancel();
  await shows(mia.getByRole("alert"), "no longer asks");
  await go(three);
  expect(await button(card(mia, 3), "Approve").isDisabled()).toBe(true);
});

test("a question that is withdrawn under the pointer holds the chat's answers too", async () => {
  const { runtime, open } = await serve(
    agent([call("ask"), "Done."], [tool("ask", (_, ctx) => ctx.ask("Which one?"))]),
  );
  const { runId } = await runtime.run("a", "Go.");
  const page = await open(`/#/runs/${runId}`);
  await page.locator(".request .answer").hover();
  await (await runtime.open(runId)).cancel();
  await shows(page.getByRole("alert"), "no longer asks");
});

test("a request that returns to the list tells how it was closed the second time", async () => {
  const { ask, as, openAs } = await shop();
  const { runId, id } = await ask("ann", "Refund 1");
  const mia = await openAs("mia/approver");
  await card(mia, 1).waitFor();
  await mia.route(/\/v1\/requests\?/, (route) => route.fulfill({ json: { requests: [] } }));
  await mia.route(/\/v1\/requests\//, (route) => route.fulfill({ json: { status: "withdrawn" } }));
  await refresh(mia);
  await shows(card(mia, 1), "Withdrawn");
  await mia.unrouteAll();
  await refresh(mia);
  await button(card(mia, 1), "Approve").waitFor();
  await as("max", "approver").respond(runId, id, { approve: false });
  await refresh(mia);
  await shows(card(mia, 1), "Denied by max");
});

test("in a chat, a request that a new one has pushed under the pointer cannot be approved unawares", async () => {
  const later = deferred();
  const { team } = scriptedTeam({
    tools: [tool("pay", () => "paid", { approval: true })],
    orchestrator: [submit({ a: [], b: [] })],
    worker: ({ task }) => (task === "a" ? call("pay") : later.promise.then(() => call("pay"))),
  });
  const { page } = await (await serve(team)).watch();
  await button(page, "Approve").hover();
  later.resolve();
  await shows(page.getByRole("alert"), "A new request has come.");
  const held = () => button(page, "Approve").evaluateAll((all) => all.map((one) => one.disabled));
  expect(await held()).toEqual([true, true]);
  await button(page, "Dismiss").click();
  await eventually(held).toEqual([false, false]);
});

test("an answer that comes too late gets a notice that stays, with who was first or that it expired", async () => {
  const clock = fakeClock(START);
  const { ask, as, openAs, paid } = await shop({ clock });
  const [first] = [await ask("ann", "Refund 1"), await ask("bo", "Refund 2")];
  const mia = await openAs("mia/approver", "/#/inbox", { timezoneId: "UTC" });
  await card(mia, 2).waitFor();
  const resume = await stall(mia);
  await (await as("max", "approver").respond(first.runId, first.id, { approve: true, input: { cents: 400 } })).result();
  await clock.advance(25 * HOUR);
  await button(card(mia, 1), "Deny").click();
  await button(card(mia, 2), "Approve").click();
  await resume();
  await refresh(mia);
  await shows(mia, "Nothing is waiting for you.");
  await shows(card(mia, 1), "Approved by max");
  await shows(card(mia, 2), "Expired");
  await link(mia, "Usage").click();
  await eventually(() => mia.getByRole("alert").allTextContents()).toEqual([
    expect.stringMatching(/too late.*Approved by max · Jan 4.*12:00:00.*cents from 900 to 400.*ann · Pay back order 1/),
    expect.stringMatching(/too late.*nobody answered in time.*bo · Pay back order 2/),
  ]);
  expect(paid).toEqual([1]);

  const later = await openAs("lee/approver", `/#/inbox/${first.id}`, { locale: "zh-CN" });
  await shows(card(later, 1), "已由 max 批准");
});

test("a plain approver sees who asks and for what, and the customer whom they wait for", async () => {
  const { ask, openAs } = await shop();
  const { runId } = await ask("ann", "The lid is broken. Refund 7");
  const mia = await openAs("mia/approver");
  await eventually(() => card(mia, 7).innerText()).toMatch(/Requested by ann\s+The lid is broken.*Pay back order 7/s);
  expect(await card(mia, 7).getByLabel("cents").inputValue()).toBe("900");
  expect(await mia.getByRole("main").innerText()).not.toContain(runId);
  const ann = await openAs("ann", `/#/runs/${runId}`);
  await shows(card(ann, 7), "Waiting for a manager");
  expect(await card(ann, 7).getByRole("button").count()).toBe(0);
});

test("a message that arrives after a card was opened must be read before Approve works", async () => {
  const { ask, as, openAs, paid } = await shop();
  const { runId } = await ask("ann", "Refund 7");
  const mia = await openAs("mia/approver");
  await card(mia, 7).getByLabel("cents").fill("500");
  const resume = await stall(mia);
  await (await as("ann").open(runId)).send("I found the lid after all.");
  await button(mia, "Approve with changes").click();
  await shows(card(mia, 7), "Nothing was approved, because a new message came first.");
  await resume();
  await refresh(mia);
  await shows(mia.locator(".news"), "I found the lid after all.");
  const isDisabled = (name) => button(mia, name).isDisabled();
  expect([await isDisabled("Approve with changes"), await isDisabled("Deny"), paid]).toEqual([true, false, []]);
  await button(mia, "I have read it").click();
  await shows(mia.locator(".said"), "I found the lid after all.");
  await button(mia, "Approve with changes").click();
  await shows(card(mia, 7), /Approved by mia.*from 900 to 500/);
  await eventually(() => paid).toEqual([7]);
});

test("a note with 'It did not happen' reaches the model, the chat and the decisions", async () => {
  const { ask, openAs } = await shop({}, { approval: false, execute: () => Promise.reject(new Error("reset")) });
  const { runId } = await ask("ann", "Refund 7");
  const mia = await openAs("mia/approver");
  await mia.getByLabel("A note").fill("The bank has no record.");
  await button(mia, "It did not happen").click();
  const ann = await openAs("ann", `/#/runs/${runId}`);
  await shows(ann.locator(".call"), "Answered by mia · It did not happen · The bank has no record.");
  await shows(thread(ann), /Told:.*The bank has no record/);
  await link(mia, "Decisions").click();
  await shows(mia.locator(".decision-row"), "The bank has no record.");
});

test("all of 120 requests can be reached, and their decisions are listed, searched and saved", async () => {
  const { ask, as, openAs } = await shop({ clock: fakeClock(START) });
  for (let order = 1; order <= 120; order++) await ask(`user${order}`, `Refund ${order}`);
  const mia = await openAs("mia/approver", "/#/inbox", { timezoneId: "Pacific/Kiritimati" });
  await button(mia, "Show more (70 left)").click();
  await button(mia, "Show more (20 left)").click();
  await eventually(() => mia.locator(".request").count()).toBe(120);
  await mia.getByLabel("Search requests").fill("USER117");
  await eventually(() => mia.locator(".request").count()).toBe(1);
  await button(mia, "Deny").click();
  await shows(mia, "Denied by mia");
  const max = as("max", "approver");
  for (const { runId, id } of await max.requests()) await max.respond(runId, id, { approve: true });

  await link(mia, "Decisions").click();
  const rows = () => mia.locator(".decision-row").allTextContents();
  await eventually(rows).toHaveLength(100);
  await button(mia.getByRole("main"), "Show more").click();
  await eventually(rows).toHaveLength(120);
  await mia.getByRole("main").getByRole("searchbox").fill("mia");
  await eventually(rows).toEqual([
    expect.stringMatching(/^Denied by miauser117 · Pay back order 117Jan 5, 2027, 2:00:00/),
  ]);
  const { name, text } = await downloaded(mia, button(mia, "Download CSV"));
  expect([name, text.split("\r\n").length, text]).toEqual([
    "decisions.csv",
    3,
    expect.stringContaining(",mia,denied,"),
  ]);
  await mia.getByLabel("To", { exact: true }).fill("2027-01-04");
  await shows(mia, "No decision matches.");
  await mia.getByLabel("To", { exact: true }).fill("2027-01-05");
  await eventually(rows).toHaveLength(1);
});

test("the next user of a tab gets none of the last one's text, and sees who is signed in", async () => {
  const { open } = await shop();
  const page = await open();
  const box = page.getByRole("textbox", { name: "Message" });
  async function signIn(token) {
    await page.getByLabel("Access token").fill(token);
    await page.keyboard.press("Enter");
  }
  await signIn("acme/ann");
  await box.fill("My card number is 4111");
  await page.reload();
  await eventually(() => box.inputValue()).toContain("4111");
  await button(page, "Sign out").click();
  await page.getByLabel("Access token").waitFor();
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toMatch(/4111|ann/);
  await signIn("acme/bo/approver");
  await shows(page.locator(".account"), "Signed in as bo acme · approver");
  expect(await box.inputValue()).toBe("");
});

test("nor where the host's cookie changes the user under an open page", async () => {
  let user = "ann";
  const { open } = await shop({ server: { authenticate: () => ({ tenant: "acme", user }) } });
  const page = await open();
  const box = page.getByRole("textbox", { name: "Message" });
  await box.fill("Ann's own");
  user = "bo";
  await refresh(page);
  await shows(page.locator(".account"), "Signed in as bo");
  expect(await box.inputValue()).toBe("");
});

test("errors speak of the page, in Chinese too", async () => {
  const policy = { mayAnswer: ({ request }) => (request.input.cents === 999 ? false : undefined) };
  const { ask, as, openAs, paid } = await shop({ policy });
  await ask("ann", "Refund 7");
  const mia = await openAs("mia/approver", "/#/inbox", { locale: "zh-CN" });
  const alert = () => mia.getByRole("main").getByRole("alert").innerText();
  for (const [cents, told] of [
    ["999", /^你无权批准修改后的值/],
    ["5000", /^修改后的字段未通过检查.*cents.*1000/s],
  ] as const) {
    await mia.getByLabel("cents").fill(cents);
    await button(mia, "修改后批准").click();
    await eventually(alert).toMatch(told);
  }
  await mia.evaluate(() => location.assign("#/runs/run_none"));
  await eventually(alert).toBe("此内容已不存在，或你无权查看。");

  const { runId } = await as("mia").run("a", "No order");
  await mia.evaluate((id) => location.assign(`#/runs/${id}`), runId);
  await eventually(() => thread(mia).locator(".notice").innerText()).toMatch(/^失败 · 模型出错\s+管理员可以[^a-z]*$/);
  expect(paid).toEqual([]);
});
