import { createRuntime } from "tsmanus";
import { generalAgent } from "tsmanus/manus";
import { memoryStore, scriptedModel } from "tsmanus/testing";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { scratchDir } from "../support/environment.js";
import { executable, pythonRun, requiresDataLibraries, requiresPython } from "./python-support.js";

beforeEach((context) => requiresPython(context));

test("a result names the files that changed, up to a bound", async () => {
  const { python, bash, write } = pythonRun();
  for (const name of ["kept", "edited", "gone"]) write(name, "1");
  expect(await bash("echo 2 > edited; rm gone; mkdir out; echo > out/报告.md; exit 2")).toBe(
    "FAILED [Created: out/报告.md]\n[Changed: edited]\n[Deleted: gone]\n[Failed with exit code 2.]",
  );
  expect(await python("for n in range(100): open('f%02d' % n, 'w')")).toMatch(/^\[Created: (f\d\d,? ){8}and 92 more]$/);
  expect(await python("open('kept').read()")).toBe("1\n");
});

test("code that prints nothing gets the start of the text that it wrote", async () => {
  const { python } = pythonRun();
  const write = (name, value) => `with open("${name}", "wb") as f: f.write(${value})\n`;
  expect(await python(write("r.md", "f'合计 {9000 + 500}'.encode()"))).toBe("[Created: r.md]\n[r.md reads: 合计 9500]");
  expect(await python(write("r.md", "'茶'.encode() * 999"))).toBe(
    `[Changed: r.md]\n[r.md begins: ${"茶".repeat(166)}…]`,
  );
  expect(await python(write("r.md", "b''"))).toBe("[Changed: r.md]\n[r.md is empty.]");
  expect(await python(write("r.md", "'茶'.encode('gbk')"))).toBe("[Changed: r.md]");
  expect(await python(`${write("r.md", "b'1'")}print(1)`)).toBe("1\n[Changed: r.md]");
  expect(await python(["a.csv", "b.png", "c.txt", "d.txt"].map((name) => write(name, "b'1'")).join(""))).toBe(
    "[Created: a.csv, b.png, c.txt, d.txt]\n[a.csv reads: 1]\n[c.txt reads: 1]",
  );
});

test("a wrong file name gets the nearest real one, and never a hidden one", async () => {
  const { python, bash, write } = pythonRun();
  write("data/2025年3月销量.csv", "");
  write("data/.env", "");
  const hint = '[Did you mean "data/2025年3月销量.csv"? Files: "data/2025年3月销量.csv"]';
  expect(await python("open('2025 年 3 月销量.csv')")).toContain(hint);
  expect(await bash("cat '2025 年 3 月销量.csv'")).toContain(hint);
  expect(await bash("ls /data/2025年3月销量.csv")).toContain(hint);
  expect(await python("open('data/env')")).not.toContain(".env");
});

test("a wrong key of a row gets the real ones", async () => {
  const code = "import csv\nfor row in csv.DictReader(['Item,Unit Price', 'a,1']): print(row['unit_price'])";
  expect(await pythonRun().python(code)).toContain('[Did you mean "Unit Price"? Keys of row: "Item", "Unit Price"]');
});

test("a limit of the sandbox is named as one, but not in data that is printed", async () => {
  const { python, bash } = pythonRun();
  const connect = "import socket; socket.create_connection(('127.0.0.1', 9))";
  expect(await python(connect)).toContain("[Sandbox limit: code has no network");
  expect(await python(`try: ${connect}\nexcept OSError as error: print(error)`)).toContain("has no network");
  expect(await bash("touch /usr/lib/a")).toContain("[Sandbox limit: code can write only in the workspace");
  expect(await bash("echo '10:02 db: Connection refused'")).toBe("10:02 db: Connection refused\n");
});

test.for([
  ["grep x a", "[No match.]"],
  ["echo start; cat a | LC_ALL=C /bin/grep -E '(x|(y))' && echo found", "start\n[No match.]"],
  ["cmp -s a b", "[They differ.]"],
  ["[ -f none ]", "[The condition is false.]"],
  ["grep x none", /^FAILED .*exit code 2/s],
  ["grep x a; false", "FAILED [Failed with exit code 1.]"],
  ["grep x a || exit 1", "FAILED [Failed with exit code 1.]"],
  ["grep -q 1 a; (exit 1)", "FAILED [Failed with exit code 1.]"],
  ["cd none && grep x a", /^FAILED /],
  ["set -e; grep x a; echo never", "FAILED [Failed with exit code 1.]"],
  ["set -u; : word; echo $_; false | true; echo $PIPESTATUS", "word\n1\n"],
  ["set -x; true", "++ true\n"],
] as const)("bash: %s", async ([command, expected]) => {
  const { bash, write } = pythonRun();
  write("a", "1");
  write("b", "2");
  expect(await bash(command)).toEqual(typeof expected === "string" ? expected : expect.stringMatching(expected));
});

test.for([
  [20_000, "The whole output can be read"],
  [200_000, "The middle was not kept. The rest can be read"],
] as const)("of %i characters the model is told: %s", async ([length, pointer]) => {
  const call = { name: "python_execute", input: { code: `print("x" * ${length})` } };
  const model = scriptedModel([{ calls: [call] }, ({ messages }: any) => messages.at(-1).content]);
  const agents = [generalAgent({ model, workspace: scratchDir(), python: executable })];
  const runtime = createRuntime({ agents, store: memoryStore(), policy: { grantExec: ["python_execute"] } });
  onTestFinished(() => runtime.close());
  expect((await runtime.run("manus", "go")).text.split("\n").at(-1)).toContain(pointer);
});

describe("with pandas and matplotlib", () => {
  test("a wrong column gets the nearest real one, after a short traceback", async (context) => {
    const { python } = pythonRun({ python: requiresDataLibraries(context) });
    await python(`import pandas as pd
other = pd.DataFrame({"z": [1]})
df = pd.DataFrame({"地区": ["a"], "Unit Price ": [1]})`);
    const mistakes = [
      ...["df['unit_price']", "df[['地区', 'unit_price']]", "df[['unit_price']]", "df.unit_price"],
      ...["df.groupby('unit_price')", "df.groupby('地区')['unit_price']", "df.sort_values('unit_price')"],
      ...["df.drop(columns='unit_price')", "df.query('unit_price > 1')", "df.set_index('unit_price')"],
      ...[
        "df.groupby('地区').agg({'unit_price': 'sum'})",
        "df.loc[:, 'unit_price']",
        "df.dropna(subset=['unit_price'])",
      ],
    ];
    for (const code of mistakes) {
      const result = await python(code);
      expect(result, code).toMatch(/\[Did you mean "Unit Price "\? Columns of (df|the table): "地区", "Unit Price "]/);
      expect(result.split("\n").length, result).toBeLessThanOrEqual(6);
    }
  });

  test("a modest frame is printed with all its columns", async (context) => {
    const { python } = pythonRun({ python: requiresDataLibraries(context) });
    const code = "import pandas as pd\npd.DataFrame({'column_%d' % n: [n] for n in range(30)})";
    expect(await python(code)).toMatch(/^( +column_\d+){30}\n0( +\d+){30}\n$/);
  });

  test("show() gives the figures, and a chart is not drawn over an earlier one", async (context) => {
    const { python, bytes } = pythonRun({ python: requiresDataLibraries(context) });
    const result = await python(`import matplotlib.pyplot as plt
plt.plot([1, 2]); plt.savefig("before.png"); plt.show(); plt.savefig("after.png")
plt.figure(figsize=(40, 4)); plt.bar([1], [2]); plt.show()
plt.plot([3, 4])`);
    expect(result).toMatchObject([{ type: "text" }, { mediaType: "image/png" }, { mediaType: "image/png" }]);
    expect(Buffer.from(result[2].data, "base64").readUInt32BE(16)).toBe(1568);
    expect(bytes("after.png").equals(bytes("before.png"))).toBe(true);
    expect(await python("plt.plot([5, 6]); len(plt.gca().lines)")).toBe("1\n");
  });
});
