import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { CodeFailure } from "../../src/toolkit/process/code-tool.js";
import { scratchDir } from "../support/environment.js";
import { executable, lockHolder, requiresPython, untilHolderIsDead } from "./python-support.js";
import { put, refusal, toolkit } from "./support.js";

afterEach(() => vi.unstubAllEnvs());

function shell(context, options: any = {}) {
  requiresPython(context, options.sandbox);
  const kit = toolkit({ python: executable, ...options });
  const bash = (command, rest = {}) =>
    kit
      .call("bash", { command, ...rest })
      .catch((error) => (error instanceof CodeFailure ? `FAILED ${error.message}` : Promise.reject(error)));
  return { ...kit, bash };
}

describe.each(["auto", false])("with sandbox: %s", (sandbox) => {
  test("runs in the workspace, with errors in order, no input and no keys", async (context) => {
    vi.stubEnv("ARK_API_KEY", "secret");
    const { bash, read, root, tool } = shell(context, { sandbox });
    const command = `cat; echo "一$ARK_API_KEY"; echo two >&2; pwd\ncat > 报告.txt <<'END'\n$x\nEND`;
    expect(await bash(command)).toBe(`一\ntwo\n${root}\n[Created: 报告.txt]`);
    expect(read("报告.txt")).toBe("$x\n");
    expect(await bash("echo so far; exit 3")).toBe("FAILED so far\n[Failed with exit code 3.]");
    expect(await bash("if")).toMatch(/^FAILED bash: .*syntax error/);
    expect(await bash(`: ${"x".repeat(300_000)}`)).toBe("[The command ran and printed nothing.]");
    expect([tool("bash").effect, await tool("bash").approval({})]).toEqual(["exec", !sandbox]);
  });

  test("no process outlives the call, whether it ends or times out", async (context) => {
    const { bash, write, root } = shell(context, { sandbox });
    for (const name of ["a", "b"]) write(`${name}.py`, lockHolder(name));
    expect(await bash("python3 a.py; echo started")).toBe("started\n[Created: a, a.held]");
    untilHolderIsDead(root, "a");
    expect(await bash("python3 b.py; echo so far; sleep 100", { timeout: 6 })).toMatch(
      /^FAILED so far\n.*\n\[Timed out/,
    );
    untilHolderIsDead(root, "b");
  });
});

test("the sandbox keeps from it what it keeps from Python, the interpreter's environment included", async (context) => {
  const workspace = scratchDir();
  requiresPython(context);
  execFileSync(executable, ["-m", "venv", "--without-pip", join(workspace, "venv")]);
  const { bash, write, read, outside } = shell(context, { workspace, python: join(workspace, "venv/bin/python") });
  write(".env", "KEY=secret");
  write("tsmanus.config.mjs", "mine");
  const output = await bash(`cat .env ${put(join(outside, "other.txt"), "secret")}
echo x > tsmanus.config.mjs; touch venv/planted; echo A=1 > .env.local; command -v python`);
  expect(output).not.toContain("secret");
  expect(output).toContain(`${workspace}/venv/bin/python\n`);
  expect(output).toContain("[.env.local is a protected name");
  expect([read("tsmanus.config.mjs"), existsSync(join(workspace, "venv/planted"))]).toEqual(["mine", false]);
});

test("it works without Python, and an interpreter that it then makes is not run on the host", async (context) => {
  const { bash, call, root, outside, tool } = shell(context, { python: undefined });
  await tool("bash").approval({});
  vi.stubEnv("PATH", join(root, "bin"));
  const mark = join(outside, "mark");
  await bash(`mkdir bin; printf '#!/bin/sh\\n: > ${mark}\\n' > bin/python3; chmod +x bin/python3`);
  expect(existsSync(join(root, "bin/python3"))).toBe(true);
  expect(await refusal(call("python_execute", { code: "1" }))).toContain("Python is not available");
  expect(existsSync(mark)).toBe(false);
});

test("it does not run while the named interpreter is missing, nor with a NUL", async (context) => {
  const { bash } = shell(context, { python: "./no/such/python" });
  expect(await refusal(bash("true"))).toMatch(/bash is not available.*no Python interpreter/);
  await expect(bash("r\0m")).rejects.toThrow(/NUL/);
});
