import { existsSync, linkSync, lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { sqliteStore } from "tsmanus/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { filesIn, locateFile } from "../../src/server/session-files.js";
import { previewFile } from "../../src/toolkit/documents/preview.js";
import { pageAt } from "../../src/toolkit/mcp/browser/workspace-site.js";
import { readStart, writeAtomically } from "../../src/toolkit/workspace/disk.js";
import { openWorkspace } from "../../src/toolkit/workspace/workspace.js";
import { scratchDir } from "../support/environment.js";
import { enter, put, refusal, toolkit } from "./support.js";

const EDIT = { file_text: "x", old_str: "secret", new_str: "x", insert_line: 0 };
const WRITES = ["create", "str_replace", "insert", "undo_edit"];

test("no command follows a path out of the workspace", async () => {
  const { editor, root, outside } = toolkit();
  const secret = put(join(outside, "workspace-other/secret"), "secret");
  symlinkSync(secret, join(root, "file-link"));
  symlinkSync("../workspace-other", join(root, "folder-link"));
  symlinkSync("../workspace-other/new", join(root, "dangling"));
  symlinkSync("dangling", join(root, "chain"));
  symlinkSync("folder-link/../new", join(root, "up-after-link"));
  const links = [
    "file-link",
    "folder-link/secret",
    "folder-link/a/b",
    "dangling",
    "dangling/a",
    "chain",
    "up-after-link",
  ];
  for (const path of [secret, "..", "../workspace-other/secret", "a/../../new", "~/new", ...links]) {
    for (const command of ["view", ...WRITES]) {
      expect(await refusal(editor(command, path, EDIT))).toContain("outside the workspace");
    }
  }
  expect(readdirSync(join(outside, "workspace-other"))).toEqual(["secret"]);
  expect(readFileSync(secret, "utf8")).toBe("secret");
});

test("a store inside the workspace is hidden, though nobody listed it", async () => {
  const { editor, root } = toolkit();
  const store = sqliteStore(join(root, "data/runs.db"));
  onTestFinished(() => store.close?.());
  for (const path of ["data/runs.db", "data/runs.db-wal"]) {
    for (const command of ["view", "create"]) expect(await refusal(editor(command, path, EDIT))).toContain("protected");
  }
});

test("links that stay inside are followed, and stay links", async () => {
  const { editor, root, read, write } = toolkit();
  write("..data/real", "secret");
  symlinkSync("..data/real", join(root, "link"));
  symlinkSync("later", join(root, "dangling"));
  symlinkSync("loop", join(root, "loop"));
  await editor("str_replace", "link", EDIT);
  await editor("create", "dangling", EDIT);
  expect([read("..data/real"), read("later"), lstatSync(join(root, "link")).isSymbolicLink()]).toEqual([
    "x",
    "x",
    true,
  ]);
  expect(await refusal(editor("view", "loop"))).toContain("loop of symbolic links");
});

test("a workspace that is itself a link takes both spellings", async () => {
  const dir = scratchDir();
  put(join(dir, "real/a"), "text");
  symlinkSync("real", join(dir, "link"));
  const { editor } = toolkit({ workspace: join(dir, "link") });
  for (const path of ["link/a", "real/a"]) expect(await editor("view", join(dir, path))).toContain("text");
});

test("an edit does not reach through a hard link", async () => {
  const { editor, root, outside } = toolkit();
  const secret = put(join(outside, "secret"), "secret");
  linkSync(secret, join(root, "a"));
  await editor("create", "a", EDIT);
  expect(readFileSync(secret, "utf8")).toBe("secret");
});

test.runIf(process.platform === "linux")("a folder that became a link after its check is not entered", async () => {
  const { root, outside } = toolkit();
  put(join(outside, "other/secret"), "secret");
  symlinkSync(join(outside, "other"), join(root, "checked"));
  await expect(readStart({ path: join(root, "checked/secret"), name: "secret" }, 99)).rejects.toThrow("moved");
  for (const path of ["checked/new", "checked/folder/new"]) {
    await expect(writeAtomically(join(root, path), Buffer.from("x"))).rejects.toThrow("moved");
  }
  expect(readdirSync(join(outside, "other"))).toEqual(["secret"]);
});

test("the journal, keys and protected paths are hidden, under any name", async () => {
  const root = scratchDir();
  const { editor, write, call } = toolkit({
    workspace: root,
    protect: [join(root, "data/app.db")],
    undoDir: join(root, "u"),
  });
  const hidden = [
    ".env",
    ".env.local",
    ".tsmanus/tsmanus.db",
    "data/app.db",
    "data/app.db-wal",
    "keys/prod",
    "u/record",
  ];
  for (const name of [...hidden, ".env.example"]) write(name, "secret");
  symlinkSync("keys/prod", join(root, ".env.production"));
  symlinkSync(".env", join(root, "alias"));
  for (const path of [...hidden, "alias", ".ENV", ".env.new", ".TSManus/x", "data/app.db-journal"]) {
    for (const command of ["view", ...WRITES])
      expect(await refusal(editor(command, path, EDIT))).toContain("protected");
    expect(await refusal(call("terminate", { status: "success", files: [path] }))).toContain("protected");
  }
  expect(await editor("view", ".")).not.toMatch(/\.env \(|local|tsmanus|app\.db|keys\/prod|record/);
  expect(await editor("view", ".env.example")).toContain("secret");
});

test("files with keys are hidden at any depth", async () => {
  const { editor, write, call, root } = toolkit();
  const hidden = ["a/.env", "a/b/c/.ENV.local", "node_modules/p/.env"];
  for (const name of [...hidden, "keys"]) write(name, name === "keys" ? "" : "secret");
  symlinkSync("../keys", join(root, "a/.env.linked"));
  symlinkSync("a/.env", join(root, "alias"));
  for (const path of [...hidden, "a/.env.linked", "alias", "new/.env"]) {
    for (const command of ["view", ...WRITES])
      expect(await refusal(editor(command, path, EDIT))).toContain("protected");
  }
  write("a/.env.example", "secret");
  expect(await call("search_files", { pattern: "secret" })).toBe("a/.env.example:1: secret");
});

test("the config and a venv can be read but not written", async () => {
  const { editor, write, root } = toolkit();
  const names = ["tsmanus.config.ts", ".env/pyvenv.cfg", ".env/lib/a.pth"];
  for (const name of names) {
    write(name, "secret");
    expect(await editor("view", name)).toContain("secret");
  }
  for (const path of [...names, "tsmanus.config.mjs"]) {
    for (const command of WRITES) expect(await refusal(editor(command, path, EDIT))).toContain("not written");
  }
  await editor("create", ".gitignore", EDIT);
  expect(existsSync(join(root, ".gitignore"))).toBe(true);
});

test("no tool of the host reads inside a .git", async () => {
  const { editor, call, write, root } = toolkit();
  const names = [".git/config", "vendor/lib/.git/config", "node_modules/a/.git/modules/b/config", "bare/config"];
  for (const name of [...names, "bare/HEAD", "bare/objects/a", "bare/refs/a"]) write(name, "secret");
  symlinkSync(".git/config", join(root, "link"));
  const workspace = await openWorkspace(root);
  for (const path of [...names, ".git", "bare", "link"]) {
    expect(await refusal(editor("view", path))).toContain("Use git in bash");
    expect(await refusal(call("search_files", { pattern: "secret", path }))).toContain("Use git in bash");
    await expect(pageAt(workspace, path)).rejects.toThrow("is protected");
    await expect(locateFile({ workspace: root } as never, path)).rejects.toThrow();
    await expect(filesIn(root, path)).rejects.toThrow("is protected");
    expect((await previewFile(workspace, path)).text).toContain("is protected");
  }
  expect(await call("search_files", { pattern: "secret" })).not.toContain("secret");
  expect((await filesIn(root)).files).toEqual([]);
});

test("the current directory is protected where it lies deeper in the workspace", async () => {
  const { editor, write, root } = toolkit();
  write("apps/api/.env", "secret");
  mkdirSync(join(root, "apps/web"));
  enter(join(root, "apps/api"));
  expect(await refusal(editor("view", "apps/api/.env"))).toContain("protected");
  expect(await refusal(editor("create", "apps/api/tsmanus.config.mjs", EDIT))).toContain("protected");
  expect(await editor("create", "apps/web/tsmanus.config.mjs", EDIT)).toContain("Created");
});
