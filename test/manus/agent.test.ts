import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { defineTool } from "tsmanus";
import { defaultWorkspace, generalAgent } from "tsmanus/manus";
import { scriptedModel } from "tsmanus/testing";
import { beforeEach, describe, expect, test } from "vitest";
import { z } from "zod";
import { scratchDir } from "../support/environment.js";
import { lockHolder, requiresPython, untilHeld, untilHolderIsDead } from "../toolkit/python-support.js";
import { enter, put } from "../toolkit/support.js";
import { call, edit, python, setUp } from "./support.js";

beforeEach(() => enter(scratchDir()));

describe("with Python", () => {
  beforeEach((context) => requiresPython(context));

  test("sums a column, writes a report and hands it back", async () => {
    put("work/销售.csv", "\ufeffitem,amount\r\n笔,12.5\r\n纸,30\r\n");
    const { runtime, model } = setUp([
      edit("view", "销售.csv"),
      python("import csv\nprint(sum(float(row['amount']) for row in csv.DictReader(open('销售.csv'))))"),
      ({ messages }) => edit("create", "report.md", { file_text: /\d+\.\d/.exec(JSON.stringify(messages.at(-1)))[0] }),
      call("terminate", {
        status: "success",
        answer: "完成",
        files: ["./report.md", join(process.cwd(), "work/report.md")],
      }),
    ]);
    expect(await runtime.run("manus", "求和")).toMatchObject({
      status: "completed",
      text: "完成",
      files: ["report.md"],
    });
    expect(readFileSync("work/report.md", "utf8")).toBe("42.5");
    model.assertDone();
  });

  test("code that fails is an error, which voids an answer given beside it and never switches Python off", async () => {
    const failing = [1, 2, 3, 4, 5, 6].map((code) => ({ name: "python_execute", input: { code: `exit(${code})` } }));
    const done = { name: "terminate", input: { status: "success", answer: "All done." } };
    const { runtime, finishedCalls } = setUp([{ calls: [...failing, done] }, "It failed."]);
    const { runId, text } = await runtime.run("manus", "go");
    expect(text).toBe("It failed.");
    expect((await finishedCalls(runId)).map(({ status }) => status)).toEqual([...failing.map(() => "error"), "ok"]);
  });

  test("Python is denied until the policy grants it", async () => {
    const { runtime, finishedCalls } = setUp([python("open('a', 'w')"), "done"], {}, { policy: {} });
    const { runId } = await runtime.run("manus", "go");
    expect(await finishedCalls(runId)).toMatchObject([{ status: "denied" }]);
    expect(readdirSync(".")).toEqual([]);
  });

  test("without a sandbox it waits for approval", async () => {
    const { runtime } = setUp([python("open('a', 'w')"), "done"], { sandbox: false });
    const { runId, requests } = await runtime.run("manus", "go");
    expect([requests, readdirSync(".")]).toMatchObject([[{ kind: "approval", tool: "python_execute" }], []]);
    const result = await (await runtime.respond(runId, requests[0].id, { approve: true })).result();
    expect([result.status, readdirSync("work")]).toEqual(["completed", ["a"]]);
  });

  test("a timeout's output reaches the model, and a cancel kills the code", async () => {
    const { runtime, finishedCalls } = setUp([
      python("print('so far'); import time; time.sleep(100)", { timeout: "2" }),
      python(`${lockHolder("lock")}\ntime.sleep(100)`, { timeout: null }),
    ]);
    const run = await runtime.start("manus", "go");
    await untilHeld("work", "lock");
    await run.cancel();
    untilHolderIsDead("work", "lock");
    expect((await finishedCalls(run.id))[0].output).toMatch(/^python_execute failed: so far\n\[Timed out/);
  });

  test("each tenant's session has its own workspace, and cannot see the store or another's", async () => {
    const other = defaultWorkspace({ tenant: "a", sessionId: "s" });
    const look = `import os; print(os.listdir("."), [os.path.exists(p) for p in ("${other}", "../../../tsmanus.db")])`;
    const script = [edit("create", "mine", { file_text: "1" }), "made", python(look), edit("view", other), "looked"];
    const { runtime, finishedCalls } = setUp(script, { workspace: undefined }, { store: undefined });
    await runtime.as({ tenant: "a", user: "u" }).run("manus", "go", { sessionId: "s" });
    const stranger = runtime.as({ tenant: "A", user: "u" });
    const { runId } = await stranger.run("manus", "go", { sessionId: "s" });
    expect(await finishedCalls(runId, stranger)).toMatchObject([
      { output: "[] [False, False]\n" },
      { status: "refused" },
    ]);
    expect([readdirSync(other), readdirSync(".tsmanus")]).toEqual([["mine"], expect.arrayContaining(["tsmanus.db"])]);
  });
});

test("the editor takes null and quoted numbers, and its refusals trip no breaker", async () => {
  put("work/a", "1\n2\n");
  const unused = { file_text: null, old_str: null, new_str: null, insert_line: null, view_range: null };
  const { runtime, finishedCalls } = setUp([
    { calls: [..."bcdefg"].flatMap((path) => edit("view", path).calls) },
    edit("insert", "a", { ...unused, insert_line: "1", new_str: "x" }),
    edit("view", "a", { ...unused, view_range: "[2, 2]" }),
    "done",
  ]);
  const calls = await finishedCalls((await runtime.run("manus", "go")).runId);
  expect(calls.map(({ status }) => status)).toEqual([...Array(6).fill("refused"), "ok", "ok"]);
  expect(calls.at(-1).output).toBe("a (3 lines):\n     2\tx");
});

test.for([{ question: "哪一列？" }, { inquire: "哪一列？" }, { question: null, inquire: "哪一列？" }])(
  "ask_human waits for the answer to %j",
  async (input) => {
    const { runtime, finishedCalls } = setUp([call("ask_human", input), "done"]);
    const { runId, requests } = await runtime.run("manus", "go");
    expect(requests).toMatchObject([{ kind: "question", question: "哪一列？" }]);
    expect((await (await runtime.respond(runId, requests[0].id, { text: "金额" })).result()).status).toBe("completed");
    expect((await finishedCalls(runId))[0].output).toContain("金额");
  },
);

describe("terminate", () => {
  test("giving up is a failure", async () => {
    const { runtime } = setUp([call("terminate", { status: "failure", answer: "No data.", files: null })]);
    expect(await runtime.run("manus", "go")).toMatchObject({ status: "failed", reason: "gave_up", text: "No data." });
  });

  test("without an answer, the model's last text is the answer", async () => {
    const { runtime } = setUp([{ text: "It is 3.", ...call("terminate", { status: "success", answer: " " }) }]);
    expect(await runtime.run("manus", "go")).toMatchObject({ status: "completed", text: "It is 3." });
  });

  test("the run goes on if a claimed file is missing, a folder or outside", async () => {
    put("work/folder/a", "");
    put("outside", "");
    const claim = (path) => call("terminate", { status: "success", answer: "claimed", files: ["folder/a", path] });
    const { runtime, finishedCalls } = setUp([claim("none.md"), claim("folder"), claim("../outside"), "I made none."]);
    const { runId, text, files } = await runtime.run("manus", "go");
    expect([text, files]).toEqual(["I made none.", undefined]);
    const reasons = ["No such file: none.md", "is a folder", "outside the workspace"];
    expect(await finishedCalls(runId)).toMatchObject(
      reasons.map((reason) => ({ status: "refused", output: expect.stringContaining(reason) })),
    );
  });
});

describe("options", () => {
  const model = scriptedModel([]);

  test("add to the defaults, and touch no disk", () => {
    const tool = defineTool({ name: "extra", description: "", input: z.object({}), effect: "read", execute: () => 1 });
    const plain = generalAgent({ model });
    const agent = generalAgent({
      model,
      workspace: "w",
      instructions: "Be brief.",
      tools: [tool],
      limits: { maxRepeats: 3 },
    });
    expect([plain.name, agent.limits]).toEqual(["manus", { maxSteps: 50, maxRepeats: 3 }]);
    expect(agent.instructions).toBe(`${plain.instructions}\n\nBe brief.`);
    expect(agent.tools.map(({ name }) => name).join()).toBe(
      "python_execute,bash,str_replace_editor,search_files,git_commit,web_fetch,ask_human,terminate,extra",
    );
    expect(readdirSync(".")).toEqual([]);
  });

  test("a function gives each run its workspace", async () => {
    const workspace = (run) => join("users", run.user);
    const { runtime } = setUp([edit("create", "a", { file_text: "" }), "done"], { workspace });
    await runtime.as({ tenant: "t", user: "u7" }).run("manus", "go");
    expect(readdirSync("users/u7")).toEqual(["a"]);
  });

  test.for([
    [{ sandbox: "off" }, 'sandbox of generalAgent must be "auto" or false'],
    [{ protects: ["a"] }, '"protects" is not a setting'],
    [{ protect: "app.db" }, "a list of paths"],
    [{ workspace: "" }, "workspace of generalAgent"],
    [{ model: undefined }, "model of generalAgent must be a model"],
    [{ limits: { maxSteps: 0 } }, "maxSteps"],
  ])("%j is refused", ([options, message]) => {
    expect(() => generalAgent({ model, ...(options as any) })).toThrow(message as string);
  });
});

test("any two sessions have different default workspaces, also where case is ignored", () => {
  const unit = fc.constantFrom(
    "a",
    "A",
    "/",
    "..",
    "\\",
    "\0",
    "-",
    "é",
    "e\u0301",
    "\ud800",
    "\ud801",
    "x".repeat(300),
  );
  const key = fc.record({ tenant: fc.string({ unit, maxLength: 2 }), sessionId: fc.string({ unit, maxLength: 2 }) });
  const owners = new Map();
  const property = fc.property(key, (session) => {
    const path = defaultWorkspace(session);
    expect(dirname(dirname(path))).toBe(join(process.cwd(), ".tsmanus/workspaces"));
    expect(path).toMatch(/(\/[a-z0-9_-]{1,49}){2}$/);
    expect(owners.get(path) ?? session).toEqual(session);
    owners.set(path, session);
  });
  fc.assert(property, { seed: 7, numRuns: 3000 });
});

describe("text under a wrong argument name", () => {
  test.for(["new_string", "file_text"])("%s does not turn a replacement into a deletion", async (name) => {
    put("work/a.txt", "one two");
    const { runtime, finishedCalls } = setUp([edit("str_replace", "a.txt", { old_str: "two", [name]: "2" }), "done"]);
    const [{ output }] = await finishedCalls((await runtime.run("manus", "go")).runId);
    expect(output).toContain(`needs new_str, not ${name}`);
    expect(readFileSync("work/a.txt", "utf8")).toBe("one two");
  });

  test("is still the answer of terminate", async () => {
    const looking = { text: "Let me look.", ...edit("view", ".") };
    const { runtime } = setUp([looking, call("terminate", { status: "success", message: "The sum is 3." })]);
    expect((await runtime.run("manus", "go")).text).toBe("The sum is 3.");
  });
});
