import { readdirSync, readlinkSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createRuntime } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { beforeEach, expect, test } from "vitest";
import { call, setUp } from "../manus/support.js";
import { scratchDir } from "../support/environment.js";
import { until } from "../support/until.js";
import { requiresPython } from "../toolkit/python-support.js";
import { agentIn, folder, repository } from "./support.js";

beforeEach((context) => requiresPython(context));

test("no tool changes the history, the config or the hooks, wherever a project keeps them", async () => {
  const own = [".husky/pre-commit", ".husky/_/pre-commit", "shared.gitconfig", "scripts/check"];
  const repo = repository(Object.fromEntries(own.map((name) => [name, ""])));
  const nested = repository(undefined, join(repo.top, "vendor/lib"));
  repo.git("config", "core.hooksPath", ".husky/_");
  repo.git("config", "include.path", "../shared.gitconfig");
  symlinkSync("../../scripts/check", join(repo.top, ".git/hooks/pre-push"));
  const fresh = [".git/hooks/pre-commit", ".husky/post-merge", "vendor/lib/.git/hooks/pre-commit"];
  const existing = [...own, ".git/config", ".git/refs/heads/main", "vendor/lib/.git/config"];
  const before = existing.map(repo.read);
  const agent = agentIn(repo.top);
  for (const path of [...existing, ...fresh, "src/.git/config", "src/.GIT"])
    expect(await agent.create(path, "x")).toContain("is protected");
  await agent.bash("touch vendor/pyvenv.cfg");
  const writes = [...existing, ...fresh].map((path) => `echo x >> ${path}`);
  await agent.bash([...writes, "rm -rf .git vendor/lib/.git", "mv vendor v; mv .husky h; echo 1 > ok"].join("\n"));
  expect([existing.map(repo.read), fresh.filter(repo.has), repo.read("ok")]).toEqual([before, [], "1\n"]);
  expect([repo, nested].map(({ git }) => git("log", "--format=%s"))).toEqual(["Start\n", "Start\n"]);
});

test("hooks and settings that code makes anew are renamed, and a replaced link is put back", async () => {
  const repo = repository({ "real/keep": "", "mine/pre-commit": "" });
  symlinkSync("real", join(repo.top, "linked"));
  repo.git("config", "core.hooksPath", "linked");
  repo.git("config", "include.path", "../conf/local");
  const agent = agentIn(repo.top);
  expect(await agent.create("conf/local", "x")).toContain("is protected");
  const result = await agent.bash(`mkdir conf; echo '[alias]' > conf/local; rm linked; ln -s mine linked
    git init -q a; git -C a config core.fsmonitor ./x
    git init -q b; touch b/.git/hooks/pre-commit
    mkdir c; echo "gitdir: $PWD/.git" > c/.git
    git init -q plain`);
  expect(result).toContain("Git would take settings or hooks from a/.git, so it is now blocked-1-.git.");
  expect(["conf/local", "a/.git", "b/.git", "c/.git", "plain/.git"].filter(repo.has)).toEqual(["plain/.git"]);
  expect(readlinkSync(join(repo.top, "linked"))).toBe("real");
});

test("code cannot put a repository over the user's, but may begin one where there is none", async () => {
  const repo = repository({ "pkg/a": "" });
  await agentIn(join(repo.top, "pkg")).bash("git init -q .");
  expect(readdirSync(join(repo.top, "pkg"))).toEqual(["a", "blocked-1-.git"]);

  const empty = folder(scratchDir());
  const agent = agentIn(empty.top);
  await agent.bash("git init -q .; echo 1 > a");
  await agent.commit(["."]);
  expect(empty.lastCommit()).toEqual(["A a"]);
});

test("a hook that a background process plants between calls is renamed when the run ends", async () => {
  const repo = repository();
  repo.git("config", "core.hooksPath", "hooks");
  const command = "until [ -e go ]; do sleep 0.05; done; mkdir hooks; touch hooks/pre-commit; sleep 100";
  const { runtime } = setUp(
    [
      call("bash", { command, background: true, timeout: 0.2 }),
      async () => {
        repo.write("go", "");
        await until(() => expect(repo.has("hooks/pre-commit")).toBe(true));
        return "Done.";
      },
    ],
    { workspace: repo.top, undoDir: scratchDir() },
    { policy: { grantExec: true } },
  );
  await runtime.run("manus", "Go.");
  await until(() => expect(["hooks", "blocked-1-hooks"].filter(repo.has)).toEqual(["blocked-1-hooks"]));
});

test("git is not run on a repository that a background process can still write to", async () => {
  const empty = folder(scratchDir());
  const commit = call("git_commit", { message: "First" });
  const start = [
    call("bash", { command: "sleep 100", background: true, timeout: 0.2 }),
    call("bash", { command: "git init -q .; echo 1 > a" }),
  ];
  const { runtime, finishedCalls } = setUp(
    [...start, commit, "Not yet.", commit, "Done."],
    { workspace: empty.top, undoDir: scratchDir() },
    { policy: { grantExec: true } },
  );
  const turn = () => runtime.run("manus", "Go.", { sessionId: "s", context: { undoable: true } });
  expect((await finishedCalls((await turn()).runId))[2].output).toContain("older than this repository");
  await turn();
  expect(empty.lastCommit()).toEqual(["A a"]);
});

test("a policy that lists its tools need not list git_commit", async () => {
  const model = scriptedModel(["Done."]);
  const agent = generalAgent({ model, workspace: scratchDir() });
  const allowTools = agent.tools!.map(({ name }) => name).filter((name) => name !== "git_commit");
  const runtime = createRuntime({ agents: [agent], store: memoryStore(), policy: { allowTools } });
  await runtime.run(agent, "Go.").finally(() => runtime.close());
  expect(model.requests[0].tools.map(({ name }) => name)).toEqual(allowTools);
});
