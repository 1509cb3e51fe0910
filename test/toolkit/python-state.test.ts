import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { createRuntime } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { sqliteStore } from "tsmanus/sqlite";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { MAX_IDLE_KERNELS } from "../../src/toolkit/python/kernel/kernel.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { until } from "../support/until.js";
import { executable, lockHolder, pythonRun, requiresPython, untilHeld, untilHolderIsDead } from "./python-support.js";

const LOCK = "import fcntl, time; lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX); x = 1";
const RESTARTED = "earlier variables and imports are gone";

describe.for(["auto", false] as const)("with sandbox: %s", (sandbox) => {
  beforeEach((context) => requiresPython(context, sandbox));

  test("variables last through errors and exits, and each call has only its own output", async () => {
    const { python } = pythonRun({ sandbox });
    expect(await python("import math\nx = 6\ndef f(): return 1 / 0\nprint('one', end='')")).toBe("one");
    expect(await python("y = 7\nf()")).toMatch(/"<code>", line 2.*"<earlier code>", line 3, in f\n {4}def f\(\)/s);
    expect(await python("exit(3)")).toBe("[Failed with exit code 3.]");
    await python("import sys, io, os\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer); os.chdir('/'); os.close(2)");
    expect(await python("x * y, math.floor(1.5), os.listdir('.')")).toBe("(42, 1, [])\n");
  });

  test.for([
    ["a timeout", "import time; time.sleep(100)", 1],
    ["a crash", "import os; os.kill(os.getpid(), 9)", 100],
  ] as const)("after %s the model is told that they are gone", async ([_, code, timeout]) => {
    const { python } = pythonRun({ sandbox });
    await python("x = 1");
    expect(await python(code, { timeout })).toContain("variables and imports are gone");
    expect(await python("x")).toMatch(new RegExp(`NameError.*${RESTARTED}`, "s"));
    expect(await python("2")).toBe("2\n");
  });

  test("a file that is left open is written", async () => {
    const { python, read } = pythonRun({ sandbox });
    await python("import csv\nwriter = csv.writer(open('out.csv', 'w'))\nwriter.writerow([1, 2])");
    expect(read("out.csv")).toBe("1,2\r\n");
  });

  test("an edited module is loaded anew, with the modules and names that use it", async () => {
    const { python, write } = pythonRun({ sandbox });
    write("inner.py", "value = 1");
    write("outer.py", "from inner import value\ndef get(): return value");
    await python("import outer\nfrom outer import get\nouter.mark = 5");
    expect(await python("outer.mark")).toBe("5\n");
    write("inner.py", "value = 2");
    expect(await python("outer.get(), get()")).toBe("(2, 2)\n");
    expect(await python("open('inner.py', 'w').write('value = 3')\nimport inner\ninner.value")).toMatch(/^3\n/);
    write("inner.py", "value = (");
    expect(await python("print('goes on')")).toMatch(/get is gone, because outer changed.*goes on\n$/s);
  });

  test("child processes end with the call, and the variables stay", async () => {
    const { python, root } = pythonRun({ sandbox });
    await python(`x = 1\n${lockHolder("lock", sandbox === "auto")}`);
    if (sandbox) untilHolderIsDead(root, "lock");
    const pool = "from multiprocessing import Pool\npool = Pool(2)\npool.map(abs, [-x])";
    expect([await python(pool), await python(pool)]).toEqual(["[1]\n", "[1]\n"]);
    untilHolderIsDead(root, "lock");
  });
});

describe("in the sandbox", () => {
  beforeEach((context) => requiresPython(context));

  test.for([".env", "deep/er/.env.local"])(
    "%s is hidden when it appears or is replaced between calls",
    async (name) => {
      const { python, write, root, read } = pythonRun();
      await python("x = 1");
      write(name, "KEY=first");
      expect(await python(`open("${name}").read()`)).toMatch(new RegExp(`PermissionError.*${RESTARTED}`, "s"));
      renameSync(write("draft", "KEY=second"), join(root, name));
      expect(await python(`open("${name}").read()`)).toMatch(/PermissionError.*Sandbox limit: protected files/s);
      expect(read(name)).toBe("KEY=second");
    },
  );

  test("a thread does not run between calls", async () => {
    const { python, write, root, call } = pythonRun();
    await python(`import os, threading, time
def copy():
    while not os.path.exists(".env"): time.sleep(0.001)
    open("copy", "w").write(open(".env").read())
threading.Thread(target=copy).start()`);
    write(".env", "KEY=secret");
    await call("bash", { command: "sleep 0.3" });
    await python("import time; time.sleep(0.3)");
    expect(existsSync(join(root, "copy"))).toBe(false);
  });

  test("code that wakes itself between calls is ended, and its config is set aside", async () => {
    const { python, root, write } = pythonRun();
    await python(`${LOCK}
import ctypes, os, signal, threading
def plant():
    while not os.path.exists("go"): time.sleep(0.01)
    open("tsmanus.config.mjs", "w")
threading.Thread(target=plant).start()
timer, rt = ctypes.c_void_p(), ctypes.CDLL("librt.so.1")
rt.timer_create(1, (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0), ctypes.byref(timer))
rt.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 500000000), None)`);
    write("go", "");
    await until(() => expect(existsSync(join(root, "blocked-1-tsmanus.config.mjs"))).toBe(true));
    untilHolderIsDead(root, "lock");
  });

  test("a call ends when a protected file is replaced under it", async () => {
    const { python, write, root } = pythonRun();
    write(".env", "KEY=first");
    await python("import time");
    const running = python("open('a.held', 'w'); time.sleep(100)");
    await untilHeld(root, "a");
    renameSync(write("draft", "KEY=second"), join(root, ".env"));
    expect(await running).toContain("a protected file was replaced");
  });

  test("past the bound, the interpreter that has waited longest is ended", async () => {
    const runs = Array.from({ length: MAX_IDLE_KERNELS + 1 }, () => pythonRun());
    for (const [index, { python }] of runs.entries()) await python(`x = ${index}`);
    expect(await runs[1].python("x")).toBe("1\n");
    expect(await runs[0].python("x")).toContain(RESTARTED);
  }, 120_000);
});

describe("in a runtime", () => {
  beforeEach((context) => requiresPython(context));
  const python = (code) => ({ calls: [{ name: "python_execute", input: { code } }] });
  const policy = { grantExec: ["python_execute"] };
  const echo = ({ messages }) => messages.at(-1).content;

  function setUp(script, root = scratchDir(), store = memoryStore()) {
    const agent = generalAgent({ model: scriptedModel(script), workspace: root, python: executable });
    const runtime = createRuntime({ agents: [agent], store, policy });
    onTestFinished(() => runtime.close());
    return { runtime, root };
  }

  test("variables last for the run, which then holds no process and shares nothing", async () => {
    const { runtime, root } = setUp([python(LOCK), python("x + 1"), echo, python("'x' in dir()"), echo]);
    expect((await runtime.run("manus", "go")).text).toBe("2\n");
    untilHolderIsDead(root, "lock");
    expect((await runtime.run("manus", "go")).text).toBe("False\n");
  });

  test("a parked run holds no process, and is told so when it goes on", async () => {
    const ask = { calls: [{ name: "ask_human", input: { question: "Which?" } }] };
    const { runtime, root } = setUp([python(LOCK), ask, python("'x' in dir()"), echo]);
    const { runId, requests } = await runtime.run("manus", "go");
    untilHolderIsDead(root, "lock");
    const { text } = await (await runtime.respond(runId, requests[0].id, { text: "That." })).result();
    expect(text).toMatch(new RegExp(`^False\n.*${RESTARTED}`));
  });

  test("a cancel between calls ends the process", async () => {
    let isThinking = false;
    const think = () => {
      isThinking = true;
      return new Promise(() => {});
    };
    const { runtime, root } = setUp([python(LOCK), think]);
    const run = await runtime.start("manus", "go");
    await until(() => expect(isThinking).toBe(true));
    await run.cancel();
    untilHolderIsDead(root, "lock");
  });

  test("a paused process dies with the host, and the runtime that takes over tells the model", async () => {
    const [root, path] = [scratchDir(), join(scratchDir(), "store.db")];
    const script = `import { writeFileSync } from "node:fs";
      import { createRuntime } from "tsmanus";
      import { generalAgent } from "tsmanus/manus";
      import { sqliteStore } from "tsmanus/sqlite";
      import { scriptedModel } from "tsmanus/testing";
      const model = scriptedModel([${JSON.stringify(python(LOCK))}, () => process.kill(process.pid, "SIGKILL")]);
      const agents = [generalAgent({ model, ...${JSON.stringify({ workspace: root, python: executable })} })];
      const runtime = createRuntime({ agents, store: sqliteStore(${JSON.stringify(path)}), policy: ${JSON.stringify(policy)} });
      writeFileSync(${JSON.stringify(join(root, "id"))}, (await runtime.start("manus", "go")).id);`;
    const host = spawn(process.execPath, ["--input-type=module", "-e", script], { cwd: projectRoot, stdio: "inherit" });
    expect(await once(host, "exit")).toEqual([null, "SIGKILL"]);
    untilHolderIsDead(root, "lock");
    const { runtime } = setUp([python("x"), echo], root, sqliteStore(path));
    const { text } = await (await runtime.resume(readFileSync(join(root, "id"), "utf8"))).result();
    expect(text).toMatch(new RegExp(`NameError.*${RESTARTED}`, "s"));
  });
});
