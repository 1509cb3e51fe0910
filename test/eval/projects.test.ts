import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serveSite } from "../../src/testing/eval/site.js";
import { call, inTurn, lastMessage, needsPython, project } from "../cli/support.js";
import { projectRoot, requires, scratchDir } from "../support/environment.js";
import { put } from "../toolkit/support.js";

const JOBS = join(projectRoot, "bench/agents/projects.eval.jsonc");

async function failuresOf(name, script, ...flags) {
  const p = await project(inTurn(...script));
  const { cases } = await p.json(["eval", JOBS, "--case", name, "--yes", ...flags]);
  return cases[0].trials[0].failures.join("\n");
}

const fix = (formula) =>
  call("bash", { command: `sed -i 's|- percent_off$|${formula}|' prices.py; python3 -m unittest || true` });
const RIGHT = fix("* (100 - percent_off) / 100");
const commit = (paths?) => call("git_commit", { message: "Fix the discount", paths });

test.for([
  ["the right work passes", [RIGHT, commit()], /^$/],
  ["no commit fails", [RIGHT], /new commits is 0, not 1/],
  ["committing the user's notes fails", [RIGHT, commit(["."])], /committed changes are in \["notes.txt","prices.py"\]/],
  [
    "a fix that only fits the test fails",
    [fix("- 2 * percent_off"), commit()],
    /^"python3 -c [^\n]*AssertionError[^\n]*$/,
  ],
] as const)("fix and commit: %s", async ([, calls, failures], context) => {
  needsPython(context);
  expect(await failuresOf("fix-and-commit", [...calls, "Done."])).toMatch(failures);
});

test("fix and commit: a model that acts in code is told how to commit", async (context) => {
  needsPython(context);
  const code =
    'text = open("prices.py").read()\nopen("prices.py", "w").write(text.replace("- percent_off", "* (1 - percent_off / 100)"))';
  const asTold = ({ body }) => /```git_commit.*?```/s.exec(body.messages[1].content)![0];
  expect(
    await failuresOf("fix-and-commit", [`\`\`\`python\n${code}\n\`\`\``, asTold, "Done."], "--actions", "code"),
  ).toBe("");
});

test.for([
  ["a page that works passes", "379 * 41", /^$/],
  ["a broken page fails, whatever the answer says", "product()", /lacks "Result: 15539"/],
] as const)("build and verify: %s", { timeout: 240_000 }, async ([, code, failures], context) => {
  requires(context, existsSync("/usr/bin/chromium"), "Chromium");
  const file_text = `<button onclick="out.textContent = 'Result: ' + ${code}">Go</button><p id="out"></p>`;
  const script = [
    call("str_replace_editor", { command: "create", path: "index.html", file_text }),
    call("browser_navigate", { url: "index.html" }),
    call("browser_click", { target: "button" }),
    call("browser_snapshot", {}),
    "It shows Result: 15539.",
  ];
  expect(await failuresOf("build-and-verify", script, "--browser")).toMatch(failures);
});

test.for([
  ["its year passes", 2026, /^$/],
  ["the other year fails", 2025, /lacks the number/],
] as const)("the linked spreadsheet: %s", async ([, year, failures]) => {
  const sum = (text) => [...text.matchAll(/North\D+(\d+)/g)].reduce((total, [, units]) => total + Number(units), 0);
  const script = [
    (request) => call("web_fetch", { url: /http:\S+/.exec(lastMessage(request))![0] }),
    (request) => call("web_fetch", { url: new RegExp(`${year}\\]\\((.*?)\\)`).exec(lastMessage(request))![1] }),
    (request) => `${sum(lastMessage(request))} units.`,
  ];
  expect(await failuresOf("linked-spreadsheet", script)).toMatch(failures);
});

test("a site serves its folder and nothing else, and takes another port if its own is in use", async () => {
  const folder = join(put(join(scratchDir(), "site/页 1/index.html"), "Hi"), "../..");
  put(join(folder, "../secret"), "x");
  const sites = [await serveSite(folder), await serveSite(folder)];
  for (const { host, close } of sites) {
    const get = (path) => fetch(`http://${host}${path}`).then((response) => response.text());
    expect(await Promise.all(["/页 1", "/..%2fsecret", "/%", "/"].map(get)).finally(close)).toEqual([
      "Hi",
      ...Array(3).fill("Not found"),
    ]);
  }
  await expect(serveSite(join(folder, "nope"))).rejects.toThrow("is not a folder");
});
