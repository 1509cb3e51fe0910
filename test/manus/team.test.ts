import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createRuntime } from "tsmanus";
import { defaultWorkspace, generalTeam } from "tsmanus/manus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { scratchDir } from "../support/environment.js";
import { call, calls, collect, deferred } from "../support/runtime.js";
import { pass, planOf, reject, seen } from "../team/support.js";
import { executable, requiresPython } from "../toolkit/python-support.js";
import { enter } from "../toolkit/support.js";

const edit = (command, rest = {}) => call("str_replace_editor", { command, path: "f.md", ...rest });
const create = (file_text) => edit("create", { file_text });
const python = (code) => call("python_execute", { code });
const file = () => readFileSync("work/f.md", "utf8");

beforeEach(() => enter(scratchDir()));

/** A task's script is its worker's replies in turn, and then "done". */
function setUp(graph, scripts, { critic = false, ...options }: any = {}) {
  const results: Record<string, string[]> = {};
  const model = scriptedModel((request) => {
    const { task, result } = seen(request);
    results[task] ??= [];
    if (result) results[task].push(result);
    const reply = scripts[task]?.shift() ?? "done";
    return typeof reply === "function" ? reply() : reply;
  });
  const coordinator = { model: scriptedModel((request) => (seen(request).result ? "The answer." : pass)) };
  const roles = { coordinator, critic: critic && { model: critic } };
  const team = generalTeam({ model, workspace: "work", python: executable, planner: planOf(graph), roles, ...options });
  const store = memoryStore();
  const another = () => {
    const runtime = createRuntime({ agents: [team], store, policy: { grantExec: ["python_execute"] } });
    onTestFinished(() => runtime.close({ timeoutMs: 0 }));
    return runtime;
  };
  const runtime = another();
  async function run() {
    let result = await runtime.run(team, "go");
    // Without a sandbox, Python needs approval.
    while (result.requests[0]?.kind === "approval") {
      result = await (await runtime.respond(result.runId, result.requests[0].id, { approve: true })).result();
    }
    return result;
  }
  return { team, runtime, another, run, results, model };
}

test("workers have the general agent's tools, and a critic can only view", async () => {
  const critic = scriptedModel([create("spoilt"), edit("view"), pass]);
  const handIn = call("terminate", { status: "success", answer: "ok", files: ["f.md"] });
  const { run, model } = setUp({ a: [] }, { a: [create("one"), handIn] }, { critic, instructions: "Be French." });
  expect(await run()).toMatchObject({ status: "completed", text: "The answer.", files: ["f.md"] });
  const names = ({ requests }) => requests[0].tools.map(({ name }) => name);
  expect(names(model)).toEqual(
    expect.arrayContaining(["python_execute", "str_replace_editor", "ask_human", "terminate"]),
  );
  expect(names(critic)).toContain("str_replace_editor");
  for (const name of ["python_execute", "ask_human", "terminate"]) expect(names(critic)).not.toContain(name);
  expect(seen(critic.requests[2]).result).toMatch(/f\.md \(1 line\):\n.*one/);
  expect(critic.requests[0].system).toContain("Be French.");
  expect(critic.requests[0].system).not.toContain("terminate");
});

test("members work in the root session's folder, and erasing the session removes it", async () => {
  const { runtime, team } = setUp({ a: [] }, { a: [create("one")] }, { workspace: undefined });
  await runtime.run(team, "go", { sessionId: "s" });
  const folder = defaultWorkspace({ tenant: "default", sessionId: "s" });
  expect(readdirSync(folder)).toEqual(["f.md"]);
  expect(await runtime.erase({ sessionId: "s" })).toMatchObject({ sessions: 1, missingAgents: [] });
  expect([existsSync(folder), readdirSync(".tsmanus/undo")]).toEqual([false, []]);
});

test.each([
  [{ concurrency: 0 }, /concurrency/],
  [{ sandbox: "yes" }, /sandbox/],
  [{ roles: { writer: "Write." } }, /roles.writer of team/],
  [{ roles: { critic: "Be harsh." } }, /roles.critic of team/],
])("refuses %j", (options, message) => {
  expect(() => generalTeam({ model: scriptedModel([]), ...options } as any)).toThrow(message);
});

describe("tasks that share a file", () => {
  const chain = { a: [], b: ["a"] };
  const blind = [create("two"), edit("insert", { insert_line: 0, new_str: "two" }), edit("undo_edit")];

  test.each(blind)("a blind edit of another's file is refused until it is viewed: %#", async (change) => {
    const { run, results } = setUp(chain, { a: [create("one")], b: [change, edit("view"), change] });
    await run();
    expect(results.b[0]).toMatch(/Nothing was changed: f\.md holds what task a wrote.*View it/);
    expect(results.b[1]).toContain("one");
    expect(results.b[2]).toMatch(/^(Overwrote|Edited|Undid)/);
  });

  test("of two tasks that create one file at once, one is refused", async () => {
    const { run, results } = setUp({ a: [], b: [] }, { a: [create("a")], b: [create("b")] });
    await run();
    expect(results[file()][0]).toMatch(/^Created/);
    expect(results[file() === "a" ? "b" : "a"][0]).toContain(`holds what task ${file()} wrote`);
  });

  test("a change after the view is noticed, and replacing a part does not count as seeing the whole", async () => {
    const [viewed, changed] = [deferred(), deferred()];
    const replace = (old_str, new_str) => edit("str_replace", { old_str, new_str });
    const { run, results } = setUp(
      { a: [], b: ["a"], c: ["a"] },
      {
        a: [create("x y")],
        b: [
          edit("view"),
          async () => {
            viewed.resolve();
            await changed.promise;
            return replace("x", "b");
          },
          create("b"),
        ],
        c: [
          () => viewed.promise.then(() => replace("y", "c")),
          () => {
            changed.resolve();
            return "done";
          },
        ],
      },
    );
    await run();
    expect(results.b[2]).toContain("Nothing was changed");
    expect(file()).toBe("b c");
  });

  test("a task may overwrite its own work, in a later attempt too", async () => {
    const critic = scriptedModel([reject("No."), reject("No."), pass]);
    const script = [create("1"), create("2"), "done", create("3"), "done", create("4")];
    const { run, results } = setUp({ a: [] }, { a: script }, { critic });
    await run();
    expect(results.a.map((result) => result.split(" ")[0])).toEqual(["Created", "Overwrote", "Overwrote", "Overwrote"]);
  });

  test("what a critic viewed, its worker has not seen", async () => {
    const critic = scriptedModel([pass, edit("view"), reject("No."), pass]);
    await setUp(chain, { a: [create("one")], b: ["done", create("two")] }, { critic }).run();
    expect(file()).toBe("one");
  });

  test("views in one turn all succeed, and count in another runtime", async () => {
    const view = ["str_replace_editor", { command: "view", path: "f.md" }];
    const script = [calls(view, view), call("ask_human", { question: "Go on?" }), create("two")];
    const { run, another } = setUp(chain, { a: [create("one")], b: script });
    const { runId, requests } = await run();
    const events = await collect((await another().respond(runId, requests[0].id, { text: "Yes." })).events());
    expect(events.filter(({ type, status }) => type === "tool.finished" && status !== "ok")).toEqual([]);
    expect(file()).toBe("two");
  });

  describe("with Python", () => {
    beforeEach((context) => requiresPython(context));
    const write = (text) => `open('f.md', 'w').write('${text}')`;

    test.each(["", "; 1 / 0"])("its result names another task's file that it changed%s", async (ending) => {
      const { run, results } = setUp(chain, {
        a: [create("one")],
        b: [python(write("b") + ending), python(write("b"))],
      });
      await run();
      expect(results.b[0]).toContain("[Changed while this code ran: f.md (written by task a).");
      expect(results.b[1]).not.toContain("Changed while");
    });

    test("a file that it made is its task's own", async () => {
      const { run, results } = setUp(chain, {
        a: [python(write("1")), create("2"), python(write("3"))],
        b: [create("b")],
      });
      await run();
      expect(results.a[1]).toMatch(/^Overwrote/);
      expect([file(), results.b[0]]).toEqual(["3", expect.stringContaining("holds what task a wrote")]);
    });
  });
});
