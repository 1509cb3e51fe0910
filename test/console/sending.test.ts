import { writeFileSync } from "node:fs";
import { createClient } from "tsmanus/client";
import { scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { authenticate } from "../server/support.js";
import { call, deferred, tool } from "../support/runtime.js";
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

const box = (page) => page.getByRole("textbox", { name: "Message" });
const chips = (page) => page.locator(".composer .chip").allTextContents();
const attach = (page, name, text) =>
  page.locator(".composer input[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
const said = (model) => model.requests.at(-1).messages.flatMap(({ role, content }) => (role === "user" ? content : []));
const echo = () => scriptedModel(({ messages }) => `Answer ${messages.length}`);

async function workspace(page, sessionId) {
  const client = createClient({ url: new URL(page.url()).origin });
  const { files } = await client.files(sessionId);
  const read = async ({ path }) => [path, await (await client.download(sessionId, path)).text()];
  return Object.fromEntries(await Promise.all(files.map(read)));
}

/** Sends while every POST meets `fault`, and waits for the page to give up. */
async function sayInVain(page, text, fault = loseReply) {
  await page.route("**/v1/runs**", (route) => (route.request().method() === "POST" ? fault(route) : route.continue()));
  await page.route("**/v1/runs/**", (route) => (route.request().method() === "POST" ? fault(route) : route.continue()));
  await say(page, text);
  await shows(page, "this may have arrived");
  await page.unrouteAll({ behavior: "ignoreErrors" });
}

async function sendAgain(page) {
  await shows(page, "this may have arrived");
  await button(page, "Send").click();
  await eventually(() => box(page).inputValue()).toBe("");
}

test("a goal with a file, whose reply is lost, starts one run when it is sent again after a reload", async () => {
  const { open, runtime } = await serve([agent([]), agent([], [], { name: "b", model: echo() })]);
  const page = await open();
  await page.getByLabel("Agent").selectOption("b");
  await attach(page, "7.csv", "7");
  await sayInVain(page, "pay invoice 7");
  await page.reload();
  await eventually(() => chips(page)).toEqual(["7.csv"]);
  await sendAgain(page);
  await shows(thread(page), "Answer 1");
  expect(await runtime.runs()).toMatchObject([{ agent: "b" }]);
  await link(page, "New conversation").click();
  await shows(page, "What shall we work on?");
  await say(page, "pay invoice 7");
  await eventually(() => runtime.sessions()).toHaveLength(2);
});

test("a follow-up counts once although the page has moved on to its run, and the same words later are new", async () => {
  const model = echo();
  const { page } = await (await serve(agent([], [], { model }))).watch();
  await hasStatus(page, "Completed");
  await sayInVain(page, "yes");
  await shows(thread(page), "Answer 3");
  await page.reload();
  await sendAgain(page);
  expect(said(model)).toEqual(["Go", "yes"]);
  await sayInVain(page, "yes");
  await box(page).fill("");
  await say(page, "yes");
  await eventually(() => said(model)).toEqual(["Go", "yes", "yes", "yes"]);
});

test.each([
  ["arrived", loseReply],
  ["did not arrive", (route) => route.abort()],
])("a message that %s counts once when it is sent again after its run has ended", async (_, fault) => {
  const [held, model] = [deferred(), scriptedModel([call("wait"), "Done.", "Done again."])];
  const { page, run } = await (await serve(agent([], [tool("wait", () => held.promise)], { model }))).watch();
  await shows(page.locator(".call"), "Running");
  await sayInVain(page, "pay invoice 7", fault);
  held.resolve();
  await run.result();
  await page.reload();
  await sendAgain(page);
  await eventually(() => page.locator(".user p").allTextContents()).toEqual(["Go", "pay invoice 7"]);
  await eventually(() => said(model)).toEqual(["Go", "pay invoice 7"]);
});

test("an answer to a question does not become a message too", async () => {
  const ask = tool("ask", (_, ctx) => ctx.ask("Which one?"));
  const { watch, runtime } = await serve(agent([call("ask"), "Done."], [ask]));
  const { page } = await watch();
  await page.getByPlaceholder("Answer the question").waitFor();
  await sayInVain(page, "invoice 7");
  await page.reload();
  await hasStatus(page, "Completed");
  await sendAgain(page);
  expect(await runtime.runs()).toHaveLength(1);
});

test("attached and pasted files stay through a visit to Files, and each one that is shown is sent", async () => {
  const model = echo();
  const { page, run } = await (await serve(agent([], [], { model }))).watch();
  await hasStatus(page, "Completed");
  await attach(page, "data.csv", "1");
  for (const bytes of ["first", "second"])
    await box(page).evaluate((field, bytes) => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([bytes], "image.png"));
      field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }, bytes);
  await link(page, "Files").click();
  await box(page).waitFor({ state: "detached" });
  await link(page, "Chat").click();
  await eventually(() => chips(page)).toEqual(["data.csv", "image.png", "image-2.png"]);
  await say(page, "Look");
  await shows(thread(page), "Answer 3");
  expect(said(model)[1]).toContain("- data.csv\n- image.png\n- image-2.png");
  expect(await workspace(page, run.sessionId)).toEqual({
    "data.csv": "1",
    "image.png": "first",
    "image-2.png": "second",
  });
  expect(await chips(page)).toEqual([]);
});

test("a refused or undelivered message leaves no file behind, and replaces none", async () => {
  const model = echo();
  const { open, runtime } = await serve(agent([], [], { model }), { server: { limits: { maxBodyBytes: 1_000 } } });
  const page = await open();
  await attach(page, "data.csv", "old");
  await say(page, "Go");
  await shows(thread(page), "Answer 1");
  const [{ sessionId }] = await runtime.runs();
  await attach(page, "data.csv", "new");
  await attach(page, "salaries.csv", "secret");
  await say(page, "x".repeat(1_000));
  await page.locator(".composer").getByRole("alert").waitFor();
  expect(await workspace(page, sessionId)).toEqual({ "data.csv": "old" });
  await sayInVain(page, "Look", (route) => route.abort());
  await page.reload();
  await button(page, "Remove salaries.csv").click();
  await button(page, "Send").click();
  await shows(thread(page), "Answer 3");
  expect(said(model)[1]).toBe("Look\n\nFiles in the workspace:\n- data.csv");
  expect(await workspace(page, sessionId)).toEqual({ "data.csv": "new" });
});

test("a file that is saved again after it was attached is named as the cause", async () => {
  const page = await (await serve(agent([]))).open();
  writeFileSync("book.csv", "1");
  await page.locator("input[type=file]").setInputFiles("book.csv");
  await eventually(() => chips(page)).toEqual(["book.csv"]);
  writeFileSync("book.csv", "1,2");
  await say(page, "Read it");
  await shows(page, "book.csv cannot be read");
});

test("a message sent in mid-reply stands where the model read it, with its file", async () => {
  const held = deferred();
  async function generate({ messages, onDelta }) {
    const text = messages.length === 1 ? "增长 10~20%,成本 5~8 元" : "2*3*4\n\n3. c\n7. g";
    onDelta("text", text);
    await held.promise;
    return { message: { role: "assistant", text, calls: [] } };
  }
  const { page } = await (await serve(agent([], [], { model: { id: "held", generate } }))).watch();
  const lines = async () => (await thread(page).innerText()).split(/\n+/);
  await shows(page, "增长");
  await attach(page, "rates.csv", "1");
  await say(page, "In euros");
  const start = ["Go", "增长 10~20%,成本 5~8 元", "In euros", "rates.csv"];
  await eventually(lines).toEqual([...start, "Not yet read by the model"]);
  held.resolve();
  await eventually(lines).toEqual([...start, "2*3*4", "c", "g"]);
  expect(await page.locator(".markdown li").evaluateAll((all) => all.map((item) => item.value))).toEqual([3, 7]);
});

test("the next person finds no text or file of the last, after signing out or when a token runs out", async () => {
  let expired = "";
  const check = (request) => (request.headers.get("authorization") === expired ? undefined : authenticate(request));
  const page = await (await serve(agent([]), { server: { authenticate: check } })).open();
  async function signIn(user) {
    await page.getByLabel("Access token").fill(`acme/${user}`);
    await page.keyboard.press("Enter");
    await shows(page.locator(".account"), user);
    expect([await box(page).inputValue(), await chips(page)]).toEqual(["", []]);
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toMatch(/private/);
    await attach(page, "private.csv", "1");
  }
  await signIn("ann");
  await sayInVain(page, "private", (route) => route.abort());
  await button(page, "Sign out").click();
  await signIn("bob");
  await box(page).fill("private");
  expired = "Bearer acme/bob";
  await signIn("cat");
});
