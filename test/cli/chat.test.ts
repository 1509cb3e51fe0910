import { lstatSync, mkdirSync, readdirSync, readlinkSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { repository } from "../projects/support.js";
import { until } from "../support/until.js";
import { BIN, call, inTurn, lastMessage, needsPython, project } from "./support.js";

const bash = (command) => call("bash", { command });
const whole = (request) => request.body.messages.at(-1).content;
const chat = (p, lines, ...flags) => p.run(["chat", "--yes", ...flags], { input: `${lines.join("\n")}\n` });

describe("/undo", () => {
  test("takes back what the editor, Python and bash did, keeps the user's changes, and tells the model once", async (context) => {
    needsPython(context);
    const p = await project(
      inTurn(
        call("str_replace_editor", { command: "create", path: "made/deep/new.txt", file_text: "x" }),
        call("python_execute", { code: "for name in 'a', 'later', 'between': open(name, 'wb').write(b'agent')" }),
        () => {
          for (const name of ["ws/between", "ws/users"]) p.write(name, "mine");
          return bash(
            "echo more >> between; chmod +x a; rm -r dir link; ln -s /tmp dir; mkdir -p empty/x; echo 1 > empty/x/y",
          );
        },
        "Done.",
        "Two.",
        "Three.",
      ),
    );
    for (const name of ["a", "later", "between", "dir/b"]) p.write(`ws/${name}`, `\0old ${name}`);
    mkdirSync(join(p.dir, "ws/empty"));
    symlinkSync("a", join(p.dir, "ws/link"));
    await chat(p, ["change"], "-w", "ws");
    p.write("ws/later", "mine");
    const { stderr } = await chat(p, ["/undo", "/undo", "two", "three"], "--continue");
    expect(stderr).toMatch(
      /Undid "change".*Restored:\n {2}ws\/a\n {2}ws\/dir\/b\n {2}ws\/link\nRemoved:.*afterwards:\n {2}ws\/between\n {2}ws\/later\n.*no file changes/s,
    );
    expect(readdirSync(join(p.dir, "ws"), { recursive: true }).sort()).toEqual([
      "a",
      "between",
      "dir",
      "dir/b",
      "empty",
      "later",
      "link",
      "users",
    ]);
    expect(["a", "dir/b", "later", "between"].map((name) => p.read(`ws/${name}`))).toEqual([
      "\0old a",
      "\0old dir/b",
      "mine",
      "minemore\n",
    ]);
    expect([lstatSync(join(p.dir, "ws/a")).mode & 0o100, readlinkSync(join(p.dir, "ws/link"))]).toEqual([0, "a"]);
    expect(p.read(`${/undone files are in (.*)/.exec(stderr)![1]}/a`)).toBe("agent");
    expect(whole(p.server.requests[4])).toMatch(
      /has undone.*before that turn: a, dir\/b, link.*Not undone: between, later/,
    );
    expect(whole(p.server.requests[5])).not.toContain("undone");
  });

  test("goes back a turn at a time, and what it took back is not committed", async () => {
    const script = [
      bash("echo 1 > a"),
      "1",
      bash("echo 2 > a; echo 2 > b"),
      "2",
      "3",
      call("git_commit", { message: "Go" }),
      "4",
    ];
    const p = await project(inTurn(...script));
    const repo = repository({ keep: "" }, p.dir);
    const { stderr } = await chat(p, ["one", "two", "talk", "/undo", "/undo", "commit"], "-w", ".");
    expect(stderr).toContain('The last turn has no file changes to undo. /undo again takes back "two".');
    expect([repo.lastCommit(), p.read("a"), repo.status()]).toEqual([["A a"], "1\n", []]);
  });

  test("leaves the large files of which it has no copy, and says so", async () => {
    const p = await project(inTurn(bash("echo x > old; truncate -s 40M new"), "Done."));
    p.write("ws/old", "");
    truncateSync(join(p.dir, "ws/old"), 40 << 20);
    const { stderr } = await chat(p, ["go", "/undo"], "-w", "ws", "--store", "runs.db");
    expect(stderr).toContain("Left as they are, since no copy was kept:\n  ws/new\n  ws/old\n");
    expect(readdirSync(join(p.dir, "ws"))).toEqual(["new", "old"]);
  });

  test("takes back a turn that Ctrl-C cut short", async (context) => {
    needsPython(context);
    const p = await project(inTurn(bash("echo 1 > a; sleep 100")));
    const terminal = p.terminal(["chat", "-w", "ws", "--yes"]);
    await terminal.sees("> ");
    terminal.type("go\r");
    await until(() => expect(p.has("ws/a")).toBe(true));
    terminal.type("\x03");
    await terminal.sees("cancelled");
    terminal.type("/undo\r");
    await terminal.sees("Removed:");
    expect(p.has("ws/a")).toBe(false);
  });
});

test("/help, /cost and /new reach no model, and --continue takes the last session", async () => {
  const p = await project(() => ({ text: "Hi.", usage: { input: 1000, output: 7 } }));
  expect(await p.run(["chat", "--continue"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no session to continue"),
  });
  const { stdout, stderr, code } = await chat(p, [
    "/help",
    "one",
    "/tmp is full",
    "/cost",
    "/NEW",
    "/cost",
    "three",
    "/nope",
    "/undo all",
  ]);
  expect([stdout, code]).toEqual(["Hi.\nHi.\nHi.\n", 1]);
  expect(stderr).toMatch(/\/file PATH .*\/undo .*\/cost .*\/new .*\/exit /s);
  expect(stderr).toContain("Last turn: tokens 1,000 in, 7 out\nSession, 2 turns: tokens 2,000 in, 14 out");
  expect(stderr).toMatch(/an empty workspace.*Nothing has been spent.*There is no command \/nope.*Type: \/undo/s);
  await p.run(["run", "four", "-c"]);
  expect(p.server.requests.map(({ body }) => body.messages.length)).toEqual([2, 4, 2, 4]);
  expect(p.server.requests[3].body.messages[1].content).toMatch(/^three/);
  expect((await p.run(["chat", "-c", "--session", "s"])).code).toBe(2);
});

test("--file and /file take folders, and paths as people type them", async () => {
  const p = await project();
  for (const name of [
    "data/a.csv",
    "data/sub/b.csv",
    "data/.env",
    "data/node_modules/x",
    "my notes.txt",
    "other/data/a.csv",
  ])
    p.write(name, name);
  for (let n = 0; n < 21; n++) p.write(`many/${n}.txt`, "");
  symlinkSync(join(p.dir, "my notes.txt"), join(p.dir, "data/link"));
  const lines = [
    "one",
    "/file my notes.txt",
    "/file 'my notes.txt' my\\ notes.txt data other/data",
    "/file nope",
    "two",
    "/file many",
    "three",
  ];
  const { stderr } = await chat(p, lines, "-f", "data/", "--session", "s");
  expect(stderr).toMatch(/not copied: data\/(link, data\/node_modules|node_modules, data\/link)\n.*Cannot use nope/s);
  expect(p.server.requests.map((request) => lastMessage(request).split("\n- ").slice(1))).toEqual([
    ["data/a.csv", "data/sub/b.csv"],
    ["my notes.txt", "data/a.csv", "data/sub/b.csv", "data-2/a.csv"],
    ["many/"],
  ]);
  expect(readdirSync(join(p.dir, ".tsmanus/workspaces/default/s/data"))).toEqual(["a.csv", "sub"]);

  p.write("big/file", "");
  truncateSync(join(p.dir, "big/file"), 3 * 2 ** 30);
  const refused = await p.run(["run", "go", "-f", "data", "-f", "big", "-w", "ws"]);
  expect([refused.code, p.has("ws"), refused.stderr]).toEqual([2, false, expect.stringContaining("more than 2 GiB")]);
});

test("a workspace's path is short, and one of an earlier release is still found and erased", async () => {
  const p = await project((request) => (request.index % 2 ? lastMessage(request) : bash("ls; echo 1 > made")));
  expect((await p.run(["run", "go", "-y"])).stderr).toMatch(/\n {2}\.tsmanus\/workspaces\/default\/ses_\w{10}\/made\n/);
  const old = ".tsmanus/workspaces/default-1080a60800d9e5bddc69f514/s-0f4657778ae14ff7aeeb2c21";
  p.write(`${old}/kept.txt`, "");
  expect((await p.run(["run", "go", "-y", "--session", "s"], { env: { TSMANUS_MEMORY: "off" } })).stdout).toContain(
    "kept.txt",
  );
  p.write(
    "erase.mjs",
    `import { createRuntime } from "${join(BIN, "../index.js")}";
    import { generalAgent } from "${join(BIN, "../manus.js")}";
    import { scriptedModel } from "${join(BIN, "../testing.js")}";
    const runtime = createRuntime({ agents: [generalAgent({ model: scriptedModel([]) })] });
    await runtime.erase({ sessionId: "s" }).finally(() => runtime.close());`,
  );
  expect([(await p.shell("node erase.mjs")).stderr, p.has(old)]).toEqual(["", false]);
  expect(readdirSync(join(p.dir, ".tsmanus/undo"))).toHaveLength(1);
});

describe("in a git repository", () => {
  async function inRepository() {
    const p = await project((request) =>
      request.index % 2 ? `Saw ${lastMessage(request)}` : call("search_files", {}),
    );
    repository({ "pkg/a.txt": "" }, p.dir);
    return p;
  }

  test("a command that cannot ask says how to work there", async () => {
    const p = await inRepository();
    expect(await p.run(["run", "go"])).toMatchObject({
      stdout: "Saw No files were found.\n",
      stderr: expect.stringContaining("pass: --workspace ."),
    });
    expect(await p.run(["run", "go", "-w", "."])).toMatchObject({
      stdout: "Saw pkg/a.txt\n",
      stderr: expect.not.stringContaining("--workspace"),
    });
  });

  test.for([
    ["y", "Saw pkg/a.txt"],
    ["n", "Saw No files"],
  ])("a terminal is asked, and answers %s", async ([key, seen], context) => {
    needsPython(context);
    const terminal = (await inRepository()).terminal(["run", "go"]);
    await terminal.sees("change the files here?");
    terminal.type(`${key}\r`);
    await terminal.sees(seen);
  });
});

test("a chat renders Markdown on a terminal only, and lets no escape sequence through", async (context) => {
  needsPython(context);
  const text = "**Sum** 2*3*4, 10~20% \x1b[2J&#27;[2J\x1b]0;title\x07end";
  const p = await project(inTurn(text, call("terminate", { status: "success", answer: "- `x`\x1b[2J" }), text));
  const terminal = p.terminal(["chat"]);
  await terminal.sees("> ");
  terminal.type("go\r");
  await terminal.sees("\x1b[1mSum\x1b[0m 2*3*4, 10~20% &#27;[2Jend\r\n");
  await terminal.sees("> ");
  terminal.type("go\r");
  await terminal.sees("• \x1b[36mx\x1b[0m\r\n");
  expect((await chat(p, ["go"])).stdout).toBe("**Sum** 2*3*4, 10~20% &#27;[2Jend\n");
});
