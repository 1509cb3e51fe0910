// Does the README's job several times, each in an empty folder and with the default settings, and counts the right reports.
// usage: node bench/agents/readme-job.mjs en|zh|console [RUNS]    with no key set, the local model does it
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const BIN = fileURLToPath(new URL("../../dist/bin.js", import.meta.url));
const TABLE = fileURLToPath(new URL("../../examples/sales.csv", import.meta.url));
const GOALS = { en: "Sum the amount column and write report.md", zh: "汇总 amount 列，把结果写进 report.md" };
const TOTAL = /(?<![\d.,])9,?500(\.0+)?(?![.,]?\d)/;
const PATIENCE_MS = 600_000;

const [where, runs = 10] = process.argv.slice(2);
if (!["en", "zh", "console"].includes(where)) {
  console.error("usage: node bench/agents/readme-job.mjs en|zh|console [RUNS]");
  process.exit(2);
}

async function byCommand(cwd) {
  const args = [BIN, "run", GOALS[where], "--file", TABLE, "--workspace", "workspace"];
  const { stdout, stderr } = spawn(process.execPath, args, { cwd, stdio: ["ignore", "pipe", "pipe"] });
  return (await Promise.all([text(stderr), text(stdout)])).join("");
}

async function byConsole(cwd) {
  const server = spawn(process.execPath, [BIN, "serve", "--port", "0", "--model", "local"], { cwd });
  const exited = once(server, "exit");
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
  try {
    server.stdout.resume();
    const url = await new Promise((resolve, reject) => {
      createInterface(server.stderr).on(
        "line",
        (line) => line.includes("Listening on") && resolve(line.split(" ").at(-1)),
      );
      exited.then(() => reject(new Error("The server did not start.")));
    });
    const page = await browser.newPage({ reducedMotion: "reduce" });
    await page.goto(url);
    await page.locator("input[type=file]").setInputFiles(TABLE);
    await page.getByRole("textbox", { name: "Message" }).fill(GOALS.en);
    await page.keyboard.press("Enter");
    const ended = page.getByRole("status").getByText(/Completed|Failed|Waiting/);
    await ended.first().waitFor({ timeout: PATIENCE_MS });
    return await page.locator(".thread").innerText();
  } finally {
    await browser.close();
    server.kill();
    await exited;
  }
}

let right = 0;
for (let run = 1; run <= runs; run++) {
  const cwd = mkdtempSync(join(tmpdir(), "tsmanus-bench-"));
  const begunAt = performance.now();
  const shown = await (where === "console" ? byConsole : byCommand)(cwd);
  const path = readdirSync(cwd, { recursive: true }).find((each) => each.endsWith("/report.md"));
  const report = path ? readFileSync(join(cwd, path), "utf8") : "";
  const isRight = TOTAL.test(report);
  right += Number(isRight);
  const seconds = Math.round((performance.now() - begunAt) / 1000);
  console.log(`${shown}\n== ${run}: ${isRight ? "right" : "wrong"}, ${seconds} s, ${JSON.stringify(report)}`);
  rmSync(cwd, { recursive: true });
}
console.log(`== ${where}: ${right} of ${runs} right`);
