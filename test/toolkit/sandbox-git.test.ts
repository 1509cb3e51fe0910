import { execFileSync, spawn } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { withoutCredentials } from "../../src/toolkit/process/git/config.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { until } from "../support/until.js";
import { untilHeld } from "./python-support.js";
import { background, bash, ON_HOST, sandboxOf, session } from "./run-support.js";
import { put } from "./support.js";

beforeEach(() => void vi.stubEnv("XDG_CACHE_HOME", scratchDir()));
afterEach(() => vi.unstubAllEnvs());

const IDENTITY = ["user.name=A", "user.email=a@example.com", "protocol.file.allow=always"].flatMap((each) => [
  "-c",
  each,
]);
const git = (cwd, ...args) =>
  execFileSync("git", [...IDENTITY, ...args], { cwd, env: { PATH: process.env.PATH }, stdio: "pipe" }).toString();

const CREDENTIALS = `# was https://secret@example.com
[remote "origin"]
  url = https://me:secret@example.com/a.git
[http "https://example.com/"]
  extraheader = AUTHORIZATION: basic secret
[url "https://secret@example.com/"]
  insteadOf = https://example.com/
[credential]
  helper = store --file .git/credentials
`;

/** A monorepo with one commit, and credentials wherever git keeps them. */
function repository(top = join(scratchDir(), "the repo, 项目")) {
  for (const name of ["a.txt", "packages/应用/a.txt", "packages/other/a.txt"]) put(join(top, name), "one\n");
  put(join(top, ".gitignore"), "*.log\n.env\n");
  git(top, "init", "-b", "main");
  git(top, "add", ".");
  git(top, "commit", "-m", "First");
  appendFileSync(join(top, ".git/config"), CREDENTIALS);
  for (const name of [".git/credentials", ".env", "packages/other/notes.log"]) put(join(top, name), "secret");
  return top;
}

function worktree(top) {
  git(top, "worktree", "add", "-b", "topic", `${top}-topic`);
  return `${top}-topic`;
}

function submodule(top) {
  git(top, "submodule", "add", repository(), "vendor/lib");
  git(join(top, "vendor/lib"), "remote", "set-url", "origin", "https://secret@example.com/a.git");
  return join(top, "vendor/lib");
}

const LAYOUTS = {
  "a repository": (top) => [submodule(top), git(top, "commit", "--amend", "-m", "First"), top][2],
  "a worktree": worktree,
  "a package": (top) => [git(top, "gc"), git(top, "update-index", "--split-index"), join(top, "packages/应用")][2],
  "a worktree's package": (top) => join(worktree(top), "packages/应用"),
  "a submodule": submodule,
};

describe.each(["bubblewrap", "container"])("in %s", (kind) => {
  test.for(Object.keys(LAYOUTS))(
    "git in %s can be read, but not changed, and shows no credential",
    async (layout, context) => {
      const sandbox = sandboxOf(context, kind);
      const top = repository();
      const workspace = LAYOUTS[layout](top);
      const state = () =>
        git(workspace, "for-each-ref") + git(workspace, "config", "-l") + git(workspace, "ls-files", "-t");
      const before = state();
      const [read, written, searched] = await session({ sandbox, workspace }).run([
        bash(`echo two > a.txt; touch b.txt c.log
        git log --format=%s; git branch --show-current; git status -s; git diff | grep '^[+-][ot]'; git remote get-url origin`),
        bash(`common=$(git rev-parse --git-common-dir)
        for each in "git -c user.name=A -c user.email=a@a commit -qam x" "git config a.b c" "git branch x" "git update-ref -d HEAD"
        do $each 2>/dev/null && echo "$each"; done
        mkdir -p "$common/hooks" && touch "$common/hooks/pre-commit" && echo hook; rm -rf "$common"; git log --format=%s`),
        bash(`git config -l; grep -rs secret "${top}" "${top}-topic" /run; echo end`),
      ]);
      const branch = layout.includes("worktree") ? "topic" : "main";
      expect(read.split("\n[")[0]).toBe(`First\n${branch}\n M a.txt\n?? b.txt\n-one\n+two\nhttps://example.com/a.git`);
      expect(written).not.toMatch(/^(git |hook)/m);
      expect(written).toMatch(/^First$/m);
      expect(state()).toBe(before);
      expect(searched).toContain("core.repositoryformatversion");
      // In the repository itself, that file is one of the workspace's.
      expect(searched.replace(layout === "a repository" ? /.*notes.log:secret/ : "", "")).not.toContain("secret");
    },
  );
});

test("a commit on the host is seen by the next call, and ends no background process", async (context) => {
  const workspace = join(repository(), "packages/other");
  const onHost = () => git(workspace, "commit", "-am", "Second");
  const { run } = session({ sandbox: sandboxOf(context, "bubblewrap"), workspace, onHost });
  const results = await run([
    background("sleep 100", { timeout: 0.1 }),
    bash("echo two > a.txt"),
    ON_HOST,
    bash("git log --format=%s; git status -s"),
    bash(undefined, { output: 1, timeout: 0.6 }),
  ]);
  expect(results.slice(3)).toEqual(["Second\nFirst\n", "[Process 1 is running.]"]);
});

test("a .git that code makes in a package is set aside after a kill -9 of the host", async (context) => {
  sandboxOf(context, "bubblewrap");
  const workspace = join(repository(), "packages/other");
  const script = `import { generalAgent } from "tsmanus/manus";
    const { tools } = generalAgent({ model: { generate() {} }, ...${JSON.stringify({ workspace, undoDir: scratchDir() })} });
    await tools.find((tool) => tool.name === "bash").execute({ command: "git init; touch a.held; sleep 100" }, {});`;
  const host = spawn(process.execPath, ["--input-type=module", "-e", script], { cwd: projectRoot, stdio: "inherit" });
  onTestFinished(() => void host.kill("SIGKILL"));
  await untilHeld(workspace, "a");
  host.kill("SIGKILL");
  await until(() => expect(readdirSync(workspace).sort().join()).toMatch(/^a.held,a.txt,blocked-\d+-\.git,/));
});

test("a repository that is not the workspace's own stays out", async (context) => {
  const sandbox = sandboxOf(context, "bubblewrap");
  const [top, home] = [repository(), repository()];
  worktree(top);
  vi.stubEnv("HOME", home);
  put(join(top, "work/.gitkeep"), "");
  git(top, "add", "work");
  const pointing = (path) => join(put(join(scratchDir(), ".git"), `gitdir: ${path}\n`), "..");
  const planted = scratchDir();
  git(planted, "init");
  put(join(planted, ".git/commondir"), join(top, ".git"));
  mkdirSync(join(top, ".tsmanus/workspaces/s"), { recursive: true });
  const workspaces = [
    ...["work", "tenants/a", ".tsmanus/workspaces/s"].map((name) => join(top, name)),
    join(home, "packages/other"),
    pointing(join(top, ".git")),
    pointing(git(`${top}-topic`, "rev-parse", "--absolute-git-dir").trim()),
    planted,
  ];
  for (const workspace of workspaces) {
    const [result] = await session({ sandbox, workspace }).run([bash("git log --all --format=%s")]);
    expect(result, workspace).toMatch(/fatal: (not a git repository|Invalid path)/);
  }
});

test("whatever a URL's login or query holds, git reads the copy of the config and finds neither", () => {
  const noise = fc.string({ unit: fc.constantFrom(...'a:@/?#"\\\n ;[]%é'), maxLength: 5 });
  const forms = [
    (secret) => `https://${secret}@example.com/a.git`,
    (secret) => `https://example.com/a.git?token=${secret}`,
    (secret) => `me:${secret}@example.com:a.git`,
    (secret) => `ext::login ${secret}`,
  ];
  const url = fc.tuple(fc.constantFrom(...forms), noise, noise).map(([form, a, b]) => form(`${a}SECRET${b}`));
  const urls = fc.sample(url, { seed: 1, numRuns: 2000 });
  const settings: any = urls.flatMap((each) => [
    ["remote.origin.url", each],
    [`remote.${each.replaceAll("\n", "")}.promisor`, "true"],
    ["alias.up", each],
  ]);
  const file = put(
    join(scratchDir(), "config"),
    withoutCredentials([...settings, ["remote.b.url", "git@example.com:a.git"]]),
  );
  expect(readFileSync(file, "latin1")).not.toContain("SECRET");
  expect(git("/", "config", "-f", file, "-z", "--get-all", "remote.origin.url").split("\0")).toHaveLength(2001);
  expect(git("/", "config", "-f", file, "remote.b.url")).toBe("git@example.com:a.git\n");
});
