import { scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { authenticate } from "../server/support.js";
import { call, never, tool } from "../support/runtime.js";
import { agent, button, eventually, link, say, serve, shows, thread, useBrowser } from "./support.js";

useBrowser();

const box = (page) => page.getByRole("textbox", { name: "Message" });
const titles = (page) => page.locator(".runs .title").allTextContents();
const lines = async (page) => (await thread(page).innerText()).split(/\n+/);

/** Its answers are numbered, and quote all that the user has said. */
function parrot() {
  let count = 0;
  const heard = (messages) => messages.flatMap(({ role, content }) => (role === "user" ? content : []));
  return agent([], [], { model: scriptedModel(({ messages }) => `No ${++count}: ${heard(messages).join(" ")}`) });
}

async function inRow(page, name, action) {
  const row = page.locator(".runs li", { hasText: name });
  await row.hover();
  await button(row, action).click();
  return page.getByRole("dialog");
}

test("the side list has conversations, which are searched, renamed, and deleted only when confirmed", async () => {
  const { runtime, open } = await serve(agent(["华东区的毛利率下降了。", "Fine.", "Fine."]));
  await runtime.run("a", "Quarter", { sessionId: "s1" });
  await runtime.run("a", "Other", { sessionId: "s2" });
  await runtime.run("a", "And then?", { sessionId: "s1" });
  const page = await open();
  await eventually(() => titles(page)).toEqual(["Quarter", "Other"]);
  await page.getByRole("searchbox").fill("毛利");
  await eventually(() => page.locator(".runs mark").allTextContents()).toEqual(["毛利"]);
  await link(page, "Quarter").click();
  await eventually(() => lines(page)).toEqual(["Quarter", "华东区的毛利率下降了。"]);
  await link(page, "Go to its end").click();
  await shows(thread(page), "And then?");
  await page.getByRole("searchbox").fill("");
  await eventually(() => titles(page)).toHaveLength(2);

  await (await inRow(page, "Quarter", "Rename conversation")).getByLabel("Name").fill("<b>复盘</b>");
  await page.keyboard.press("Enter");
  await eventually(() => titles(page)).toEqual(["<b>复盘</b>", "Other"]);
  await shows(page.getByRole("heading", { level: 1 }), "<b>复盘</b>");

  await shows(await inRow(page, "复盘", "Delete conversation"), "<b>复盘</b>");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await runtime.sessions()).toHaveLength(2);
  await button(await inRow(page, "复盘", "Delete conversation"), "Delete").click();
  await shows(page, "What shall we work on?");
  await eventually(() => titles(page)).toEqual(["Other"]);
  expect(await runtime.runs()).toHaveLength(1);
});

test("a turn is regenerated, edited and forked, and a second tab follows each until the conversation is deleted", async () => {
  const { page } = await (await serve(parrot())).watch("one");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await box(other).fill("unsent");
  const bothShow = async (...expected) => {
    for (const each of [page, other]) await eventually(() => lines(each)).toEqual(expected);
  };
  await say(page, "two");
  await bothShow("one", "No 1: one", "two", "No 2: one two");
  await button(page, "Regenerate").click();
  await eventually(() => lines(page)).toEqual(["one", "No 1: one", "two", "No 3: one two"]);
  await button(page, "Edit").first().click();
  await page.getByLabel("New text").fill("uno");
  await page.keyboard.press("Enter");
  await bothShow("uno", "No 4: uno");

  await button(page, "Fork from here").click();
  await shows(page, "This is a fork");
  await say(page, "dos");
  await eventually(() => lines(page)).toEqual(["uno", "No 4: uno", "dos", "No 5: uno dos"]);
  expect([await lines(other), await box(other).inputValue()]).toEqual([["uno", "No 4: uno"], "unsent"]);

  await page.locator(".runs li").last().hover();
  await button(page, "Delete conversation").last().click();
  await button(page.getByRole("dialog"), "Delete").click();
  await shows(other.getByRole("main"), "This conversation has been deleted.");
  await shows(other.getByRole("main"), "unsent");
  expect([await thread(other).count(), await lines(page)]).toEqual([0, ["uno", "No 4: uno", "dos", "No 5: uno dos"]]);
});

test("an admin reads and deletes a user's live conversation, and cannot write in it", async () => {
  const { open } = await serve(agent([call("hang")], [tool("hang", never)]), { server: { authenticate } });
  const as = (who) => open("/", { extraHTTPHeaders: { authorization: `Bearer acme/${who}` } });
  const [ann, admin] = [await as("ann"), await as("root/admin")];
  await say(ann, "Salaries");
  await link(admin, /Salaries\s*ann · a/).click();
  await shows(admin, "Only ann can write");
  await button(admin, "Stop").waitFor();
  expect([await box(admin).count(), await button(admin, "Edit").count()]).toEqual([0, 0]);
  const dialog = await inRow(admin, "Salaries", "Delete conversation");
  await shows(dialog, "will be stopped first");
  await button(dialog, "Delete").click();
  await shows(ann.getByRole("main"), "This conversation has been deleted.");
  await eventually(() => titles(ann)).toEqual([]);
});

test("a finished conversation tells of a lost network, and afterwards has the missed turn and no error", async () => {
  const { watch, runtime, goOffline, goOnline } = await serve(parrot());
  const { page, run } = await watch("one");
  await shows(thread(page), "No 1");
  goOffline();
  await page.getByRole("main").getByRole("alert").first().waitFor();
  await say(page, "unsent");
  await shows(page.locator(".composer"), "The server cannot be reached.");
  await runtime.run("a", "two", { sessionId: run.sessionId });
  goOnline();
  await eventually(() => lines(page)).toEqual(["one", "No 1: one", "two", "No 2: one two"]);
  await eventually(() => page.getByRole("alert").count()).toBe(0);
  expect(await box(page).inputValue()).toBe("unsent");
});
