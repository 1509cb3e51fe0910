import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { requires, scratchDir } from "../support/environment.js";
import { chunk, DONE } from "../support/model-server.js";
import { until } from "../support/until.js";
import { BIN, call, inTurn, lastMessage, needsPython, printedCommands, project } from "./support.js";

const SUM = `import csv
total = sum(int(row["金额"]) for row in csv.DictReader(open("销售.csv", encoding="utf-8-sig")))
open("report.md", "w").write(f"Total: {total}")
open("chart.txt", "w").write("#" * total)
print(total)`;

const create = (path) => call("str_replace_editor", { command: "create", path, file_text: path });
const view = (path) => call("str_replace_editor", { command: "view", path });

test("sums a file with Python: the answer on stdout, the progress and the files on stderr", async (context) => {
  needsPython(context);
  const p = await project(
    inTurn({ reasoning: "Pondering.", text: "I will sum it.", ...call("python_execute", { code: SUM }) }, (request) =>
      call("terminate", { status: "success", answer: `总计 ${lastMessage(request).trim()}`, files: ["report.md"] }),
    ),
  );
  p.write("销售.csv", "\ufeff品名,金额\r\n茶,3\r\n米,4\r\n");
  const { code, stdout, stderr } = await p.run(["run", "Sum", "it", "--file", "销售.csv", "-w", "out", "--yes"]);

  expect({ code, stdout }).toEqual({ code: 0, stdout: "总计 7\n[Created: chart.txt, report.md]\n" });
  expect(p.read("out/report.md")).toBe("Total: 7");
  expect(lastMessage(p.server.requests[0])).toBe("Sum it\n\nFiles in the workspace:\n- 销售.csv");
  expect(stderr).toMatch(/Pondering\.\nI will sum it\.\n.*-> python_execute\n.*<- python_execute \S+\n {4}7\n/s);
  expect(stderr).toMatch(
    /Files:\n {2}out\/report.md\n {2}out\/chart.txt\ncompleted · 2 steps · \S+ · tokens 20 in, 10 out\n$/,
  );
  expect(stderr).not.toContain("\x1b");

  const [{ runId }] = await p.json(["runs"]);
  const shown = await p.run(["show", runId, "--full"]);
  expect(shown.stdout).toMatch(/> Sum it.*Pondering.*print\(total\).*总计 7.*out\/report.md\ncompleted · 2 steps/s);
});

test("text shows as it comes, and once where both outputs lead to one place", async () => {
  let finish;
  const p = await project((_request, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(chunk({ content: "First, " }));
    finish = () => response.end(chunk({ content: "second." }, "stop") + DONE);
  });
  const env = { LLM_API_KEY: `sk-${"k".repeat(60)}` };
  const ended = p.shell(`node ${BIN} run hi >log 2>&1`, { env });
  await until(() => expect(p.read("log")).toContain("First, "));
  finish();
  expect((await ended).code).toBe(0);
  expect(p.read("log").split("\n").slice(1, -2)).toEqual(["First, second."]);
});

test("a reply that breaks off is marked as void, and stays out of the answer", async () => {
  const p = await project(
    inTurn((_request, response) => {
      response.writeHead(200, { "content-type": "text/event-stream" }).end(chunk({ content: "It is 41\x1b]" }));
    }, "It is 42."),
  );
  const { code, stdout, stderr } = await p.run(["run", "hi"]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: "It is 42.\n" });
  expect(stderr).toMatch(/It is 41\nTrying again in \S+; ignore the unfinished reply above.*\nIt is 42.\n/);
});

test("no output carries an escape sequence or a key, however the stream is cut", async () => {
  const key = "sk-0123456789abcdefghij";
  const text = `a\x1b[2Jb\x1b]0;title\x07c\u202ed\re\x9b1mf ${key}`;
  const p = await project(() => ({ text: [...text] }));
  const options = { env: { LLM_API_KEY: key } };
  const ran = await p.run(["run", "goal\x1b[31m"], options);
  expect(ran.stdout).toBe("abcdef [LLM_API_KEY]\n");
  expect(ran.stderr).toContain("\nabcdef [LLM_API_KEY]\n");

  const [{ runId, text: stored }] = await p.json(["runs"], options);
  expect(stored).toBe(text.replace(key, "[LLM_API_KEY]"));
  for (const args of [["runs"], ["show", runId], ["show", runId, "--json"]]) {
    const { stdout } = await p.run(args, options);
    expect(stdout).toContain("goal");
    expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e|sk-0123/u);
  }
});

test("--json prints the result alone, and - reads the goal", async () => {
  const p = await project((request) => `Got ${lastMessage(request)}`);
  const { code, stdout, stderr } = await p.run(["run", "-", "--json", "--session", "s1"], { input: "\ufeff你好\r\n" });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(JSON.parse(stdout)).toEqual({
    runId: expect.stringMatching(/^run_/),
    sessionId: "s1",
    status: "completed",
    text: "Got 你好",
    usage: { input: 10, output: 5 },
    requests: [],
  });
});

test("a limit exits 1, and the printed command goes on from another folder, in the same workspace", async () => {
  const undo = call("str_replace_editor", { command: "undo_edit", path: "a.txt" });
  const edit = call("str_replace_editor", { command: "str_replace", path: "a.txt", old_str: "a.", new_str: "b." });
  const p = await project(inTurn(create("a.txt"), edit, undo, "Done."));
  const first = await p.run(["run", "go", "--max-steps", "2", "--store", "sqlite:it's here.db", "-w", "ws"]);
  expect({ code: first.code, stdout: first.stdout }).toEqual({ code: 1, stdout: "" });
  expect(first.stderr).toContain("failed (max_steps)");
  expect(p.read("ws/a.txt")).toBe("b.txt");

  const second = await p.shell(printedCommands(first.stderr, "resume")[0], { cwd: scratchDir() });
  expect({ code: second.code, stdout: second.stdout }).toEqual({ code: 0, stdout: "Done.\n" });
  expect(p.read("ws/a.txt")).toBe("a.txt");
  expect(second.stderr).toContain(`Files:\n  ${join(p.dir, "ws/a.txt")}\ncompleted · 4 steps`);
  expect(second.stderr).not.toContain('command="create"');
});

test("--token-budget ends a run, and resume raises it", async () => {
  const p = await project(inTurn({ ...view("."), usage: { input: 5000, output: 5 } }, "Done."));
  const failed = await p.json(["run", "go", "--token-budget", "4000"]);
  expect(failed).toMatchObject({ status: "failed", reason: "token_budget" });
  expect(await p.json(["resume", failed.runId, "--token-budget", "90000"])).toMatchObject({ text: "Done." });
});

test("giving up is exit 1, with the agent's reason", async () => {
  const p = await project(() => call("terminate", { status: "failure", answer: "No data." }));
  expect(await p.run(["run", "go"])).toMatchObject({ code: 1, stdout: "No data.\n" });
});

test("a later run in the session has its history and its workspace", async () => {
  const p = await project(inTurn(create("note.txt"), "Made.", view("note.txt"), lastMessage));
  await p.run(["run", "make", "--session", "会话", "--workspace", "ws"]);
  const { stdout, stderr } = await p.run(["run", "read", "--session", "会话"]);
  expect(stdout).toMatch(/1\tnote.txt/);
  expect(p.has("ws/note.txt")).toBe(true);
  expect(stderr).not.toContain("Files:");
  expect(p.server.requests[2].body.messages[1].content).toMatch(/^make\n\n\[runtime] Today is/);
});

test("a store inside the workspace is out of the tools' reach, and is no produced file", async () => {
  const p = await project(inTurn(create("runs.db"), call("terminate", { status: "success", answer: "No." })));
  const { code, stderr } = await p.run(["run", "go", "-w", ".", "--store", "runs.db"]);
  expect(code).toBe(0);
  expect(lastMessage(p.server.requests[1])).toMatch(/protected/);
  expect(stderr).not.toContain("Files:");
  expect(await p.json(["runs", "--store", `file://${p.dir}/runs.db`])).toHaveLength(1);
});

test("a reader that leaves is no error", async () => {
  const p = await project(() => "line\n".repeat(50_000));
  const { child, done } = p.start(["run", "go"], { input: "" });
  child.stdout.destroy();
  const { code, stderr } = await done;
  expect(code).toBe(0);
  expect(stderr).not.toMatch(/EPIPE|error/i);
});

test("an answer that cannot be written is no success", async (context) => {
  requires(context, existsSync("/dev/full"), "/dev/full");
  const { code, stderr } = await (await project()).shell(`node ${BIN} run go >/dev/full`);
  expect(code).toBe(1);
  expect(stderr).toMatch(/error: Cannot write the output: ENOSPC.*\n$/);
});

test("a piped chat takes a turn for each line, in one session", async () => {
  const p = await project((request) => `${request.body.messages.length}: ${lastMessage(request)}`);
  const { code, stdout } = await p.run(["chat"], { input: "\ufeffone\r\n\r\ntwo\n/exit\nthree\n" });
  expect({ code, stdout }).toEqual({ code: 0, stdout: "2: one\n4: two\n" });
});

test("runs filters and pages", async () => {
  const p = await project();
  const made = (await p.run(["chat", "--json"], { input: "a\nb\nc\n" })).stdout.trim().split("\n");
  const [a, b, c] = made.map((line) => JSON.parse(line).runId);
  const page = await p.run(["runs", "--limit", "2"]);
  expect(page.stdout.match(/run_\w+/g)).toEqual([c, b]);
  expect(page.stderr).toContain(`--before ${b}`);
  expect(await p.json(["runs", "--before", b])).toMatchObject([{ runId: a }]);
  expect(await p.json(["runs", "--status", "failed"])).toEqual([]);
});

test("a key does not reach the config's extensions, which keep the config's own rules too", async () => {
  const key = "sk-0123456789abcdef";
  const p = await project(() => ({ text: ["It is sk-01234", "56789abcdef, hush."] }));
  const listener = `{ name: "log", onEvent: (event) => event.type === "context.briefed" || appendFileSync("log", event.text ?? "") }`;
  p.write(
    "tsmanus.config.mjs",
    `import { appendFileSync } from "node:fs"; export default { redact: ["hush"], extensions: [${listener}] };`,
  );
  await p.run(["run", "go"], { env: { LLM_API_KEY: key } });
  expect(p.read("log")).toBe("It is [LLM_API_KEY], [redacted].".repeat(2));
});

test("a chat goes on after a message that is too large", async () => {
  const p = await project(inTurn("First.", "Second."));
  const { code, stdout, stderr } = await p.run(["chat"], { input: `hi\n${"word ".repeat(200_000)}\nagain\n` });
  expect(stderr).toContain("Nothing was stored");
  expect({ code, stdout }).toEqual({ code: 1, stdout: "First.\nSecond.\n" });
});
