import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unzipSync } from "fflate";
import { defaultWorkspace, generalAgent } from "tsmanus/manus";
import { scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { call, deferred, tool } from "../support/runtime.js";
import { fixture, picture, workbook } from "../toolkit/documents-support.js";
import { choose, filesPage, framed, panel, putFiles, WIDE } from "./panel-support.js";
import { agent, button, downloaded, eventually, say, serve, shows, thread, useBrowser } from "./support.js";

useBrowser();

const svg = (width) => `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="9"/>`;
const widths = (scope) => scope.locator("img").evaluateAll((all) => all.map((image) => image.naturalWidth));
const cells = (scope) => scope.locator(".grid :is(th, td):not(.row-number)").allTextContents();
const attach = (page, name, text) =>
  page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });

test("the panel follows the agent's work, then shows what it made, and stays closed once it is closed", async () => {
  const held = deferred<any>();
  const create = call("str_replace_editor", { command: "create", path: "sums.csv", file_text: "name,sum\ntea,3\n" });
  const model = scriptedModel([create, () => held.promise]);
  const { page } = await (await serve(generalAgent({ model }))).watch("Sum it", WIDE);
  await shows(panel(page).getByRole("region", { name: "Activity" }), "tea,3");
  await button(panel(page), "sums.csv").waitFor();
  held.resolve("Done.");
  await eventually(() => cells(panel(page))).toEqual(["name", "sum", "tea", "3"]);
  await button(panel(page), "Close").click();
  await page.reload();
  await shows(thread(page), "Done.");
  expect(await panel(page).count()).toBe(0);
  await button(page, "Results").click();
  await shows(panel(page), "1 row");
});

test("each turn keeps the file that was attached to it, and the chart that it drew", async () => {
  const draw = tool("draw", async ({ width }, { sessionId }) => {
    // A file's time is coarse, and must lie after the run's start.
    await sleep(20);
    putFiles(sessionId, { "chart.png": picture(width, 9) });
  });
  const script = [10, 20].flatMap((width) => [call("draw", { width }), `Drawn ${width}. ![chart](chart.png)`]);
  const page = await (await serve(agent(script, [draw]))).open("/", WIDE);
  for (const width of [10, 20]) {
    await attach(page, "data.csv", `name,width\nchart,${width}\n`);
    await say(page, "Draw it");
    await shows(thread(page), `Drawn ${width}.`);
    await shows(page.getByRole("status"), "Completed");
  }
  await page.reload();
  await eventually(() => widths(thread(page))).toEqual([10, 20]);
  expect((await downloaded(page, button(thread(page), "Download data.csv").first())).text).toContain("chart,10");
  await button(thread(page), "data.csv").first().click();
  await eventually(() => cells(panel(page))).toEqual(["name", "width", "chart", "10"]);
  await button(panel(page), "Show the current one").click();
  await eventually(() => cells(panel(page))).toEqual(["name", "width", "chart", "20"]);

  const latest = page.url();
  const first = await thread(page).locator("a[href$=timeline]").getAttribute("href");
  await page.goto(new URL(first!.replace("/timeline", ""), latest).href);
  await eventually(() => widths(thread(page))).toEqual([10]);
  await button(page.locator(".panel .strip"), "chart.png").click();
  await eventually(() => widths(panel(page))).toEqual([10]);
  await page.goto(latest);
  await eventually(() => widths(thread(page))).toEqual([10, 20]);

  await button(panel(page), "chart.png").click();
  await button(panel(page), "Delete chart.png").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await eventually(() => thread(page).getByText("chart.png is not there").count()).toBe(2);
});

test("each message and answer of one run keeps the file that was sent with it", async () => {
  const held = deferred<any>();
  const ask = tool("ask", (_, ctx) => ctx.ask("Which file?"));
  const page = await (await serve(agent([() => held.promise, "Done.", "Done."], [ask]))).open();
  const downloads = button(thread(page), "Download data.csv");
  const texts = ["input", "first message", "second message", "answer"];
  for (const [index, text] of texts.entries()) {
    if (text === "answer") {
      held.resolve(call("ask"));
      await shows(page.locator(".request"), "Which file?");
    }
    await attach(page, "data.csv", text);
    await say(page, text);
    await eventually(() => downloads.count()).toBe(index + 1);
    await eventually(() => page.locator(".composer .chip").count()).toBe(0);
  }
  await shows(page.getByRole("status"), "Completed");
  const got: string[] = [];
  for (const each of await downloads.all()) got.push((await downloaded(page, each)).text);
  expect(got).toEqual(["input", "answer", "first message", "second message"]);
});

test("the copy of a removed upload outlasts a refused message, and can be deleted", async () => {
  const remove = tool("remove", (_, { sessionId }) =>
    rmSync(join(defaultWorkspace({ tenant: "default", sessionId }), "a.txt")),
  );
  const server = { limits: { maxBodyBytes: 1_000 } };
  const page = await (await serve(agent([call("remove"), "Done."], [remove]), { server })).open("/", WIDE);
  await attach(page, "a.txt", "the first text");
  await say(page, "Go");
  await shows(page.getByRole("status"), "Completed");
  await attach(page, "a.txt", "refused");
  await say(page, "x".repeat(1_000));
  await page.locator(".composer").getByRole("alert").waitFor();
  await button(thread(page), "a.txt").click();
  await shows(panel(page), "the first text");
  await button(panel(page), "Delete a.txt").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await shows(panel(page), "a.txt is not there");
});

test("a list of files with text after it is read as the server reads it", async () => {
  const { page } = await (await serve(agent(["Ok."]))).watch("Sum\n\nFiles in the workspace:\n- a.csv\nBy month");
  await button(thread(page), "a.csv").waitFor();
  expect(await page.locator(".user > p").textContent()).toBe("Sum\nBy month");
});

test("tables, documents, drawings and code are shown", async () => {
  const page = await filesPage({
    "book.xlsx": workbook({
      First: [
        ["a", "b"],
        ["<b>x</b>", 1.5],
      ],
      Second: [["c"], ["y"]],
    }),
    "report.pdf": fixture("report.pdf"),
    "lease.docx": fixture("lease.docx"),
    "deck.pptx": fixture("deck.pptx"),
    "locked.pdf": fixture("locked.pdf"),
    "img/wide.svg": svg(31).replace("/>", ' onload="document.title=1"/>'),
    "out/图 1.png": picture(17, 9),
    "out/notes.md": "# Notes\n\n![a](图%201.png) ![b](../img/wide.svg) [the script](../run.py)",
    "run.py": "def main():\n    return '<b>'\n",
  });
  const shown = page.locator(".files > :nth-child(2)");
  await choose(page, "book.xlsx");
  await eventually(() => cells(shown)).toEqual(["a", "b", "<b>x</b>", "1.5"]);
  await button(shown, "Second").click();
  await eventually(() => cells(shown)).toEqual(["c", "y"]);
  await choose(page, "report.pdf");
  await eventually(async () => (await widths(shown)).filter((width) => width > 1000)).toHaveLength(3);
  await choose(page, "lease.docx");
  await framed(page).locator("table td").first().waitFor();
  await choose(page, "deck.pptx");
  await shows(shown, /^Page 1 of/);
  await choose(page, "locked.pdf");
  await shows(shown, "protected by a password");
  await choose(page, "wide.svg");
  await eventually(() => widths(shown)).toEqual([31]);
  await choose(page, "notes.md");
  await eventually(() => widths(shown)).toEqual([17, 31]);
  await button(shown, "the script").click();
  await eventually(() => shown.locator(".hljs-keyword").allTextContents()).toEqual(["def", "return"]);
  expect([await shown.locator("pre").innerText(), await page.title()]).toEqual([
    "def main():\n    return '<b>'",
    "TSManus",
  ]);
});

test("the first load has neither the panel nor the highlighter, and a code block fetches only the highlighter", async () => {
  const page = await (await serve(agent(["```python\nimport os\n```"]))).open("/", WIDE);
  const parts = () =>
    page.evaluate(() =>
      performance
        .getEntriesByType("resource")
        .flatMap(({ name }) => /assets\/(panel|files|highlight)/.exec(name)?.[1] ?? []),
    );
  await page.getByRole("textbox", { name: "Message" }).waitFor();
  expect(await parts()).toEqual([]);
  await say(page, "Go");
  await shows(thread(page).locator(".hljs-keyword"), "import");
  expect(await parts()).toEqual(["highlight"]);
});

test("5,000 files are a tree that draws what is in view, with a filter and a zip file", async () => {
  const names = Array.from({ length: 5_000 }, (_, index) => `part-${index % 50}/row-${index}.txt`);
  const page = await filesPage(Object.fromEntries(names.map((name) => [name, name])));
  const rows = page.locator(".tree .path");
  await shows(page, "5,000 files");
  await choose(page, "part-2 ");
  expect((await rows.allTextContents()).slice(2, 5)).toEqual(["part-2", "row-2.txt", "row-52.txt"]);
  await page.getByRole("searchbox", { name: "Filter files" }).fill("ROW");
  await shows(rows, "row-50.txt");
  await page.locator(".tree").evaluate((box) => box.scrollTo(0, box.scrollHeight));
  await shows(rows, "row-4999.txt");
  expect(await rows.count()).toBeLessThan(60);
  await page.getByRole("searchbox", { name: "Filter files" }).fill("row-499");
  await shows(page, "11 files");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, /matching files/).click()]);
  const zip = unzipSync(Buffer.concat(await (await download.createReadStream()).toArray()));
  expect(Object.keys(zip).sort()).toEqual(names.filter((name) => name.includes("row-499")).sort());
});

test("a file is deleted only after a second click", async () => {
  const page = await filesPage({ "a.txt": "first", "b.txt": "second" });
  const exists = () => existsSync(join(defaultWorkspace({ tenant: "default", sessionId: "s" }), "a.txt"));
  await button(page, "Delete a.txt").click();
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(exists()).toBe(true);
  await button(page, "Delete a.txt").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await eventually(() => page.locator(".tree .path").allTextContents()).toEqual(["b.txt"]);
  expect(exists()).toBe(false);
});

test("on a phone a file takes the chat's place, and the unsent text is there afterwards", async () => {
  const { open, runtime } = await serve(agent(["See [the table](a.csv)."]));
  putFiles("s", { "a.csv": `${"a long name,".repeat(9)}end\n${"text,".repeat(9)}text\n` });
  const { runId } = await runtime.run("a", "Go", { sessionId: "s" });
  const page = await open(`/#/runs/${runId}`, {
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    isMobile: true,
  });
  const box = page.getByRole("textbox", { name: "Message" });
  await box.fill("Unsent");
  await button(page, "the table").click();
  await shows(panel(page), "1 row");
  expect([await box.isVisible(), await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([
    false,
    390,
  ]);
  await button(panel(page), "Close").click();
  expect(await box.inputValue()).toBe("Unsent");
});
