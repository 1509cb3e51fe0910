import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { type Browser, chromium } from "playwright-core";
import { createRuntime, defineAgent } from "tsmanus";
import { createHandler } from "tsmanus/server";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { afterAll, beforeEach, expect, onTestFinished } from "vitest";
import { requires, scratchDir } from "../support/environment.js";
import { enter } from "../toolkit/support.js";

const executablePath = process.env.CHROMIUM ?? "/usr/bin/chromium";
const PATIENCE_MS = 20_000;

/** One red pixel. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==",
  "base64",
);

let browser: Browser | undefined;

/** Call it at the top of a file whose tests open pages. */
export function useBrowser() {
  beforeEach(async (context) => {
    requires(context, existsSync(executablePath), "Chromium at /usr/bin/chromium, or where CHROMIUM says");
    // Without a UTF-8 locale, Chromium cannot give a download a Chinese name.
    browser ??= await chromium.launch({ executablePath, env: { ...process.env, LC_ALL: "C.UTF-8" } });
    enter(scratchDir());
  });
  afterAll(() => browser?.close());
}

export function agent(script, tools: any[] = [], settings = {}) {
  return defineAgent({ name: "a", instructions: "Be brief.", model: scriptedModel(script), tools, ...settings });
}

/** The real server and the built console, on a port of their own. */
export async function serve(agents, { server: options = {}, ...rest }: any = {}) {
  const runtime = createRuntime({ agents: [agents].flat(), store: memoryStore(), ...rest });
  const handler = createHandler(runtime, { drainMs: 0, ...options });
  const server = createServer(handler.listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  const origin = `http://127.0.0.1:${port}`;
  const goOffline = () => server.close().closeAllConnections();
  onTestFinished(async () => {
    goOffline();
    await handler.close();
    await runtime.close({ timeoutMs: 0 });
  });
  return {
    runtime,
    goOffline,
    goOnline: () => server.listen(port, "127.0.0.1"),
    open: (path = "/", settings = {}) => openPage(origin, path, settings),
    /** Starts a run of the first agent, and opens its page. */
    async watch(input = "Go", settings = {}) {
      const run = await runtime.start([agents].flat()[0], input);
      return { run, page: await openPage(origin, `/#/runs/${run.id}`, settings) };
    },
  };
}

/** The test fails if the page throws, breaks its content security policy, or asks another origin for anything. */
async function openPage(origin, path, settings) {
  const context = await browser!.newContext({ locale: "en-US", reducedMotion: "reduce", ...settings });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults: string[] = [];
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin !== origin && faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(origin + path);
  return page;
}

export const eventually = (read) => expect.poll(read, { timeout: PATIENCE_MS });
export const button = (scope, name) => scope.getByRole("button", { name, exact: typeof name === "string" });
export const link = (scope, name) => scope.getByRole("link", { name });
export const thread = (page) => page.locator(".thread");
export const shows = (scope, text) => scope.getByText(text).first().waitFor();
export const hasStatus = (page, status) => shows(page.getByRole("status"), status);

/** For `page.route`: the server gets the request, and the page no answer. */
export const loseReply = (route) => route.fetch().then(() => route.abort());

export async function say(page, text) {
  await page.getByRole("textbox", { name: "Message" }).fill(text);
  await page.keyboard.press("Enter");
}

export async function downloaded(page, control) {
  const [download] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return { name: download.suggestedFilename(), text: (await (await download.createReadStream()).toArray()).join("") };
}
