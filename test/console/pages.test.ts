import { expect, test } from "vitest";
import { call, tool } from "../support/runtime.js";
import { agent, button, eventually, hasStatus, link, say, serve, shows, useBrowser } from "./support.js";

useBrowser();

test("the side list pages, searches and filters", async () => {
  const script = ({ messages }) => (messages[0].content === "Broken" ? new Error("no") : "Done.");
  const { runtime, open } = await serve(agent(script));
  for (const goal of ["季度报告", "Broken", ...Array(50).fill("Filler")]) await runtime.run("a", goal);
  const page = await open();
  const titles = () => page.locator(".runs .title").allTextContents();
  await eventually(titles).toHaveLength(50);
  await button(page, "Show more").click();
  await eventually(titles).toHaveLength(52);
  await page.getByRole("searchbox").fill("报告");
  await eventually(titles).toEqual(["季度报告"]);
  await page.getByLabel("Status").selectOption("Failed");
  await shows(page, "No conversation matches.");
  await page.getByRole("searchbox").fill("");
  await eventually(titles).toEqual(["Broken"]);
});

test("the timeline gives each step's tokens and what the model saw then", async () => {
  const script = [
    { ...call("look"), usage: { input: 1200, output: 30 } },
    { text: "Done.", usage: { input: 1300, output: 7 } },
  ];
  const { page } = await (await serve(agent(script, [tool("look", () => "42 apples")]))).watch("Count apples");
  await hasStatus(page, "Completed");
  await link(page, "Timeline").click();
  await shows(page.locator(".totals"), "2,500");
  const saw = page.getByRole("region", { name: "What the model saw" });
  await button(page, /look.*Tokens in 1,200 Tokens out 30/).click();
  await shows(saw, "Be brief.");
  expect(await saw.innerText()).toContain("Count apples");
  expect(await saw.innerText()).not.toContain("42 apples");
  await button(page, /Reply.*Tokens in 1,300/).click();
  await shows(saw.last(), "42 apples");
});

test("under a mount prefix and behind a token, it asks for the token and works", async () => {
  const token = "a-token-of-enough-length";
  const agents = [agent([]), agent(["From b."], [], { name: "b" })];
  const page = await (await serve(agents, { server: { token, basePath: "/tools/agent" } })).open("/tools/agent");
  await page.getByLabel("Access token").fill("wrong");
  await page.keyboard.press("Enter");
  await shows(page, "The server refused that token.");
  await page.getByLabel("Access token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByLabel("Agent").selectOption("b");
  await say(page, "Hello");
  await shows(page, "From b.");
  await page.reload();
  await shows(page, "From b.");
  await button(page, "Sign out").click();
  await page.getByLabel("Access token").waitFor();
});

test("language and theme follow the browser until they are chosen, and the choice is kept", async () => {
  const page = await (await serve(agent([]))).open("/", { locale: "zh-CN", colorScheme: "dark" });
  const isLight = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor === "rgb(255, 255, 255)");
  await link(page, "新建对话").waitFor();
  expect(await isLight()).toBe(false);
  await page.getByLabel("主题").selectOption("浅色");
  await page.getByLabel("语言").selectOption("English");
  await page.reload();
  await link(page, "New conversation").waitFor();
  expect(await isLight()).toBe(true);
  expect(await page.getAttribute("html", "lang")).toBe("en");
});

test("the keyboard alone starts and approves a run, and Enter in a composition does not send", async () => {
  const pay = tool("pay", () => "paid", { approval: true });
  const { runtime, open } = await serve(agent([call("pay"), "Paid."], [pay]));
  const page = await open();
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
  await eventually(focused).toBe("Message");
  await page.keyboard.type("Pay");
  await page.keyboard.press("Shift+Enter");
  const ime = await page.context().newCDPSession(page);
  await ime.send("Input.imeSetComposition", { text: "zhang", selectionStart: 5, selectionEnd: 5 });
  await ime.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
  await ime.send("Input.insertText", { text: "账单" });
  await ime.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
  await page.keyboard.type("!");
  await page.keyboard.press("Enter");
  await button(page, "Approve").waitFor();
  expect((await runtime.runs()).map(({ title }) => title)).toEqual([expect.stringMatching(/^Pay\s账单!$/)]);

  await eventually(focused).toBe("Message");
  await page.keyboard.press("Shift+Tab");
  expect(await focused()).toBe("Approve");
  expect(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle)).toBe("solid");
  await page.keyboard.press("Enter");
  await shows(page, "Paid.");
  expect(await page.evaluate(() => document.activeElement.closest("main") !== null)).toBe(true);
});

test("on a phone nothing is wider than the screen, and the menu leads to the runs", async () => {
  const long = "x".repeat(300);
  const table = `|${"column|".repeat(20)}\n|${"-|".repeat(20)}`;
  const script = [{ text: `${long}\n\n${table}\n\n\`\`\`\n${long}\n\`\`\``, ...call("pay", { long }) }];
  const { runtime, open } = await serve(agent(script, [tool("pay", () => "", { approval: true })]));
  await runtime.run("a", long);
  const page = await open("/", { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true });
  const overflow = () =>
    page.locator("html, .scroller").evaluateAll((all) => all.map((box) => box.scrollWidth - box.clientWidth));
  await button(page, /^Menu/).tap();
  await link(page, /xxx/).tap();
  await button(page, "Approve").waitFor();
  expect(await overflow()).toEqual([0, 0]);
  await link(page, "Timeline").tap();
  await page.locator(".totals").waitFor();
  await button(page, /pay/).tap();
  await shows(page, "What the model saw");
  expect(await overflow()).toEqual([0, 0]);
});
