import { chmodSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { scratchDir } from "../support/environment.js";
import { executable, pythonRun, requiresPython } from "./python-support.js";
import { enter, put, toolkit } from "./support.js";

beforeEach((context) => requiresPython(context));
afterEach(() => vi.unstubAllEnvs());

function program(path, script, runner = "/bin/sh") {
  chmodSync(put(path, `#!${runner}\n${script}\n`), 0o755);
}

function link(path, target) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

function withHome(folders) {
  const home = scratchDir();
  vi.stubEnv("HOME", home);
  for (const name of ["RUSTUP_HOME", "PNPM_HOME", "COREPACK_HOME"]) vi.stubEnv(name, undefined);
  vi.stubEnv("PATH", [...folders.map((folder) => join(home, folder)), "/usr/bin", "/bin"].join(delimiter));
  return (path) => join(home, path);
}

test("nvm's, pnpm's and linked programs run, before the system's, and nothing else of the home folder is there", async () => {
  const nvm = ".nvm/versions/node/v22.0.0";
  const at = withHome([
    `${nvm}/bin`,
    ".local/share/pnpm",
    ".cargo/bin",
    ".local/bin",
    "bin",
    "Downloads",
    ".",
    ".asdf/shims",
  ]);
  program(at(`${nvm}/bin/node`), `[ "$1" = -v ] && echo v22-nvm || exec ${process.execPath} "$@"`);
  program(
    at(`${nvm}/lib/node_modules/npm/bin/npm-cli.js`),
    'console.log(require("../name.json"))',
    "/usr/bin/env node",
  );
  put(at(`${nvm}/lib/node_modules/npm/name.json`), '"npm-nvm"');
  link(at(`${nvm}/bin/npm`), "../lib/node_modules/npm/bin/npm-cli.js");
  program(at(".local/share/pnpm/pnpm"), 'exec "$(dirname "$0")/.tools/pnpm/10/bin/pnpm"');
  program(at(".local/share/pnpm/.tools/pnpm/10/bin/pnpm"), "echo pnpm-own");
  program(at(".cargo/bin/cargo"), 'cat "$RUSTUP_HOME/toolchains/stable/name"');
  put(at(".rustup/toolchains/stable/name"), "cargo-own\n");
  program(at(".local/share/uv/tools/ruff/bin/ruff"), "echo ruff-own");
  link(at(".local/share/uv/current"), "tools");
  link(at(".local/bin/ruff"), at(".local/share/uv/current/ruff/bin/ruff"));
  program(at("Downloads/tool"), "echo tool-own");
  program(at(".asdf/shims/cat"), "echo shim");
  const secrets = [".npmrc", ".ssh/id", ".cargo/credentials.toml", `${nvm}/etc/npmrc`, ".local/share/keyrings/login"];
  for (const name of [...secrets, ".local/share/pnpm/store/a", "lib/notes", "bin/.env", "Downloads/tax.txt"])
    put(at(name), "secret");
  link(at("bin/key"), at(".ssh/id"));
  link(at("bin/keys"), at(".ssh"));

  const { bash, python } = pythonRun({ python: "/usr/bin/python3" });
  expect(await bash("node -v; npm; pnpm; cargo; ruff; tool")).toBe(
    "v22-nvm\nnpm-nvm\npnpm-own\ncargo-own\nruff-own\ntool-own\n",
  );
  expect(await python("import os; os.system('pnpm');")).toContain("pnpm-own\n");
  expect(
    await bash(
      `grep -Rs secret ${at("")}; touch ${at(".cargo/bin/new")} ${at(`${nvm}/lib/new`)} 2>&1 | grep -c Read-only`,
    ),
  ).toMatch(/^2\n/);
});

test("the real cargo builds and runs a program", async (context) => {
  if (!existsSync(join(homedir(), ".rustup/toolchains"))) context.skip("needs rustup");
  const { bash } = pythonRun();
  expect(await bash("cargo new -q --vcs none hello && cd hello && cargo run -q")).toMatch(/^Hello, world!\n/);
});

test("a folder of the PATH in the workspace or the project brings nothing in", async () => {
  const at = withHome(["project/bin", "project/node_modules/.bin"]);
  const { bash, root } = pythonRun();
  vi.stubEnv("PATH", join(root, "bin") + delimiter + process.env.PATH);
  for (const name of ["private/bin/deploy", "project/bin/deploy"]) program(at(name), "echo secret");
  link(join(root, "bin/deploy"), at("private/bin/deploy"));
  enter(at("project"));
  expect(await bash(`grep -Rs secret ${at("")} bin; echo end`)).toBe("end\n");
});

test("a protected script on the PATH is hidden", async () => {
  const at = withHome(["bin"]);
  for (const name of ["deploy", "greet"]) program(at(`bin/${name}`), `echo ${name}s`);
  const { call } = toolkit({ python: executable, protect: [at("bin/deploy")] });
  expect(await call("bash", { command: `cat ${at("bin/deploy")} 2>/dev/null; greet` })).toBe("greets\n");
});

test("a folder in readOnly can be read but not written, and its keys are hidden", async () => {
  const folder = scratchDir();
  put(join(folder, "script.txt"), "text\n");
  put(join(folder, ".env"), "secret");
  const { bash } = pythonRun({ readOnly: [folder] });
  expect(await bash(`cd ${folder}; cat script.txt; cat .env; touch new`)).toMatch(
    /^FAILED text\n.*denied\n.*Read-only/,
  );
});
