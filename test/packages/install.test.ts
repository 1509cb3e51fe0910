import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call } from "../cli/support.js";
import { setUp } from "../manus/support.js";
import { scratchDir } from "../support/environment.js";
import { requiresPython } from "../toolkit/python-support.js";
import { put, toolkit } from "../toolkit/support.js";
import { bash, command, loopback, onLocalIndex, python, zip } from "./support.js";

const install = (names) => call("install_packages", names);
const GREET = python("import greet, greet_base\nprint('greet', greet.__version__)");

test("a package needs approval, works at once, and stays with its workspace and tenant", async (context) => {
  const { index, run } = await onLocalIndex(context, () => [
    { name: "greet", needs: ["greet-base"] },
    { name: "greet-base", module: "greet_base" },
  ]);
  const waiting = await run([install({ python: ["greet"] })], { args: ["--workspace", "a"] });
  expect(waiting.code).toBe(3);
  expect(index.downloads()).toEqual([]);

  const inA = ["--yes", "--workspace", "a"];
  const { results } = await run([GREET, install({ python: ["greet"] }), GREET], { args: inA });
  expect(results[0]).toContain("install_packages can install");
  expect(results[2]).toContain("greet 1.0");
  expect((await run([bash("cd /tmp && python3 -c 'import greet; print(42)'")], { args: inA })).results[0]).toContain(
    "42",
  );
  for (const args of [
    ["--workspace", "b"],
    [...inA, "--tenant", "other"],
  ]) {
    expect((await run([GREET], { args })).results[0]).toContain("No module named 'greet'");
  }
});

test("no code of a package runs outside the sandbox, and a failure names its cause", async (context) => {
  const [folder, mark] = [scratchDir(), join(scratchDir(), "ran")];
  const leaveMark = `import os; os.path.isdir("${folder}") and open("${mark}", "w")\n`;
  zip({ [join(folder, "built-1.0.zip")]: { "built-1.0/setup.py": leaveMark } });
  const { index, run } = await onLocalIndex(
    context,
    () => [
      { name: "eager", files: { "eager.pth": leaveMark, "sitecustomize.py": leaveMark } },
      { name: "indirect", needs: [`built @ file://${folder}/built-1.0.zip`] },
    ],
    `find-links = ${folder}\nno-build-isolation = false\n`,
  );
  const names = ["eager", "built", "indirect", "unknown"];
  const { results, stderr } = await run([...names.map((name) => install({ python: [name] })), python("import eager")]);
  expect(results[0]).toContain("Installed eager");
  expect(results[1]).toContain("No matching distribution found for built");
  expect(results[2]).toContain("built from source");
  expect(results[3]).toContain("No matching distribution found for unknown");
  expect(existsSync(mark)).toBe(false);
  expect(results.join() + stderr).not.toContain("index-secret");
  index.close();
  expect((await run([install({ python: ["other"] })])).results[0]).toContain("offline");
});

test("Node packages can be required, imported and run, and their scripts do not run", async (context) => {
  requiresPython(context);
  const [folder, mark] = [scratchDir(), join(scratchDir(), "ran")];
  const manifest = {
    name: "greet",
    version: "1.0.0",
    bin: { greet: "cli.js" },
    scripts: { postinstall: `touch ${mark}` },
  };
  put(join(folder, "package/package.json"), JSON.stringify(manifest));
  put(join(folder, "package/index.js"), "module.exports = 'hello'");
  put(join(folder, "package/cli.js"), "#!/usr/bin/env node\nconsole.log('ran', require('.'))");
  execFileSync("tar", ["czf", "greet.tgz", "package"], { cwd: folder });
  const registry = await loopback((path, url) => {
    if (path === "/greet.tgz") return readFileSync(join(folder, "greet.tgz"));
    const versions = { "1.0.0": { ...manifest, dist: { tarball: `${url}/greet.tgz` } } };
    return path === "/greet"
      ? JSON.stringify({ name: "greet", "dist-tags": { latest: "1.0.0" }, versions })
      : undefined;
  });
  const { p, run } = await command({ npm_config_registry: registry.url, PIP_NO_INDEX: "1" });
  const use = bash(
    `node -p '"required " + require("greet")'; node --input-type=module -e 'import g from "greet"; console.log("imported", g)'; greet`,
  );
  const { results } = await run([install({ node: ["greet"] }), use, install({ node: ["unknown"] })], {
    args: ["--yes", "--workspace", "a"],
  });
  expect(results[1]).toContain("required hello\nimported hello\nran hello");
  expect(results[2]).toMatch(/Could not install unknown.*404/);
  expect(existsSync(mark)).toBe(false);
  expect(readdirSync(join(p.dir, "a"))).toEqual([]);
  registry.close();
  const other = await run([use, install({ node: ["greet"] })]);
  expect(other.results[0]).toContain("Cannot find module 'greet'");
  expect(other.results[1]).toContain("offline");
});

test("only names are taken", () => {
  const { input } = toolkit({ packages: true }).tool("install_packages");
  const bad = [
    "",
    "-e",
    "--pre",
    ".",
    "../a",
    "a/b",
    "a b",
    "a\n",
    "a.whl",
    "a.tar.gz",
    "a.tgz",
    "file:a",
    "a@file:..",
  ];
  for (const name of [...bad, "a @ http://127.0.0.1/a", "git+http://127.0.0.1/a", "a@npm:b", "a@b.tgz", "a@.", "a;b"]) {
    for (const kind of ["python", "node"]) expect(input.safeParse({ [kind]: [name] }).success, name).toBe(false);
  }
  expect(input.safeParse({}).success).toBe(false);
  const good = {
    python: ["python-docx", "zope.interface", "a[b,c]==1.2.0"],
    node: ["@a/b", "lodash.get@^4.1", "a@latest"],
  };
  expect(input.parse(good)).toEqual(good);
});

test("a policy that does not list the tool still starts", async (context) => {
  const { p, run } = await onLocalIndex(context, () => []);
  const { tools } = await run([], { env: { TSMANUS_PACKAGES: "off" } });
  p.write("tsmanus.config.mjs", `export default { policy: { allowTools: ${JSON.stringify(tools)} } };`);
  expect(await run([])).toMatchObject({ code: 0, tools });
});

test("erasing a session removes what was installed for it", async (context) => {
  requiresPython(context);
  const [cacheDir, root] = [scratchDir(), scratchDir()];
  const { settings, python: runCode } = toolkit({ packages: { cacheDir }, workspace: root });
  await runCode("1");
  expect(readdirSync(join(cacheDir, "workspaces"))).toHaveLength(1);
  const { generalAgent } = await import("../../src/manus.js");
  await generalAgent({ ...settings, workspace: () => root, ownsWorkspace: true }).eraseFiles!({} as any);
  expect(readdirSync(join(cacheDir, "workspaces"))).toEqual([]);
});

test("a model that acts in code is pointed to the tool, and can call it", async (context) => {
  const { own } = await onLocalIndex(context, () => [{ name: "greet" }]);
  const greet = "```python\nimport greet\nprint('greet', greet.__version__)\n```";
  const { runtime, model } = setUp([greet, '```install_packages\n{"python": ["greet"]}\n```', greet, "Done."], {
    actions: "code",
    python: own.python,
    workspace: scratchDir(),
    undoDir: scratchDir(),
    packages: { cacheDir: scratchDir() },
  });
  const { runId, requests } = await runtime.run("manus", "Greet.");
  expect(model.requests[1].messages.at(-1).content).toContain("install_packages can install");
  await (await runtime.respond(runId, requests[0].id, { approve: true })).result();
  expect(model.requests[3].messages.at(-1).content).toContain("greet 1.0");
});
