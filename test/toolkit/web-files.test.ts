import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { fetchTool } from "../../src/toolkit/web/fetch-tool.js";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { site } from "../support/site.js";
import { fixture, picture } from "./documents-support.js";
import { refusal, toolkit, use } from "./support.js";

async function served(body, type = "application/octet-stream", options = {}) {
  const server = await site((_request, response) => response.writeHead(200, { "content-type": type }).end(body));
  const kit = toolkit({ webFetch: { allow: [server.host], ...options } });
  return { ...server, ...kit, get: (rest = {}) => kit.call("web_fetch", { url: `${server.url}/d/file`, ...rest }) };
}

test.each([
  ["report.pdf", "application/pdf", "--- Page 2 ---\n第二页：利润增长"],
  ["lease.docx", "application/octet-stream", "| Water |  | 12 |"],
  ["deck.pptx", "application/zip", "--- Slide 2 ---\nSecond 第二"],
  ["sales.xlsx", "text/html", '600,item number 600\n--- Sheet "Rates" (hidden) ---'],
])("%s is read, served as %s", async (name, type, expected) => {
  expect(await (await served(fixture(name), type)).get()).toContain(expected);
});

test("an image is given as one, and another binary file points to save_as", async () => {
  expect((await (await served(picture(9, 9), "image/png")).get())[1].mediaType).toBe("image/png");
  expect(await refusal((await served("x", "video/mp4")).get())).toContain("Give save_as");
});

describe("save_as", () => {
  test("is a write that saves the exact bytes, past the limit of a page, and can be undone", async () => {
    const body = Buffer.from(`a;b\n${"1;2\n".repeat(1_500_000)}`);
    const { get, tool, write, bytes, read, editor } = await served(body, "text/csv");
    expect([{ save_as: "a" }, {}].map(tool("web_fetch").effect)).toEqual(["write", "read"]);
    write("in/a.csv", "mine");
    expect(await get({ save_as: "in/a.csv" })).toMatch(/It replaced a file.*1500000 rows.\nColumns: \["a", "b"\]/s);
    expect(bytes("in/a.csv").equals(body)).toBe(true);
    await get({ save_as: "in/a.csv" });
    await editor("undo_edit", "in/a.csv");
    expect(read("in/a.csv")).toBe("mine");
  });

  test.each([".env", ".git/hooks/pre-commit", "tsmanus.config.mjs", "../out", "folder/"])(
    "refuses %s before it connects",
    async (path) => {
      const { get, root, sockets } = await served("x");
      expect(await refusal(get({ save_as: path }))).toMatch(/protected|outside|is a folder/);
      expect([sockets, readdirSync(root)]).toEqual([[], []]);
    },
  );

  test("keeps to the workspace's size", async () => {
    const { url, host, root, outside } = await served(Buffer.alloc(600_000, "a"));
    const files = {
      workspaceOf: () => openWorkspace(root),
      undoDir: `${outside}/undo`,
      sandboxLimits: { workspaceMb: 1 },
    };
    const tool = fetchTool({ allow: [host] }, files);
    await use(tool, { url, save_as: "a" });
    expect(await refusal(use(tool, { url, save_as: "b" }))).toContain("limit of 1 MB");
    expect(readdirSync(root)).toEqual(["a"]);
  });

  test("saves no part of a body that is too large, and no such document is read", async () => {
    const { get, root } = await served(fixture("report.pdf"), "application/pdf", { maxBytes: 1000 });
    for (const rest of [{ save_as: "a.pdf" }, {}]) expect(await refusal(get(rest))).toContain("limit of 1000 bytes");
    expect(readdirSync(root)).toEqual([]);
  });
});

test("a list of links beside the main text is kept, and menus are counted", async () => {
  const years = Array.from({ length: 30 }, (_, n) => 1990 + n);
  const { get, url } = await served(
    `<title>Port</title><nav><a href=/about>About</a><a href=/jobs>Jobs</a></nav>
    <article><p>${"The harbour was dredged in spring, and larger ships have called since. ".repeat(40)}<a href="/kept_(1)">Kept</a></article>
    <div class="related sidebar"><ul>${years.map((year) => `<li><a href="${year}.xlsx">Figures ${year}</a>`).join("")}</ul></div>`,
    "text/html",
  );
  const page = await get();
  for (const year of years) expect(page).toContain(`[Figures ${year}](${url}/d/${year}.xlsx)`);
  expect(page.match(/Kept/g)).toHaveLength(1);
  expect(page).toMatch(/\[2 more links are left out.*whole_page.*\]$/);
  expect(await get({ whole_page: true })).not.toContain("left out");
});

test("downloads in a sidebar, links that are pictures, frames and a page of menus alone are listed", async () => {
  const article = `<article><p>${"The harbour was dredged in spring, and larger ships have called since. ".repeat(40)}</article>`;
  const { get, url } = await served(
    `<title>Port</title>${article}<aside><a href=/about>About</a><a href="2024.xlsx?v=2"><img alt="Figures" src=x.png></a></aside>
    <map><area href=north alt=North></map>`,
    "text/html",
  );
  expect(await get()).toContain(`- [Figures](${url}/d/2024.xlsx?v=2)\n- [North](${url}/d/north)\n\n[1 more link is`);
  const frames = await served("<frameset><frame src=list.html title=List></frameset>", "text/html");
  expect(await frames.get()).toContain(`[List](${frames.url}/d/list.html)`);
  const menu = await served("<nav><a href=/a>First</a><a href=/b>Second</a></nav>", "text/html");
  expect(await menu.get()).toContain(`[Second](${menu.url}/b)`);
});
