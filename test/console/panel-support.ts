import { join } from "node:path";
import { defaultWorkspace } from "tsmanus/manus";
import { put } from "../toolkit/support.js";
import { agent, button, serve } from "./support.js";

export const WIDE = { viewport: { width: 1500, height: 900 } };

export const panel = (page) => page.getByRole("complementary", { name: "Results" });
/** The page of the workspace, inside the frame that holds it. */
export const framed = (page) => page.frameLocator("iframe").frameLocator("iframe");

export function putFiles(sessionId, files) {
  const folder = defaultWorkspace({ tenant: "default", sessionId });
  for (const [name, content] of Object.entries(files)) put(join(folder, name), content);
}

/** The Files tab of a session that has these files. `files` may be a function of the console's origin. */
export async function filesPage(files, options = {}) {
  const { runtime, open } = await serve(agent(["Ok."]), options);
  const { runId } = await runtime.run("a", "Go", { sessionId: "s" });
  const page = await open(`/#/runs/${runId}`);
  putFiles("s", typeof files === "function" ? files(new URL(page.url()).origin) : files);
  await page.getByRole("link", { name: "Files", exact: true }).click();
  return page;
}

export const choose = (page, name) => button(page.locator(".tree"), new RegExp(`^${name}`)).click();
