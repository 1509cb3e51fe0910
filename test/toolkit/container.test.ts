import { execFileSync } from "node:child_process";
import { existsSync, linkSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { sandboxSettings } from "../../src/cli/settings/sandbox.js";
import { diagnoseSandbox } from "../../src/toolkit/diagnose.js";
import { scratchDir } from "../support/environment.js";
import { executable, lockHolder, untilHolderIsDead } from "./python-support.js";
import { bash, ON_HOST, python, sandboxOf, session } from "./run-support.js";
import { put, refusal, toolkit } from "./support.js";

afterEach(() => vi.unstubAllEnvs());

test("code sees only the workspace, without its protected files, and leaves no container", async (context) => {
  const sandbox: any = sandboxOf(context, "container");
  vi.stubEnv("ARK_API_KEY", "secret");
  const { run, root, outside, asked, model } = session({ sandbox, packages: true });
  for (const name of [".env", "a/b/.env", ".tsmanus/runs.db", "../other"]) put(join(root, name), "secret");
  put(join(root, "tsmanus.config.mjs"), "mine");
  const [seen, name] = await run([
    bash(`grep -rs secret ${outside}; env | grep secret; grep CapEff /proc/self/status
      echo x > tsmanus.config.mjs; rm -r a; touch /usr/bin/a; echo A=1 > .env.local; echo new > new.txt; exit 125`),
    bash("cat /etc/hostname"),
  ]);
  expect(seen).not.toContain("secret");
  expect(seen).toMatch(/CapEff:\t0{16}\n.*Read-only.*busy.*Read-only.*\.env\.local is a protected name.*Failed with/s);
  expect(readFileSync(join(root, "tsmanus.config.mjs"), "utf8")).toBe("mine");
  expect(existsSync(join(root, "a/b/.env"))).toBe(true);
  expect(statSync(join(root, "new.txt")).uid).toBe(process.getuid!());
  expect([asked, model.requests[0].tools!.filter((tool) => tool.name === "install_packages")]).toEqual([[], []]);
  expect(execFileSync(sandbox.engine, ["ps", "--all"]).toString()).not.toContain(name.trim());
  expect(await diagnoseSandbox({ sandbox })).toMatchObject({
    ok: true,
    detail: expect.stringContaining(sandbox.image),
  });
});

test("Python keeps its variables, but no child, and loses both on a timeout or a new .env", async (context) => {
  const { run, root } = session({
    sandbox: sandboxOf(context, "container"),
    onHost() {
      untilHolderIsDead(root, "a");
      renameSync(put(join(root, "draft"), "secret"), join(root, ".env"));
    },
  });
  put(join(root, ".env"), "secret");
  const results = await run([
    python(`x = 41${lockHolder("a", true)}`),
    python("x + 1"),
    ON_HOST,
    python("print(repr(open('.env').read()), 'x' in dir())"),
    python(`${lockHolder("b", true)}time.sleep(100)`, { timeout: 5 }),
  ]);
  untilHolderIsDead(root, "b");
  expect(results[1]).toBe("42\n");
  expect(results[3]).toMatch(/^'' False\n\[Python was restarted/);
  expect(results[4]).toContain("Timed out after 5 s");
});

test("the limits hold, and are named", async (context) => {
  const sandboxLimits = { memoryMb: 100, processes: 30, tempMb: 5, workspaceMb: 5 };
  const results = await session({ sandbox: sandboxOf(context, "container"), sandboxLimits }).run([
    python("b'x' * 200_000_000"),
    python("import threading, time\nfor _ in range(50): threading.Thread(target=time.sleep, args=[9]).start()"),
    bash("head -c 5900000 /dev/zero > /tmp/a"),
    bash("for name in a b; do head -c 4000000 /dev/zero > $name; done"),
  ]);
  const limits = ["100 MB of memory", "30 processes", "5 MB of temporary", "5 MB of files"];
  expect(results).toEqual(limits.map((limit) => expect.stringContaining(`Sandbox limit: ${limit}`)));
});

test("where another spelling leads to a protected file, each call needs approval", async () => {
  const { tool, write, root } = toolkit({ sandbox: { engine: "docker", image: "a" } });
  write("api/.env", "secret");
  const needsApproval = () => tool("bash").approval({ command: "ls" }, {});
  if (!existsSync(join(root, "api/.ENV"))) {
    expect(await needsApproval()).toBe(false);
    linkSync(join(root, "api/.env"), join(root, "api/.ENV"));
  }
  expect(await needsApproval()).toBe(true);
});

test("without the engine nothing runs, on the host neither", async () => {
  vi.stubEnv("PATH", scratchDir());
  const sandbox = { engine: "docker", image: "python:3.13" } as const;
  const { call, root } = toolkit({ sandbox, python: executable });
  expect(await refusal(call("bash", { command: ": > ran" }))).toContain("docker is not on the PATH");
  expect(await refusal(call("python_execute", { code: "open('ran', 'w')" }))).toContain("docker is not on the PATH");
  expect(existsSync(join(root, "ran"))).toBe(false);
  expect(await diagnoseSandbox({ sandbox })).toMatchObject({
    ok: false,
    remedy: expect.stringContaining("Install it"),
  });
});

test("a missing image is not pulled, and the remedy is the command", async (context) => {
  const { engine }: any = sandboxOf(context, "container");
  const { remedy } = await diagnoseSandbox({ sandbox: { engine, image: "localhost/absent:1" } });
  expect(remedy).toContain(`Run \`${engine} pull localhost/absent:1\``);
});

test("the settings name an engine and an image", () => {
  expect(sandboxSettings({ TSMANUS_SANDBOX: "docker:python:3.13", TSMANUS_SANDBOX_HOSTS: "a.io, b.io:22" })).toEqual({
    sandbox: { engine: "docker", image: "python:3.13" },
    sandboxNetwork: { hosts: ["a.io", "b.io:22"] },
  });
  expect(() => sandboxSettings({ TSMANUS_SANDBOX: "docker" })).toThrow("such as docker:python:3.13");
  expect(() => toolkit({ sandbox: { engine: "docker", image: "--privileged" } })).toThrow("the name of an image");
});
