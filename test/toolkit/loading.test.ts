import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { createRuntime } from "tsmanus";
import { memoryStore } from "tsmanus/testing";
import { loadExtensions, loadTools, tool, toolsOf } from "tsmanus/toolkit";
import ts from "typescript";
import { describe, expect, test } from "vitest";
import { scratchDir } from "../support/environment.js";
import { calls, setUp } from "../support/runtime.js";
import { put } from "./support.js";

function folderOf(files) {
  const folder = scratchDir();
  for (const [name, text] of Object.entries(files)) put(join(folder, name), text);
  return folder;
}

const named = (name) => `{ name: "${name}", description: "", input: {}, effect: "read", execute: () => "ran ${name}" }`;

describe("a folder", () => {
  test("gives every tool of every module once, in order, ready to run", async () => {
    const tools = await loadTools(
      pathToFileURL(
        folderOf({
          "a.ts": `import { defineTool } from "tsmanus"; import { n } from "./_shared.js";
            export const limit: number = n; export const a = defineTool(${named("a")}); export default a;`,
          "b/天气.mjs": `export default [${named("b")}, ${named("c")}];`,
          "d.cjs": `module.exports = ${named("d")};`,
          "index.ts": 'export { a } from "./a.js";',
          "_shared.ts": "export const n = 1;",
          ...Object.fromEntries(
            ["a.test.ts", "a.d.ts", "._a.ts", "README.md", "node_modules/x.js"].map((name) => [name, "broken("]),
          ),
        }),
      ),
    );
    expect(tools.map(({ name }) => name)).toEqual(["a", "b", "c", "d"]);
    const { runtime, results } = setUp([calls("a", "c"), "done"], tools);
    await runtime.run("a", "go");
    expect(results()).toEqual(["ran a", "ran c"]);
  });

  test.each([
    [{}, /holds no tool modules/],
    [{ "a.ts": "export const n = 1;" }, /a.ts exports no tool/],
    [{ "a.ts": "export const = ;" }, /Cannot load .*a.ts/],
    [
      { "a.ts": `export default [${named("a")}, ${named("b").replace("execute", "run")}]` },
      /a.ts: "run" is not a setting of tool "b"/,
    ],
    [
      { "a.ts": `export default ${named("a")}`, "b.ts": `export default ${named("a")}` },
      /named "a", in .*a.ts and .*b.ts/,
    ],
  ])("with a fault names it: %#", async (files, message) => {
    await expect(loadTools(folderOf(files))).rejects.toThrow(message);
  });

  test("that is missing is an error", () => expect(loadTools("no/such")).rejects.toThrow(/Cannot load tools from/));
});

describe.each([
  ["standard", false],
  ["experimental", true],
])("%s decorators", (_, experimentalDecorators) => {
  const options = { description: "", input: {}, effect: "read" };
  function compiled(source) {
    const { outputText } = ts.transpileModule(source, {
      compilerOptions: { target: ts.ScriptTarget.ES2022, experimentalDecorators },
    });
    return new Function("tool", "options", `${outputText}; return Host;`)(tool, options);
  }

  test("make methods tools that are bound to their object, with inheritance", async () => {
    const Host = compiled(`
      class Base {
        constructor(public shop: string) {}
        @tool(options) greet() { return "base"; }
        @tool({ ...options, name: "whose", reconcile() { return this.shop; } }) owner({ n }, ctx) { return [this.shop, n, ctx.tenant]; }
        unmarked() {}
      }
      class Host extends Base {
        greet() { return "override"; }
        @tool(options) static version() { return this.name; }
      }`);
    const [tools, others]: any[] = [toolsOf(new Host("tea")), toolsOf(new Host("books"))];
    const { runtime, results } = setUp(
      [calls("greet", ["whose", { n: 1 }], "version"), "done"],
      [...tools, ...toolsOf(Host)],
    );
    await runtime.run("a", "go");
    expect(results()).toEqual(["override", '["tea",1,"default"]', "Host"]);
    expect([tools.length, others[1].reconcile()]).toEqual([2, "books"]);
  });

  test("refuse what is no tool", () => {
    expect(() => compiled("class Host { @tool(options) field = () => 1 }")).toThrow(/field is not one/);
    expect(() => compiled("class Host { @tool({ description: '', input: {} }) m() {} }")).toThrow(
      /effect of tool "m" .* It is missing/,
    );
    expect(() => toolsOf(compiled("class Host { @tool(options) m() {} }"))).toThrow(/Pass an instance/);
  });
});

describe("extensions by name", () => {
  const modules = () =>
    folderOf({
      "node_modules/audit/package.json": '{ "name": "audit", "type": "module", "exports": { "import": "./main.js" } }',
      "node_modules/audit/main.js": `export default { name: "audit", tools: [${named("log")}] };`,
      "sign.ts": `import { writeFileSync } from "node:fs";
        export default async ({ mark = "!", closed }: any) => ({
          name: "sign",
          wrapTool: async (call, next) => { const outcome = await next(call); return { ...outcome, output: outcome.output + mark }; },
          close: () => closed && writeFileSync(closed, ""),
        });`,
      "none.mjs": "export const n = 1;",
      "fails.mjs": 'export default () => { throw new Error("no licence"); };',
    });

  test("add tools and middleware in order, from packages and paths beside the config", async () => {
    const entries: any = ["audit", "./sign.ts", ["./sign.ts", { mark: "?" }], { name: "own" }];
    const extensions = await loadExtensions(entries, pathToFileURL(join(modules(), "config.ts")));
    const { runtime, results } = setUp([calls("log"), "done"], [], { extensions });
    await runtime.run("a", "go");
    expect([results(), extensions.at(-1)]).toEqual([["ran log?!"], { name: "own" }]);
  });

  test.each([
    ["absent", /Cannot load absent: Cannot find/],
    ["./none.mjs", /none.mjs must export/],
    ["./fails.mjs", /failed to start: no licence/],
    [["audit", { level: 1 }], /takes no options/],
    [[{}], /Name an extension as/],
  ])("%j is an error, and those before it are closed", async (entry: any, message) => {
    const folder = modules();
    const closed = join(folder, "closed");
    await expect(loadExtensions([["./sign.ts", { closed }], entry], join(folder, "config.ts"))).rejects.toThrow(
      message,
    );
    expect(existsSync(closed)).toBe(true);
  });

  test("a name that was not loaded is not silently left off", () => {
    expect(() => createRuntime({ agents: [], store: memoryStore(), extensions: ["./guards.ts" as any] })).toThrow(
      /loadExtensions/,
    );
  });
});
