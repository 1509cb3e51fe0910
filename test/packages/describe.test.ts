import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Machine } from "../../src/toolkit/python/machine.js";
import { scratchDir } from "../support/environment.js";
import { executable, requiresPython } from "../toolkit/python-support.js";
import { put } from "../toolkit/support.js";

test("the model is told of the packages that are there, and of the sandbox", async (context) => {
  requiresPython(context);
  const folder = scratchDir();
  execFileSync(executable, ["-m", "venv", "--without-pip", folder]);
  const python = join(folder, "bin/python");
  expect(await new Machine({ python, sandbox: false }).describe()).toMatch(
    /^Python 3\.\d+\. There is no pandas[^\n]*$/,
  );
  const site = execFileSync(python, ["-c", "import site; print(site.getsitepackages()[0])"], { encoding: "utf8" });
  put(join(site.trim(), "pandas/__init__.py"), "");
  expect(await new Machine({ python }).describe()).toMatch(/^Python 3\.\d+ with pandas\.\nCode has no network/);
});

test("a missing interpreter is said, not thrown", async () => {
  expect(await new Machine({ python: "/no/python", sandbox: false }).describe()).toBe("Python is not installed.");
});
