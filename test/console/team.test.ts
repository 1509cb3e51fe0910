import { agentTool } from "tsmanus";
import { expect, test } from "vitest";
import { call, deferred, never, tool } from "../support/runtime.js";
import { planOf, scriptedTeam, submit } from "../team/support.js";
import { agent, button, eventually, hasStatus, link, serve, shows, thread, useBrowser } from "./support.js";

useBrowser();

const states = (page) => page.locator(".task .heading").allTextContents();
const work = (page, id) => page.getByRole("region", { name: `Task ${id}` });

test("a plan is a live graph, with each task's tool cards and approvals under it", async () => {
  const held = deferred();
  const tools = [tool("look", () => held.promise), tool("pay", () => "paid", { effect: "external", approval: true })];
  const { team } = scriptedTeam({
    tools,
    orchestrator: [submit({ a: [], b: [], c: ["a", "b"] })],
    worker: ({ task, result }) => (result || task === "c" ? `${task} done` : call(task === "a" ? "look" : "pay")),
  });
  const { page } = await (await serve(team)).watch();
  await eventually(() => states(page)).toEqual(["aRunning", "bWaiting", "cPending"]);
  await page.reload();
  await eventually(() => states(page)).toEqual(["aRunning", "bWaiting", "cPending"]);
  expect(await page.locator(".graph > div > svg path").count()).toBe(2);
  await button(work(page, "a"), /look.*Running/).waitFor();

  await shows(page.getByRole("region", { name: "Approval needed" }), "Task b · team/worker");
  await button(page, "Approve").click();
  await eventually(() => states(page)).toEqual(["aRunning", "bCompleted", "cPending"]);
  await button(page, /do b/).click();
  await shows(work(page, "b"), "Approved by");
  await shows(work(page, "b"), "Review passed");
  expect(await work(page, "b").locator(".call .name").allTextContents()).toEqual(["pay"]);

  held.resolve("seen");
  await hasStatus(page, "Completed");
  await shows(page, "3 of 3 done");
  expect(await page.getByText("The answer.").count()).toBe(1);
  await link(page, "Timeline").click();
  await button(page, /Task b · worker · 2/).click();
  await shows(page.getByRole("region", { name: "What the model saw" }), "paid");
});

test("a new plan keeps the work that it replaced in reach, and Stop reaches every task", async () => {
  const { team } = scriptedTeam({
    planner: ({ failed }) => planOf(failed.length > 0 ? { a: [], c: ["a"], d: ["c"] } : { a: [], b: ["a"] }),
    worker: ({ task }) => (task === "a" ? "a done" : task === "b" ? new Error("b is impossible") : call("hang")),
    tools: [tool("hang", never, { effect: "write" })],
  });
  const { page } = await (await serve(team)).watch();
  await eventually(() => states(page)).toEqual(["aCompleted", "cRunning", "dPending"]);
  await button(page, "Tasks that a new plan replaced").click();
  await shows(work(page, "b"), "b is impossible");
  await button(page, /do c/).click();
  await button(work(page, "c"), /hang.*Running/).waitFor();
  await button(page, "Stop").click();
  await eventually(() => states(page)).toEqual(["aCompleted", "cCancelled", "dCancelled"]);
  await button(work(page, "c"), /hang.*Outcome unknown/).waitFor();
  await eventually(() => thread(page).locator(".icon-spinner").count()).toBe(0);
});

test("an agent that is another's tool can be opened as a run of its own", async () => {
  const expert = agent(["Forty-two."], [], { name: "expert" });
  const { page } = await (
    await serve(agent([call("expert", { task: "Count" }), "Done."], [agentTool(expert)]))
  ).watch();
  await hasStatus(page, "Completed");
  await page.locator(".child > button").click();
  await link(page, "Open this run").click();
  await eventually(() => thread(page).innerText()).toMatch(/^Count\s+Forty-two.$/);
  expect(await page.getByRole("textbox", { name: "Message" }).count()).toBe(0);
  await link(page, "Go to that run").click();
  await shows(thread(page), "Done.");
});
