import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { projectRoot, scratchDir } from "./support/environment.js";

const pages = ["README.md", "README.zh-CN.md", ...readdirSync(join(projectRoot, "docs")).map((name) => `docs/${name}`)];
const read = (page) => readFileSync(join(projectRoot, page), "utf8");
const examples = pages.flatMap((page) =>
  [...read(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => ({ name: `${page.replace(/\W/g, "-")}-${index + 1}`, code })),
);
const node = (args, cwd) => promisify(execFile)(process.execPath, args, { cwd, env: { PATH: process.env.PATH } });

describe("the examples in the docs", () => {
  const project = mkdtempSync(join(tmpdir(), "tsmanus-docs-"));
  let typeErrors = "";
  afterAll(() => rmSync(project, { recursive: true }));

  beforeAll(async () => {
    mkdirSync(join(project, "node_modules"));
    symlinkSync(projectRoot, join(project, "node_modules/tsmanus"));
    for (const name of ["zod", "@types"]) symlinkSync(join(projectRoot, "node_modules", name), join(project, "node_modules", name));
    const compilerOptions = { strict: true, module: "nodenext", target: "es2023", types: ["node"], skipLibCheck: true };
    writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions }));
    for (const { name, code } of examples) writeFileSync(join(project, `${name}.mts`), code);
    await node([join(projectRoot, "node_modules/typescript/bin/tsc")], project).catch((error) => {
      typeErrors = error.stdout || String(error);
    });
  }, 180_000);

  it("compile against the built package", () => {
    expect(typeErrors).toBe("");
    expect(examples.length).toBeGreaterThan(10);
  });

  // A comment of the form `// → text` says what the example prints.
  it.each(examples)("$name runs", async ({ name, code }) => {
    const { stdout } = await node([join(project, `${name}.mjs`)], scratchDir());
    const promised = [...code.matchAll(/\/\/ → (.*)/g)].map(([, text]) => text);
    expect(promised.filter((text) => !stdout.includes(text))).toEqual([]);
  });
});

it.each(pages)("the links of %s lead somewhere", (page) => {
  const anchorsOf = (target) => [...read(target).matchAll(/^#+ (.*)/gm)].map(([, title]) => title.toLowerCase().replace(/[^\p{L}\d _-]/gu, "").replaceAll(" ", "-"));
  const prose = read(page).replace(/^```.*?^```/gms, "");
  const broken = [...prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(projectRoot, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
