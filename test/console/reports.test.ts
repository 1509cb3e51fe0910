import { defineWorkflow, TSManusError } from "tsmanus";
import { fakeClock, scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { authenticate } from "../server/support.js";
import { call, deferred, never, tool } from "../support/runtime.js";
import { scriptedTeam, submit } from "../team/support.js";
import { HOUR, START } from "../waiting/support.js";
import { agent, button, eventually, hasStatus, link, serve, shows, useBrowser } from "./support.js";

useBrowser();

const PHONE = { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true };
const signedIn = (who) => ({ extraHTTPHeaders: { authorization: `Bearer acme/${who}` } });
const main = (page) => page.getByRole("main");
const overflow = (page) =>
  page.locator("html, .scroller").evaluateAll((all) => all.map((box) => box.scrollWidth - box.clientWidth));

test("a schedule is made, runs, and is removed, and its page is loaded on use", async () => {
  const clock = fakeClock(START);
  const { runtime, open } = await serve(
    agent(() => "All is well."),
    { clock },
  );
  const page = await open("/", { timezoneId: "Asia/Shanghai" });
  const isLoaded = () =>
    page.evaluate(() => performance.getEntriesByType("resource").some(({ name }) => /assets\/schedules/.test(name)));
  await link(page, "Schedules").waitFor();
  expect(await isLoaded()).toBe(false);
  await link(page, "Schedules").click();
  await button(page, "New schedule").click();
  expect(await isLoaded()).toBe(true);
  await page.getByLabel("Goal").fill("Check the refunds");
  await page.getByLabel("Repeat").selectOption("Once");
  await page.getByLabel("Date").fill("2020-01-01");
  await button(page, "Save").click();
  await shows(page.getByRole("alert"), "have passed");
  await page.getByLabel("Repeat").selectOption("Custom");
  for (const cron of ["every day", "0 9 31 2 *"]) {
    await page.getByLabel("Cron pattern").fill(cron);
    await Promise.all([page.waitForResponse((each) => each.status() === 400), button(page, "Save").click()]);
    await eventually(() => page.getByRole("alert").innerText()).toMatch(/^The cron pattern must .* week\.$/);
  }
  await page.getByLabel("Repeat").selectOption("Every week");
  await page.getByLabel("Day of the week").selectOption("Tuesday");
  await page.getByLabel("Time").fill("08:30");
  await button(page, "Save").click();
  await shows(page.locator("section.schedule"), /At 08:30, only on Tuesday · Asia\/Shanghai/);
  const nextAt = Date.parse("2027-01-05T08:30+08:00");
  expect(await runtime.schedules()).toMatchObject([{ input: "Check the refunds", cron: "30 8 * * 2", nextAt }]);

  await clock.advance(24 * HOUR);
  await button(page, "Latest runs").click();
  await shows(main(page), "All is well.");
  await page.getByLabel("Language").selectOption("中文");
  await shows(page.locator("section.schedule"), /08:30.*星期二/);
  await button(page, "删除").click();
  await button(page, "删除此定时任务").click();
  await shows(page, "还没有定时任务。");
  expect(await runtime.schedules()).toEqual([]);
});

test("usage is charted by day and listed by user for an admin, and a user sees only their own", async () => {
  const clock = fakeClock(START);
  const prices = { input: 1_000, output: 2_000 };
  const model = scriptedModel(() => ({ text: "Hi.", usage: { input: 1_000, output: 100 } }), { prices });
  const { runtime, open } = await serve(agent([], [], { model }), { clock, server: { authenticate } });
  const chat = (user) => runtime.as({ tenant: "acme", user }).run("a", "Hi");
  await chat("ann");
  await clock.advance(48 * HOUR);
  for (const user of ["bo", "bo"]) await chat(user);
  async function usageOf(who, settings = {}) {
    const page = await open("/#/usage", { ...signedIn(who), timezoneId: "UTC", ...settings });
    await page.getByLabel("From").fill("2027-01-04");
    await page.getByLabel("To", { exact: true }).fill("2027-01-06");
    return page;
  }
  const table = (page) => page.locator("tbody tr").allInnerTexts();
  const root = await usageOf("root/admin");
  await eventually(() => table(root)).toEqual(["bo\t2,000\t200\t2.40", "ann\t1,000\t100\t1.20"]);
  await shows(root.locator(".totals"), "3.60");
  const heights = () =>
    root.locator(".chart li").evaluateAll((all) => all.map((day) => day.querySelector(".model")?.clientHeight ?? 0));
  await eventually(heights).toEqual([80, 0, 159]);
  await root.locator(".chart li").last().hover();
  await shows(root.locator("figcaption"), "Jan 6 · Tokens in 2,000 · Tokens out 200 · Cost 2.40");
  await root.getByLabel("From").fill("2026-01-01");
  await eventually(heights).toHaveLength(13);
  await root.getByLabel("From").fill("2027-02-01");
  await shows(root.getByRole("alert"), "must not be after");

  const ann = await usageOf("ann", PHONE);
  await eventually(() => table(ann)).toEqual(["scripted\t1,000\t100\t1.20"]);
  expect(await overflow(ann)).toEqual([0, 0]);
});

test("a workflow's steps and waits have a page, reached from the waiting runs", async () => {
  const checker = agent(["Fine."], [], { name: "checker" });
  const claim = defineWorkflow({
    name: "claim",
    async run(_, flow) {
      await flow.step("rate", () => 7);
      await flow.sleep(HOUR);
      await flow.agent(checker, "Check");
      await flow.waitFor("bank:7");
      return "Paid.";
    },
  });
  const clock = fakeClock(START);
  const { runtime, open } = await serve(claim, { clock });
  await runtime.run(claim, "Claim 7");
  await clock.advance(HOUR);
  const page = await open("/#/waits", { timezoneId: "UTC" });
  await shows(main(page), "Goes on when the signal bank:7 comes");
  await link(main(page), "Claim 7").and(page.locator("[href$=steps]")).click();
  const steps = () => page.locator(".flow > li").allTextContents();
  await eventually(steps).toEqual([
    expect.stringMatching(/^Step 1 · Code.*rate.*Done$/),
    expect.stringMatching(/^Step 2 · Sleep.*12:00:00.*1 h 0 min.*Done$/),
    expect.stringMatching(/^Step 3 · Agent.*1:00:00.*checkerCompleted$/),
    expect.stringMatching(/^Step 4 · Signal.*Goes on when the signal bank:7 comes$/),
  ]);
  await runtime.signal("bank:7");
  await eventually(async () => (await steps())[3]).toMatch(/Done$/);
  await link(main(page), "checker").click();
  await shows(main(page), "Fine.");
  expect(await link(page, "Steps").count()).toBe(0);
});

test("a failed workflow's open wait is interrupted until it is resumed", async () => {
  let tries = 0;
  const claim = defineWorkflow({
    name: "claim",
    async run(_, flow) {
      const rate = () => (tries++ === 0 ? Promise.reject(new Error("No rate")) : 7);
      await Promise.all([flow.waitFor("bank:7"), flow.step("rate", rate)]);
      return "Paid.";
    },
  });
  const { runtime, open } = await serve(claim);
  const { runId, status } = await runtime.run(claim, "Claim 7");
  expect(status).toBe("failed");
  const page = await open(`/#/runs/${runId}/steps`);
  const wait = () => page.locator(".flow > li").first().textContent();
  await eventually(wait).toMatch(/Interrupted$/);
  await (await runtime.resume(runId)).result();
  await page.reload();
  await eventually(wait).toMatch(/Waiting for a signalGoes on when the signal bank:7 comes$/);
});

test("the timeline has rows for failed attempts, decisions and a failure, and adds up", async () => {
  const clock = fakeClock(START);
  const takes = (ms, reply) => async (request) => {
    await clock.advance(ms);
    if (reply instanceof Error) request.onDelta("text", "Half a reply");
    return reply;
  };
  const usage = { input: 1_000, output: 10 };
  const busy = new TSManusError("model_error", "busy", { retryable: true, retryAfterMs: 0 });
  const script = [
    takes(2_000, busy),
    takes(3_000, { ...call("pay"), usage }),
    takes(1_000, new Error("no credit")),
    takes(4_000, { text: "Paid.", usage }),
  ];
  let tries = 0;
  const work = () => clock.advance(5_000).then(() => (tries++ ? "paid" : Promise.reject(new Error("reset"))));
  const pay = tool("pay", work, { approval: true, effect: "write", idempotent: true, retry: { delayMs: 0 } });
  const { runtime, open } = await serve(agent(script, [pay]), { clock });
  const { runId, requests } = await runtime.run("a", "Pay");
  await clock.advance(20_000);
  await (await runtime.respond(runId, requests[0].id, { approve: true, reason: "Fine" })).result();
  await clock.advance(10_000);
  const total = (await (await runtime.resume(runId)).result()).usage;
  const page = await open(`/#/runs/${runId}/timeline`);
  const rows = () =>
    page
      .locator(".step-row:not(.meta)")
      .evaluateAll((all) =>
        all.map((row) => [...row.querySelectorAll(".what, .figure")].map((cell) => cell.lastChild.textContent)),
      );
  await eventually(async () => (await rows()).map((row) => row.slice(0, 2))).toEqual([
    ["1 failed attempt of the model", "2.0 s"],
    ["pay", "8.0 s"],
    ["Approved by host · pay · Fine", "20.0 s"],
    ["Failed attempt of pay", "5.0 s"],
    ["Failed · The model gave an error", "1.0 s"],
    ["Stopped until it was resumed", "10.0 s"],
    ["Reply", "4.0 s"],
    ["Between steps", "0 ms"],
    ["Total", "50.0 s"],
  ]);
  for (const [column, sum] of [
    [2, total.input],
    [3, total.output],
  ]) {
    const figures = (await rows()).map((row) => Number(row[column]?.replace(/\D/g, "") ?? 0));
    expect(figures.splice(-2)).toEqual([0, sum]);
    expect([figures.reduce((a, b) => a + b), figures.filter(Boolean).length]).toEqual([sum, 4]);
  }
});

test("progress with a total is a bar, and a running call counts its time", async () => {
  const next = deferred();
  const load = tool("load", async (_, ctx) => {
    ctx.progress({ progress: 400, total: 2_000, message: "Reading rows" });
    await next.promise;
  });
  const { page } = await (await serve(agent([call("load"), "Loaded."], [load]))).watch();
  await shows(page.locator(".call"), "400 / 2,000 · Reading rows");
  expect(await page.getByRole("progressbar").evaluate((bar) => bar.position)).toBe(0.2);
  await button(page, /load \d+\.\d s Running/).waitFor();
  next.resolve();
  await hasStatus(page, "Completed");
  expect(await page.getByRole("progressbar").count()).toBe(0);
});

test("a task's progress is shown as it comes, and after a reload", async () => {
  const begin = deferred();
  const load = tool("load", (_, ctx) => {
    ctx.progress("Reading rows");
    return never();
  });
  const worker = () => begin.promise.then(() => call("load"));
  const { team } = scriptedTeam({ tools: [load], orchestrator: [submit({ a: [] })], worker });
  const { page } = await (await serve(team)).watch();
  await page.getByRole("region", { name: "Task a" }).waitFor();
  begin.resolve();
  await shows(page.locator(".call"), "Reading rows");
  await page.reload();
  await shows(page.locator(".call"), "Reading rows");
});

test("on a phone the plan's task ids are whole, and a chosen task stays in view", async () => {
  const ids = ["collect_q3_sales", "汇总华东区退款数据", "c", "d"];
  const { team } = scriptedTeam({
    orchestrator: [submit({ ...Object.fromEntries(ids.map((id) => [id, []])), report: ids })],
    worker: () => "A line.\n\n".repeat(60),
  });
  const { page } = await (await serve(team)).watch("Go", PHONE);
  await shows(page, "5 of 5 done");
  const cut = await page.locator(".task .id").evaluateAll((all) => all.map((id) => id.scrollWidth - id.clientWidth));
  expect(cut).toEqual([0, 0, 0, 0, 0]);
  for (const id of ["report", "d", ids[0]]) {
    const task = page.getByTitle(id, { exact: true });
    await task.tap();
    await page.getByRole("region", { name: `Task ${id}` }).waitFor();
    const inView = await task.evaluate(async (element) => {
      for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
      return new Promise((seen) => new IntersectionObserver(([one]) => seen(one.intersectionRatio)).observe(element));
    });
    expect(inView, id).toBeGreaterThan(0.99);
  }
  expect(await overflow(page)).toEqual([0, 0]);
});
