import { rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { refusal, toolkit } from "../toolkit/support.js";
import { repository } from "./support.js";

test("the search leaves out what git leaves out", async () => {
  const repo = repository({});
  const names = [
    "a.log",
    "A.LOG",
    "b.txt",
    "build/x.txt",
    "build/y.log",
    "pkg/a.log",
    "pkg/b.txt",
    "pkg/build/x.txt",
    "pkg/build/y.log",
    "[z]/build/k",
  ];
  for (const name of names) repo.write(name, "");
  const rule = fc.constantFrom(
    "*.log",
    "!a.log",
    "build/",
    "!build/",
    "/build",
    "build/*",
    "!x.txt",
    "/b.txt",
    "**/build/y.*",
    "pkg",
    "# b.txt",
    "\\[z]",
    "![[]z]/",
  );
  const rules = fc.array(rule, { maxLength: 3 });
  const { call } = toolkit({ workspace: repo.top });
  const property = fc.asyncProperty(
    rules,
    rules,
    rules,
    fc.constantFrom("\n", "\r\n"),
    async (top, inner, excluded, end) => {
      repo.write(".gitignore", `\ufeff${top.join(end)}`);
      repo.write("pkg/.gitignore", inner.join(end));
      repo.write(".git/info/exclude", excluded.join(end));
      const expected = repo.git("ls-files", "-o", "--exclude-standard").trim().split("\n");
      expect((await call("search_files", {})).split("\n").sort()).toEqual(expected.sort());
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 60 });
});

test("a package has the rules above it, and an ignored path is searched when it is named", async () => {
  const repo = repository({ ".gitignore": "dist/\n*.map\nout/*\n", "pkg/a.js": "found" });
  for (const name of ["pkg/dist/a.js", "pkg/dist/a.map", "out/b.js"]) repo.write(name, "found built");
  const search = (workspace, input) => toolkit({ workspace: join(repo.top, workspace) }).call("search_files", input);
  expect(await search("pkg", { pattern: "found" })).toBe("a.js:1: found");
  expect(await search("pkg", { pattern: "built" })).toMatch(/^No line matches in 1 file.\n\[What .gitignore names/);
  expect(await search("pkg", { path: "dist" })).toBe("dist/a.js");
  expect(await search("pkg", { path: "dist/a.map", pattern: "built" })).toContain("dist/a.map:1");
  expect(await search("", { path: "out" })).toBe("out/b.js");
  rmSync(join(repo.top, ".git"), { recursive: true });
  expect(await search("", { pattern: "found" })).toBe("pkg/a.js:1: found");
});

test("a rule that would take for ever is refused", async () => {
  const { write, call } = toolkit();
  write(".gitignore", `${"*a".repeat(25)}b`);
  write("a".repeat(200), "");
  expect(await refusal(call("search_files", {}))).toContain("too many stars");
});
