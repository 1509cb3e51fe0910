import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { BIN, call, inTurn, lastMessage, needsPython, project } from "./cli/support.js";
import { projectRoot, scratchDir } from "./support/environment.js";

const READMES = ["README.md", "README.zh-CN.md"];
const manual = readdirSync(join(projectRoot, "docs")).filter((name) => name.endsWith(".md"));
const pages = [
  ...READMES,
  "CONTRIBUTING.md",
  "SECURITY.md",
  ...manual.map((name) => `docs/${name}`),
  ...["order-support", "notices", "guards", "weather"].map((name) => `examples/${name}/README.md`),
];
const read = (page) => readFileSync(join(projectRoot, page), "utf8");
const examples = pages.flatMap((page) =>
  [...read(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => ({
    name: `${page.replace(/\W/g, "-")}-${index + 1}`,
    code,
  })),
);
const node = (args, cwd, timeout) =>
  promisify(execFile)(process.execPath, args, { cwd, env: { PATH: process.env.PATH }, timeout });

describe("the examples in the docs", () => {
  const folder = mkdtempSync(join(tmpdir(), "tsmanus-docs-"));
  let typeErrors = "";
  afterAll(() => rmSync(folder, { recursive: true }));

  beforeAll(async () => {
    mkdirSync(join(folder, "node_modules"));
    symlinkSync(projectRoot, join(folder, "node_modules/tsmanus"));
    for (const name of readdirSync(join(projectRoot, "node_modules")))
      symlinkSync(join(projectRoot, "node_modules", name), join(folder, "node_modules", name));
    const compilerOptions = { strict: true, module: "nodenext", target: "es2023", types: ["node"], skipLibCheck: true };
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
    for (const { name, code } of examples) writeFileSync(join(folder, `${name}.mts`), code);
    await node([join(projectRoot, "node_modules/typescript/bin/tsc")], folder, 170_000).catch((error) => {
      typeErrors = error.stdout || String(error);
    });
  }, 180_000);

  it("compile against the built package", () => {
    expect(typeErrors).toBe("");
    expect(examples.length).toBeGreaterThan(10);
  });

  // A comment of the form `// → text` says what the example prints.
  it.each(examples)("$name runs", async ({ name, code }) => {
    const { stdout } = await node([join(folder, `${name}.mjs`)], scratchDir(), 50_000);
    const promised = [...code.matchAll(/\/\/ → (.*)/g)].map(([, text]) => text);
    expect(promised.filter((text) => !stdout.includes(text))).toEqual([]);
  });
});

it.each(pages)("the links of %s lead somewhere", (page) => {
  const anchorsOf = (target) =>
    [...read(target).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\p{L}\d _-]/gu, "")
        .replaceAll(" ", "-"),
    );
  const prose = read(page).replace(/^```.*?^```/gms, "");
  const broken = [...prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(projectRoot, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

it.for(READMES)("the first command of %s sums the file with Python, and hands back a report", async (page, context) => {
  needsPython(context);
  const code = `import csv
total = sum(float(row["amount"]) for row in csv.DictReader(open("sales.csv")))
open("report.md", "w").write(f"{total:.2f}")
print(total)`;
  const finish = (request) =>
    call("terminate", { status: "success", answer: lastMessage(request), files: ["report.md"] });
  const p = await project(inTurn(call("python_execute", { code }), finish));
  p.write("examples/sales.csv", read("examples/sales.csv"));
  const [, args] = /^npm ci && npx tsmanus (run .*)/m.exec(read(page))!;
  // Where there is no sandbox, a person would be asked.
  const { code: exit, stdout } = await p.shell(`"${process.execPath}" "${BIN}" ${args} --yes`);
  expect({ exit, stdout }).toEqual({ exit: 0, stdout: expect.stringContaining("9500.0") });
  expect(p.read("workspace/report.md")).toBe("9500.00");
});
