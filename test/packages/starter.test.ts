import { existsSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDir } from "../support/environment.js";
import { until } from "../support/until.js";
import { put, toolkit } from "../toolkit/support.js";
import { bash, emptyPython, onLocalIndex, pinOf, python, starterWheels } from "./support.js";

const VERSION = python("import pandas\nprint('pandas', pandas.__version__)");
const tree = (folder) => readdirSync(folder, { recursive: true }).toSorted();

test("the pinned set is installed on first need, once, from the user's index, and nothing of the user's changes", async (context) => {
  const elsewhere = join(scratchDir(), "elsewhere");
  const { own, index, run, doctor } = await onLocalIndex(
    context,
    () => [...starterWheels(), { name: "pandas", version: "99.0" }],
    `target = ${elsewhere}\nroot = ${elsewhere}\nuser = true\nrequire-virtualenv = true\n`,
  );
  const before = tree(own.folder);
  expect(await doctor()).toMatchObject({ ok: true, detail: expect.stringContaining("On first need, pandas") });
  const plain = await run([python("print('pandas are bears')")]);
  expect(plain.told).toMatch(/Python 3\.\d+ with pandas, numpy, scipy, sklearn, matplotlib, seaborn, openpyxl\./);
  expect(index.downloads()).toEqual([]);

  const first = await run([python("x = 1"), VERSION, python("import pandas; open(pandas.__file__, 'a')")]);
  expect(first.results[1]).toContain(`pandas ${pinOf("pandas")}`);
  expect(first.results[2]).toContain("Read-only file system");
  expect(first.stderr).toMatch(/Installing pandas, .* once, into .*Installed/s);
  expect(new Set(index.requests.map(({ login }) => login))).toEqual(new Set([`Basic ${btoa("reader:index-secret")}`]));
  expect(tree(own.folder)).toEqual(before);
  expect(existsSync(elsewhere)).toBe(false);

  index.close();
  const second = await run([VERSION]);
  expect(second.results[0]).toContain(`pandas ${pinOf("pandas")}`);
  expect(second.stderr).not.toContain("Installing");
  expect(await doctor()).toMatchObject({ ok: true, detail: expect.stringContaining(`Has pandas ${pinOf("pandas")}`) });
});

test("the user's packages are kept, and the set is fitted to them", async (context) => {
  const { own, index, run } = await onLocalIndex(context, () => [
    ...starterWheels({ pandas: { needs: ["numpy>=1.10"] } }),
    { name: "pandas", version: "0.9", needs: ["numpy"] },
  ]);
  put(join(own.site, "numpy/__init__.py"), "__version__ = 'mine'");
  put(join(own.site, "numpy-1.2.dist-info/METADATA"), "Name: numpy\nVersion: 1.2\n");
  const { results } = await run([python("import numpy, pandas\nprint(numpy.__version__, pandas.__version__)")]);
  expect(results[0]).toContain("mine 0.9");
  expect(index.downloads().join()).not.toContain("numpy");
});

test("a script that bash runs gets the set, and a need that no text shows is met after the error", async (context) => {
  const { p, run } = await onLocalIndex(context, starterWheels);
  p.write("ws/tools/main.py", "import helper");
  p.write("ws/tools/helper.py", "import os, openpyxl as xl\nprint('got', xl.__name__)");
  const scripted = await run([bash("cd tools && python3 main.py")], { args: ["--workspace", "ws"] });
  expect(scripted.results[0]).toContain("got openpyxl");

  const hidden = python("print('got', __import__('sadnap'[::-1]).__name__)");
  const { results } = await run([hidden, hidden], { env: { XDG_CACHE_HOME: scratchDir() } });
  expect(results[0]).toContain("pandas is installed now. Run the code again.");
  expect(results[1]).toContain("got pandas");
});

test("a kill -9 leaves no half of the set, and two commands may install at once", async (context) => {
  const { index, start, run, cache } = await onLocalIndex(context, starterWheels);
  index.hold = /files\/tabulate/;
  const killed = start([VERSION]);
  await until(() => expect(index.downloads().join()).toContain("tabulate"), 50_000);
  killed.child.kill("SIGKILL");
  await killed.ended;
  const [draft] = readdirSync(join(cache, "drafts"));
  utimesSync(join(cache, "drafts", draft!), 0, 0);

  index.hold = undefined;
  for (const { results } of await Promise.all([run([VERSION]), run([VERSION])])) {
    expect(results[0]).toContain(`pandas ${pinOf("pandas")}`);
  }
  expect(readdirSync(join(cache, "drafts"))).toEqual([]);
});

test("offline or switched off, the model and the user are told the truth", async (context) => {
  const { index, run, doctor } = await onLocalIndex(context, starterWheels);
  const off = await run([VERSION], { env: { TSMANUS_PACKAGES: "off" } });
  expect(off.told).toContain("There is no pandas");
  expect(off.results[0]).toContain("Packages cannot be installed here");
  expect(off.tools).not.toContain("install_packages");
  expect(await doctor({ TSMANUS_PACKAGES: "off" })).toMatchObject({
    ok: false,
    detail: expect.stringContaining("off"),
  });
  expect(index.requests).toEqual([]);
  expect(await run([], { env: { TSMANUS_PACKAGES: "no" } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("TSMANUS_PACKAGES must be on or off"),
  });

  index.close();
  const offline = await run([VERSION, python("print('still', 'runs')")]);
  expect(offline.told).toContain("Offline: no package can be installed. There is no pandas");
  expect(offline.results[0]).toMatch(/pandas could not be installed\. The machine is offline/);
  expect(offline.results[1]).toContain("still runs");
  expect(await doctor()).toMatchObject({ ok: false, remedy: expect.stringContaining("PIP_INDEX_URL") });
});

test("the library installs nothing unless it is asked to", async (context) => {
  const { python: interpreter } = emptyPython(context);
  const tools = toolkit({ python: interpreter });
  expect(tools.tool("install_packages")).toBeUndefined();
  expect(await tools.python("import pandas")).toContain("Packages cannot be installed here");
  expect(toolkit({ packages: true }).tool("install_packages").approval).toBe(true);
  expect(() => toolkit({ packages: "yes" })).toThrow(/packages of generalAgent must be/);
  expect(() => toolkit({ packages: { folder: "x" } })).toThrow(/"folder" is not a setting of packages/);
});
