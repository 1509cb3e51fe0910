import { statSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { executable, pythonRun, requiresPython } from "./python-support.js";
import { toolkit } from "./support.js";

// Each program here stops by itself at a small size, so a limit that fails harms nothing.
beforeEach((context) => requiresPython(context));

test("by default one process cannot take more than 2 GB, and the variables stay", async () => {
  const { python } = pythonRun();
  const reserve = (mb) => `import mmap; x = 1; mmap.mmap(-1, ${mb} << 20, mmap.MAP_PRIVATE).close(); print("reserved")`;
  expect(await python(reserve(1500))).toBe("reserved\n");
  expect(await python(reserve(2100))).toContain("[Sandbox limit: 2048 MB of memory.");
  expect(await python("x")).toBe("1\n");
});

test("memory counts for all processes together, and shared pages count once", async () => {
  const { python } = pythonRun({ limits: { memoryMb: 150 } });
  const forks = (work, seconds) => `import os, time
for _ in range(4):
    if os.fork() == 0: ${work}; time.sleep(${seconds}); os._exit(0)
for _ in range(4): os.wait()
print("done")`;
  expect(await python(`shared = b"x" * (60 << 20)\n${forks("pass", 0.5)}\ndel shared`)).toBe("done\n");
  expect(await python(forks('own = b"x" * (60 << 20)', 20))).toMatch(
    /^\[Sandbox limit: 150 MB of memory.*\n.*are gone/,
  );
});

test("too many processes or threads end the call, and harm no other run", async () => {
  const [{ python, bash }, other] = [pythonRun({ limits: { processes: 20 } }), pythonRun()];
  await other.python("x = 1");
  const limit = "[Sandbox limit: 20 processes and threads.";
  expect(await bash("for i in $(seq 40); do sleep 20 & done; wait")).toContain(limit);
  const threads = "import threading, time\nfor _ in range(40): threading.Thread(target=time.sleep, args=[20]).start()";
  expect(await python(threads)).toContain(limit);
  expect([await python("1 + 1"), await other.python("x")]).toEqual([expect.stringMatching(/^2\n/), "1\n"]);
});

test.for(["/tmp", "/dev/shm"])("temporary space in %s is limited, and free again afterwards", async (folder) => {
  const { python, bash } = pythonRun({ limits: { tempMb: 8 } });
  const fill = (mb) => `with open("${folder}/${mb}", "wb") as file: file.write(bytes(${mb} << 20))\nprint("written")`;
  expect(await python(fill(30))).toContain("[Sandbox limit: 8 MB of temporary files.");
  expect(await python(fill(6))).toMatch(/^written\n/);
  expect(await bash(`head -c 30M /dev/zero > ${folder}/a`)).toContain("[Sandbox limit: 8 MB of temporary files.");
  expect(await bash("touch /dev/a")).toContain("Read-only");
});

test("a workspace stops growing at its limit, and can be cleaned up", async () => {
  const { python, bash, root } = pythonRun({ limits: { workspaceMb: 8 } });
  const limit = "[Sandbox limit: 8 MB of files in the workspace.";
  expect(await python("open('big', 'wb').write(bytes(30 << 20))")).toContain(limit);
  expect(statSync(join(root, "big")).size).toBeLessThan(10 << 20);
  expect(await bash("head -c 5M /dev/zero > more")).toContain(limit);
  expect(await bash("echo small > note; rm big more")).toBe("[Created: note]\n[Deleted: big, more]");
  const many = "mkdir node_modules; for i in 1 2 3; do head -c 4M /dev/zero > node_modules/$i; done; sleep 100";
  expect(await bash(many)).toContain(limit);
});

test("the general agent's sandboxLimits hold for Python and bash, and leave the other defaults", async () => {
  const { python, call } = toolkit({ python: executable, sandboxLimits: { memoryMb: 200 } });
  expect(await python("bytearray(300 << 20)")).toContain("[Sandbox limit: 200 MB of memory.");
  const [memoryKb, fileKb] = (await call("bash", { command: "ulimit -d; ulimit -f" })).split("\n");
  expect([memoryKb / 1024, Math.round(fileKb / 2 ** 20)]).toEqual([200, 5]);
});

test.for([
  [{ memory: 1 }, '"memory" is not a setting'],
  [{ tempMb: "1" }, "sandboxLimits.tempMb of generalAgent must be a number"],
  [{ processes: 0 }, "at least 1"],
])("%j is refused", ([settings, message]) => {
  expect(() => toolkit({ sandboxLimits: settings })).toThrow(message as string);
});

test("Infinity takes a limit away", async () => {
  const limits = { memoryMb: Infinity, processes: Infinity, tempMb: Infinity, workspaceMb: Infinity };
  expect(await pythonRun({ limits }).bash("ulimit -d; ulimit -f")).toBe("unlimited\nunlimited\n");
});
