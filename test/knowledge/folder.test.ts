import { execFile } from "node:child_process";
import { mkdirSync, renameSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, vi } from "vitest";
import { readStart } from "../../src/toolkit/workspace/disk.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { fixture, word } from "../toolkit/documents-support.js";
import { folderOf, open, tenant, topicEmbedder, write } from "./support.js";

vi.mock("../../src/toolkit/workspace/disk.js", { spy: true });

const GBK = Buffer.from("c7a9cad5baf3c6dfccecc4dabfc9d2d4c9eac7ebcdcbbfeea1a3", "hex");
const CHINESE = "签收后七天内可以申请退款。";

it("reads each kind of file, with its page or heading", async () => {
  const { docs } = open();
  const page = (head, body) => Buffer.concat([Buffer.from(`${head}<h2>Help</h2><p>`), body]);
  const folder = folderOf({
    "a/report.PDF": fixture("report.pdf"),
    "lease.docx": word([["Terms", "Heading1"], ["Pets", "Heading2"], ["No iguanas."]]),
    "faq.html": "<title>FAQ</title><script>hidden()</script><h2>Hours</h2><p>We open at <a href='t.html'>nine</a>.",
    "gbk.txt": GBK,
    "gbk.html": page("<meta charset=gbk>", GBK),
    "notepad.md": Buffer.from("\ufeff# Keys\r\nUnder the mat.\r\n", "utf16le"),
    "empty.md": "",
    "sales.xlsx": fixture("sales.xlsx"),
    "~$lease.docx": "lock",
    ".git/x.md": "hidden",
  });
  expect(await docs.index({ tenant, folder })).toMatchObject({ failed: [], skipped: ["sales.xlsx"] });
  const found = (query) => docs.search({ tenant, query });
  expect(await found("利润")).toEqual([{ document: "a/report.PDF", page: 2, text: "第二页：利润增长" }]);
  expect(await found("iguana")).toMatchObject([{ document: "lease.docx", heading: "Terms > Pets" }]);
  expect(await found("nine")).toEqual([
    { document: "faq.html", heading: "FAQ > Hours", text: "We open at [nine](t.html)." },
  ]);
  expect(await found("退款")).toMatchObject([{ text: CHINESE }, { text: CHINESE }]);
  expect(await found("mat")).toEqual([{ document: "notepad.md", heading: "Keys", text: "Under the mat." }]);
  expect(await found("hidden")).toEqual([]);
});

it("reads only files that changed, and drops only its own deleted ones", async () => {
  const { docs, give, find } = open();
  const folder = folderOf({ "a.md": "tea one", "b.md": "tea two", "c.md": "tea three", "d.md": "tea four" });
  await docs.index({ tenant, folder });
  await docs.index({ tenant, folder: folderOf({ "a.md": "tea other" }), prefix: "wiki/" });
  await give({ given: "tea given" });
  // The size and the time of the last change stay the same.
  write(folder, { "a.md": "tea uno", "d.md": "tea four" });
  rmSync(join(folder, "b.md"));
  vi.mocked(readStart).mockClear();
  expect(await docs.index({ tenant, folder })).toMatchObject({ indexed: ["a.md"], removed: ["b.md"], unchanged: 2 });
  await docs.index({ tenant, folder });
  expect(vi.mocked(readStart).mock.calls.map(([{ name }]) => name)).toEqual(["a.md", "d.md"]);
  expect((await find("tea")).sort()).toEqual(["tea four", "tea given", "tea other", "tea three", "tea uno"]);
});

it("keeps the index when the folder is missing or empty, and takes it up at another path", async () => {
  const { docs, find } = open();
  const [folder, moved] = [folderOf({ "a.md": "tea" }), join(scratchDir(), "moved")];
  await docs.index({ tenant, folder });
  renameSync(folder, moved);
  await expect(docs.index({ tenant, folder })).rejects.toThrow("does not exist");
  mkdirSync(folder);
  await expect(docs.index({ tenant, folder })).rejects.toThrow("may not be mounted");
  expect(await find("tea")).toEqual(["tea"]);
  expect(await docs.index({ tenant, folder: moved })).toMatchObject({ indexed: [], unchanged: 1 });
});

it("names each file that it cannot read, keeps its earlier version, and indexes the rest", async () => {
  const { docs, find } = open();
  const folder = folderOf({ "cut.docx": word([["Earlier tea."]]), "sub/a.md": "Deeper tea." });
  await docs.index({ tenant, folder });
  rmSync(join(folder, "sub"), { recursive: true });
  symlinkSync(join(folder, "gone"), join(folder, "sub"));
  symlinkSync(join(folderOf({ "secret.md": "Foreign tea." }), "secret.md"), join(folder, "out.md"));
  symlinkSync(folder, join(folder, "loop"));
  write(folder, {
    "cut.docx": fixture("lease.docx").subarray(0, 5000),
    "locked.pdf": fixture("locked.pdf"),
    "login.pdf": "<html>Sign in</html>",
    "long.txt": "x ".repeat(1_000_001),
    "huge.txt": "",
    "nul.txt": "The café doesn’t open before nine.\0\nA refund costs £5.\n",
    "z.md": "Later tea.",
  });
  truncateSync(join(folder, "huge.txt"), 2 ** 26 + 1);
  const { failed, indexed } = await docs.index({ tenant, folder });
  expect(Object.fromEntries(failed.map(({ name, reason }) => [name, reason]))).toEqual({
    "cut.docx": expect.stringContaining("damaged"),
    "huge.txt": expect.stringContaining("64 MiB"),
    "locked.pdf": expect.stringContaining("password"),
    "login.pdf": expect.stringContaining("not of the kind"),
    "long.txt": expect.stringContaining("2000000 characters"),
    "nul.txt": expect.stringContaining("NUL"),
    "out.md": expect.stringContaining("out of the folder"),
    sub: expect.stringContaining("broken link"),
  });
  expect(indexed).toEqual(["z.md"]);
  expect((await find("tea")).sort()).toEqual(["Deeper tea.", expect.stringContaining("Earlier tea."), "Later tea."]);
});

it("takes a file's bytes", async () => {
  const { docs, find } = open();
  await docs.index({ tenant, documents: [{ name: "upload", bytes: new Uint8Array(GBK) }] });
  expect(await find("退款")).toEqual([CHINESE]);
});

it("goes on after its process was killed, and lets a process end without close", async () => {
  const folder = folderOf(Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`${n}.md`, `refund n${n}`])));
  const [storage, script] = [join(scratchDir(), "knowledge.db"), join(scratchDir(), "index.mjs")];
  writeFileSync(
    script,
    `import { knowledgeBase } from ${JSON.stringify(join(projectRoot, "dist/knowledge.js"))};
    const [storage, folder, fatal] = process.argv.slice(2);
    let calls = 0;
    const embed = async (texts) => (++calls == fatal && process.kill(process.pid, "SIGKILL"), texts.map(() => [1, 0, 0]));
    console.log(JSON.stringify(await knowledgeBase({ storage, embedder: { id: "topics", embed } }).index({ tenant: "acme", folder })));`,
  );
  const run = (fatal) => promisify(execFile)(process.execPath, [script, storage, folder, fatal]);
  await expect(run("3")).rejects.toMatchObject({ signal: "SIGKILL" });
  expect((await open({ storage, embedder: topicEmbedder() }).find("n39"))[0]).toBe("refund n39");
  expect(JSON.parse((await run("0")).stdout)).toMatchObject({ indexed: [], unchanged: 40, embedded: 24 });
});
