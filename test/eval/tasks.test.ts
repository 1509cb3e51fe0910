import { join } from "node:path";
import { expect, test } from "vitest";
import { readSuite } from "../../src/testing/eval/suite.js";
import { call, lastMessage, needsPython, project } from "../cli/support.js";
import { projectRoot } from "../support/environment.js";

const TASKS = join(projectRoot, "bench/agents/tasks.eval.jsonc");
const HELPERS = `import csv, glob, json, os
rows = lambda name: list(csv.DictReader(open(name, encoding="utf-8")))
read = lambda name: open(name, encoding="utf-8").read()
write = lambda name, text: open(name, "w", encoding="utf-8").write(str(text))
`;

/** For each task: Python that solves it, whose output is the answer; and a piece of it, with a slip to put in its place. */
const SOLUTIONS = {
  "sum-column": ['print(sum(int(r["amount"]) for r in rows("sales.csv")))', "sum(", "max("],
  "create-file": ['write("hello.txt", "Hello, Ada")', "Hello,", "Hello"],
  "change-setting": ['write("app.ini", read("app.ini").replace("8080", "9090"))', 'read("app.ini")', '"port=8080"'],
  "look-up": ['print(read("notes.txt").split()[-1])', "[-1]", "[3]"],
  "sort-lines": ['write("sorted.txt", "\\n".join(sorted(read("names.txt").split())))', "(sorted(", "(list("],
  "zh-multiply": ["print(4821 * 377)", "*", "+"],
  power: ["print(7 ** 13)", "**", "^"],
  "mean-column": ['print(sum(int(r["score"]) for r in rows("scores.csv")) / 4)', "/", "//"],
  "json-field": ['print(json.loads(read("package.json"))["version"])', '"version"', '"name"'],
  "find-file": ['print([name for name in glob.glob("*.txt") if "walrus" in read(name)])', "walrus", "A"],
  "write-json": ['write("user.json", json.dumps({"name": "Lin", "age": 34}))', "34", '"34"'],
  "fix-typo": ['write("letter.txt", read("letter.txt").replace("recieve", "receive"))', "recieve", "Recieve"],
  "append-line": ['write("list.txt", read("list.txt") + "milk")', 'read("list.txt") + ', ""],
  "rename-file": ['write("final.txt", read("draft.txt")); os.remove("draft.txt")', "os.remove", "read"],
  "filter-rows": [
    'write("open.csv", "".join(l for l in open("orders.csv") if "done" not in l)); print(sum(int(r["qty"]) for r in rows("open.csv")))',
    'rows("open',
    'rows("orders',
  ],
  "join-tables": [
    'price = {r["item"]: int(r["price"]) for r in rows("prices.csv")}; write("total.txt", sum(price[r["item"]] * int(r["quantity"]) for r in rows("cart.csv")))',
    "*",
    "+",
  ],
  "zh-create-file": ['write("note.txt", "明天开会")', "明天", "今天"],
  "zh-look-up": ['print([l for l in read("contact.txt").splitlines() if "王芳" in l][0])', "王芳", "分机"],
  "zh-replace": ['write("city.txt", read("city.txt").replace("北京", "上海"))', 'read("city.txt")', '"北京"'],
  "zh-sum-report": ['write("result.txt", sum(int(r["金额"]) for r in rows("cost.csv")))', "sum(", "max("],
};

test.for([
  ["its solution passes", 20, ([code]) => code],
  ["a slip fails", 0, ([code, right, wrong]) => code.replace(right, wrong)],
] as const)("for each of the benchmark's tasks, %s", { timeout: 240_000 }, async ([, passed, codeOf], context) => {
  needsPython(context);
  const { cases } = readSuite(TASKS);
  const p = await project((request) => {
    const { name } = cases.find(({ input }) => request.body.messages[1].content.startsWith(input))!;
    if (request.body.messages.length > 2) return lastMessage(request);
    return call("python_execute", { code: HELPERS + codeOf(SOLUTIONS[name]) });
  });
  const report = await p.json(["eval", TASKS, "--yes", "--concurrency", "2"]);
  expect(report).toMatchObject({ passed, runs: 20, unfinished: 0 });
  // A slip must fail on its result, not by breaking.
  expect(p.server.requests.map(lastMessage).join()).not.toContain("exit code");
});
