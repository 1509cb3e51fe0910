import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { projectRoot } from "../support/environment.js";
import { executable, lockHolder, requiresPython, untilHeld, untilHolderIsDead } from "./python-support.js";
import { refusal, toolkit } from "./support.js";

afterEach(() => vi.unstubAllEnvs());

describe.for(["auto", false] as const)("with sandbox: %s", (sandbox) => {
  beforeEach((context) => requiresPython(context, sandbox));
  const setUp = () => toolkit({ sandbox, python: executable });

  test("runs in the workspace, with UTF-8 files and output", async () => {
    const { python, read, write, root } = setUp();
    write("销售.csv", "金额\n1\n2\n");
    const code = `import csv, os
total = sum(int(row["金额"]) for row in csv.DictReader(open("销售.csv")))
open(os.path.join(os.path.dirname(__file__), "报告.md"), "w").write(f"合计 {total}")
print("合计 😀", total, os.getcwd(), __name__)`;
    expect(await python(code)).toBe(`合计 😀 3 ${root} __main__\n[Created: 报告.md]`);
    expect(read("报告.md")).toBe("合计 3");
  });

  test("returns an exception as a result, after the output and with the failing line", async () => {
    const result = await setUp().python("import sys\nprint(1)\nprint(2, file=sys.stderr)\nprint(3)\nx = 1 / 0");
    expect(result).toMatch(/^1\n2\n3\nTraceback .*\n {2}File "<code>", line 5, in <module>\n {4}x = 1 \/ 0\n/);
    expect(result).toMatch(/ZeroDivisionError: division by zero\n\[Failed with exit code 1\.]$/);
  });

  test("leaves the frames of libraries out of a traceback, and keeps the workspace's", async () => {
    const code = `open("mine.py", "w").write("import json\\ndef load(): json.loads('x')")\nimport mine
try: mine.load()
except ValueError as error: raise KeyError("k") from error`;
    const result = await setUp().python(code);
    expect(result).toMatch(/line 3, in <module>.*mine\.py", line 2, in load.*JSONDecodeError.*line 4.*KeyError/s);
    expect(result).not.toContain("decoder.py");
  });

  test.for([
    ["x = 6\nx * 7", "42\n"],
    ["print(1)", "1\n"],
    ["print(1)\nopen('a', 'w').write('abc')", "1\n[Created: a]"],
  ])("prints a last expression once, unless it only writes: %j", async ([code, output]) => {
    expect(await setUp().python(code)).toBe(output);
  });

  test.for([
    ["print(", /SyntaxError/],
    ["import sys; sys.exit(3)", /^\[Failed with exit code 3/],
    ["import os; print('bwrap: no'); os._exit(1)", /^bwrap: no\n\[Failed with exit code 1/],
    ["import os; os.kill(os.getpid(), 9)", /exit code 137/],
    ["x = 1 + 1", /printed nothing/],
    ["input()", /EOFError/],
    ["import os; os.write(1, b'a\\xffb')", /^a\ufffdb$/],
    ["\ufeff# coding: gbk\r\nprint('汉')\r\n", /^汉\n$/],
  ])("%j", async ([code, expected]) => {
    expect(await setUp().python(code)).toMatch(expected);
  });

  test("takes code that no command line could hold", async () => {
    expect(await setUp().python(`print(len("${"汉".repeat(1_000_000)}"))`)).toBe("1000000\n");
  });

  test("imports the workspace's modules, but not in place of real ones", async () => {
    const { python, write, root } = setUp();
    write("mine.py", "value = 7");
    for (const name of ["json.py", "linecache.py"]) write(name, "raise SystemExit('shadowed')");
    expect(await python("import json, mine; print(json.dumps(mine.value))")).toBe("7\n");
    expect(existsSync(join(root, "__pycache__"))).toBe(false);
  });

  test("can use a process pool", async () => {
    const code = "from multiprocessing import Pool\ndef twice(x): return 2 * x\nprint(Pool(2).map(twice, [1, 2]))";
    expect(await setUp().python(code)).toBe("[2, 4]\n");
  });

  test("inherits no key", async () => {
    vi.stubEnv("ARK_API_KEY", "made-up-key");
    vi.stubEnv("ANYTHING", "made-up-key");
    const result = await setUp().python("import os; print(dict(os.environ))");
    expect(result).toContain("PYTHONUTF8");
    expect(result).not.toContain("made-up-key");
  });

  test("keeps the head and the tail of a flood of output", async () => {
    const result = await setUp().python("print('first')\nfor _ in range(500): print('汉' * 33_333)\nprint('last')");
    expect(result).toMatch(/^first\n汉+\n\[\d{8} bytes of output were dropped here]\n汉+\nlast\n$/);
    expect(Buffer.byteLength(result)).toBeLessThan(100_100);
  });

  test("a timeout returns what was printed, and kills every process", async () => {
    const { python, root } = setUp();
    const stubborn = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)";
    const code = `${stubborn}\n${lockHolder("lock")}\nprint("so far", end="")\ntime.sleep(100)`;
    expect(await python(code, { timeout: 3 })).toMatch(/^so far\n\[Created: .*\n\[Timed out after 3 s/);
    untilHolderIsDead(root, "lock");
  });

  test("a background process neither holds up the result nor outlives it", async () => {
    const { python, root } = setUp();
    expect(await python(`${lockHolder("lock", sandbox === "auto")}\nprint("done")`)).toBe(
      "done\n[Created: lock, lock.held]",
    );
    untilHolderIsDead(root, "lock");
  });

  test("the signal kills it", async () => {
    const { call, root } = setUp();
    const controller = new AbortController();
    const running = call("python_execute", { code: `${lockHolder("lock")}\ntime.sleep(100)` }, controller.signal);
    await untilHeld(root, "lock");
    controller.abort(new Error("cancelled"));
    await expect(running).rejects.toThrow("cancelled");
    untilHolderIsDead(root, "lock");
    await expect(call("python_execute", { code: "open('late', 'w')" }, controller.signal)).rejects.toThrow("cancelled");
    expect(existsSync(join(root, "late"))).toBe(false);
  });

  test("it dies with a kill -9 of the host", async () => {
    const { root } = setUp();
    const options = JSON.stringify({ workspace: root, sandbox, python: executable });
    const input = JSON.stringify({ code: `${lockHolder("lock")}\ntime.sleep(100)` });
    const script = `import { generalAgent } from "tsmanus/manus";
      const { tools } = generalAgent({ model: { generate() {} }, ...${options} });
      await tools.find((tool) => tool.name === "python_execute").execute(${input}, {});`;
    const host = spawn(process.execPath, ["--input-type=module", "-e", script], { cwd: projectRoot, stdio: "inherit" });
    onTestFinished(() => void host.kill("SIGKILL"));
    await untilHeld(root, "lock");
    host.kill("SIGKILL");
    untilHolderIsDead(root, "lock");
  });

  test("needs approval exactly where there is no sandbox", async () => {
    expect(await setUp().tool("python_execute").approval({ code: "" })).toBe(sandbox === false);
  });
});

test("without a sandbox, a process that left the group does not hold up the result", async (context) => {
  requiresPython(context, false);
  const code = "import subprocess\nprint(subprocess.Popen(['sleep', '100'], start_new_session=True).pid)";
  const result = await toolkit({ sandbox: false, python: executable }).python(code);
  expect(result).toMatch(/^[1-9]\d+\n$/);
  process.kill(Number(result), "SIGKILL");
});

test("the runtime's time limit lies beyond the call's own", () => {
  const { timeoutMs, effect } = toolkit().tool("python_execute");
  expect([effect, timeoutMs({}), timeoutMs({ timeout: 600 })]).toEqual(["exec", 560_000, 1_040_000]);
});

test("a missing interpreter is a refusal that names it", async () => {
  expect(await refusal(toolkit({ python: "no-such-python" }).python("print(1)"))).toContain("no-such-python");
});
