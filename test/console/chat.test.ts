import { generalAgent } from "tsmanus/manus";
import { scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { call, deferred, never, tool } from "../support/runtime.js";
import {
  agent,
  button,
  downloaded,
  eventually,
  hasStatus,
  link,
  loseReply,
  PNG,
  say,
  serve,
  shows,
  thread,
  useBrowser,
} from "./support.js";

useBrowser();

const edit = (command, rest) => call("str_replace_editor", { command, path: "销售 #1.csv", ...rest });
const upload = (page, ...files) =>
  page
    .locator("input[type=file]")
    .setInputFiles(files.map(([name, bytes]) => ({ name, mimeType: "text/plain", buffer: Buffer.from(bytes) })));

/** A reply that streams `first`, and the rest once the test lets it. */
function heldReply(first, rest) {
  const held = deferred();
  async function reply({ onDelta }) {
    onDelta("text", first);
    await held.promise;
    onDelta("text", rest);
    return { message: { role: "assistant", text: first + rest, calls: [] } };
  }
  return { model: { id: "held", generate: reply }, release: held.resolve };
}

test("a person uploads files, sees the edit and the image, downloads the result and asks again", async () => {
  const model = scriptedModel([
    { reasoning: "The price is wrong.", ...edit("str_replace", { old_str: "tea,1\nink,2", new_str: "tea,1\nink,3" }) },
    call("terminate", { status: "success", answer: "It is **fixed**.", files: ["销售 #1.csv", "dot.png"] }),
    "You are welcome.",
  ]);
  const page = await (await serve(generalAgent({ model }))).open();
  await upload(page, ["销售 #1.csv", "tea,1\nink,2\n"], ["dot.png", PNG]);
  await say(page, "Fix the price");
  // The heading can know the status before the events are drawn.
  await shows(thread(page), "It is fixed.");
  await hasStatus(page, "Completed");
  expect(model.requests[0].messages[0].content).toMatchObject([
    { text: expect.stringContaining("- 销售 #1.csv") },
    { text: expect.stringContaining("销售 #1.csv (12 bytes): table") },
    { type: "image" },
  ]);
  expect(await page.locator(".diff del").allTextContents()).toEqual(["ink,2"]);
  expect(await page.locator(".diff ins").allTextContents()).toEqual(["ink,3"]);
  expect(await thread(page).locator("strong").textContent()).toBe("fixed");
  await eventually(() => page.getByAltText("dot.png").evaluate((image) => image.naturalWidth)).toBe(1);
  expect(await page.locator(".user .chip").allTextContents()).toEqual(["销售 #1.csv", "dot.png"]);
  expect(await page.locator("h1").textContent()).toBe("Fix the price");
  await button(page, "Reasoning").click();
  await shows(page, "The price is wrong.");
  expect(await downloaded(page, button(page, "Download 销售 #1.csv").last())).toEqual({
    name: "销售 #1.csv",
    text: "tea,1\nink,3\n",
  });

  await say(page, "Thanks");
  await shows(thread(page), "You are welcome.");
  await eventually(() => thread(page).innerText()).toMatch(/Fix the price.*fixed.*Thanks.*You are welcome/s);

  await link(page, "Files").click();
  await button(page, "Upload").waitFor();
  await upload(page, ["note.txt", "a later file"]);
  await button(page, /^note.txt/).click();
  await shows(page, "a later file");
  model.assertDone();
});

test("a reload in mid-reply keeps the text so far and the unsent message", async () => {
  const { model, release } = heldReply("First half, ", "second half.");
  const { page } = await (await serve(agent([], [], { model }))).watch();
  await shows(page, "First half,");
  await page.getByRole("textbox", { name: "Message" }).fill("unsent");
  await page.reload();
  await shows(page, "First half,");
  expect(await page.getByRole("textbox", { name: "Message" }).inputValue()).toBe("unsent");
  release();
  await hasStatus(page, "Completed");
  expect(await page.locator(".markdown").allTextContents()).toEqual(["First half, second half."]);
});

test("a lost connection is told, and nothing comes twice after it", async () => {
  const { model, release } = heldReply("First half, ", "second half.");
  const server = await serve(agent([], [], { model }));
  const { page } = await server.watch();
  await shows(page, "First half,");
  server.goOffline();
  await shows(page, "Reconnecting");
  await say(page, "Are you there?");
  await shows(page.locator(".composer"), "The server cannot be reached.");
  expect(await page.getByRole("textbox", { name: "Message" }).inputValue()).toBe("Are you there?");
  server.goOnline();
  await page.getByText("Reconnecting").waitFor({ state: "detached" });
  await eventually(() => page.locator(".markdown").allInnerTexts()).toEqual(["First half,"]);
  release();
  await hasStatus(page, "Completed");
  await eventually(() => thread(page).innerText()).toMatch(/^Go\s+First half, second half.$/);
});

test("a hidden tab gives its connection back, and catches up when it is seen", async () => {
  const { model, release } = heldReply("First half, ", "second half.");
  const { page, run } = await (await serve(agent([], [], { model }))).watch();
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await shows(page, "First half,");
  await Promise.all([page.waitForEvent("requestfailed", (sent) => sent.url().endsWith("/events")), setHidden(true)]);
  release();
  await run.result();
  await setHidden(false);
  await hasStatus(page, "Completed");
  expect(await page.locator(".markdown").allTextContents()).toEqual(["First half, second half."]);
});

test("a start whose answer was lost makes one run when it is sent again", async () => {
  const { open, runtime } = await serve(agent(["Done."]));
  const page = await open();
  // Each of the page's own three attempts, and the first of the next three.
  await page.route("**/v1/runs", loseReply, { times: 4 });
  await say(page, "Once");
  await shows(page.locator(".composer"), "The server cannot be reached.");
  await page.keyboard.press("Enter");
  await hasStatus(page, "Completed");
  expect(await runtime.runs()).toHaveLength(1);
});

test("a message reaches a running run once, and Stop ends it", async () => {
  const held = deferred();
  const tools = [tool("wait", () => held.promise), tool("hang", never)];
  const echo = ({ messages }) => ({ text: `Heard: ${messages.at(-1).content}`, ...call("hang") });
  const { page, run } = await (await serve(agent([call("wait"), echo], tools))).watch();
  await shows(page.locator(".call"), "Running");
  await page.route("**/messages", loseReply, { times: 1 });
  await say(page, "Use euros");
  await eventually(() => page.getByRole("textbox", { name: "Message" }).inputValue()).toBe("");
  await shows(page, "Not yet read by the model");
  held.resolve();
  await shows(page, /Heard:.*Use euros/s);
  expect(await page.locator(".user p").allTextContents()).toEqual(["Go", "Use euros"]);
  expect(await page.getByText("Not yet read").count()).toBe(0);
  await button(page, "Stop").click();
  await shows(thread(page), "Cancelled by");
  expect((await run.result()).status).toBe("cancelled");
});

test("failures are shown with their cause, and a run that met its limit can go on", async () => {
  const broken = tool("look", () => Promise.reject(new Error("the disk is full")));
  const script = [call("look"), call("look", "{oops"), "Done at last."];
  const { page } = await (await serve(agent(script, [broken], { limits: { maxSteps: 2 } }))).watch();
  await shows(page, "Failed · It reached its limit of steps");
  await button(page, /look.*Error/).click();
  await shows(page, "the disk is full");
  await button(page, /look.*oops.*Invalid input/).waitFor();
  await button(page, "Resume with 20 more steps").click();
  await shows(page, "Done at last.");
  await hasStatus(page, "Completed");
  await page.evaluate(() => location.assign("#/runs/run_none"));
  await shows(page.getByRole("main").getByRole("alert"), "This does not exist");
});

test("a file over the limit is refused by name, and the message stays", async () => {
  const { open, runtime } = await serve(agent([]), { server: { limits: { maxUploadBytes: 10 } } });
  const page = await open();
  await upload(page, ["big.csv", "x".repeat(11)]);
  await say(page, "Read it");
  await shows(page, "big.csv is over the server's limit of 10 B");
  expect(await page.getByRole("textbox", { name: "Message" }).inputValue()).toBe("Read it");
  expect(await runtime.runs()).toEqual([]);
});

test("model and tool text stays text, and a drawing runs no script", async () => {
  const html = '<img src="x.png" onerror="document.title=1"><script>document.title=1</script>';
  const answer = [
    html,
    `inline ${html} &lt;b&gt; R&amp;D`,
    "[script](javascript:document.title=1) [entity](javascript&colon;1) [data](data:text/html,x) [up](../../me)",
    "![remote](https://images.invalid/a.png) ![bare](//images.invalid/b.png) [site](https://site.invalid/)",
    "![drawing](a.svg) **注意：**内容",
  ].join("\n\n");
  const page = await (await serve(agent([call("echo", { html }), answer], [tool("echo", () => html)]))).open();
  await upload(page, ["a.svg", "<svg xmlns='http://www.w3.org/2000/svg' width='5' onload='document.title=1'/>"]);
  await say(page, html);
  await hasStatus(page, "Completed");
  await button(page, /^echo/).click();
  await shows(page.locator(".call .code"), html);
  expect(await page.locator("#app").locator("script, img:not(.brand img, .picture), b").count()).toBe(0);
  expect(await page.locator(".markdown").innerText()).toContain(`inline ${html} <b> R&D`);
  expect(await page.locator(".markdown a").evaluateAll((all) => all.map((a) => a.href))).toEqual([
    "https://images.invalid/a.png",
    "https://site.invalid/",
  ]);
  expect(await page.locator(".markdown strong").textContent()).toBe("注意：");
  await eventually(() => page.getByAltText("drawing").evaluate((image) => image.naturalWidth)).toBe(5);
  expect(await page.title()).toBe("TSManus");
});

test("a run of 300 steps is shown whole, follows its end, and leaves a reader who scrolled up alone", async () => {
  const held = deferred();
  let step = 0;
  async function script() {
    if (++step === 200) await held.promise;
    return step < 300 ? { text: `Step **${step}**`, ...call("look", { step }) } : "All done.";
  }
  const look = tool("look", (input) => input);
  const { page } = await (await serve(agent(script, [look], { limits: { maxSteps: 300, tokenBudget: 1e8 } }))).watch();
  const scroller = page.locator(".scroller");
  await eventually(() => page.locator(".call").count()).toBe(199);
  await eventually(() => scroller.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(
    2,
  );
  await scroller.evaluate((box) => box.scrollTo(0, 0));
  await button(page, "Go to the end").waitFor();
  held.resolve();
  await hasStatus(page, "Completed");
  expect(await page.locator(".call").count()).toBe(299);
  expect(await scroller.evaluate((box) => box.scrollTop)).toBe(0);
});
