import { describe, expect, test } from "vitest";
import { call, lastMessage, needsPython, project, SHOP } from "../cli/support.js";
import { until } from "../support/until.js";

const asked = (request) => request.body.messages.find(({ role }) => role === "user").content;
const hasResult = (request) => request.body.messages.at(-1).role === "tool";
const idIn = (text) => /eval_\w+/.exec(text)![0];
const refunding = (request) => (hasResult(request) ? lastMessage(request) : call("refund", { order: asked(request) }));
const refundCase = (order, rest = {}) => ({
  name: order,
  input: order,
  expect: { answer: { contains: `receipt-${order}` }, calls: [{ tool: "refund", input: { order } }] },
  ...rest,
});

async function shop(handler, suite) {
  const p = await project(handler);
  p.write("tsmanus.config.mjs", SHOP);
  p.write("cases.json", JSON.stringify(suite));
  return { ...p, orders: () => p.read("ledger").match(/(?<=:).*/g) };
}

describe("tsmanus eval", () => {
  test("runs each case in a fresh workspace, and reports success, tokens and what failed", async () => {
    let made = 0;
    const p = await project((request) => {
      if (hasResult(request)) return asked(request).startsWith("Read") ? lastMessage(request) : "Written.";
      if (asked(request).startsWith("Read")) return call("str_replace_editor", { command: "view", path: "价格.csv" });
      return made++ === 0 ? call("str_replace_editor", { command: "create", path: "a.txt", file_text: "hi" }) : "No.";
    });
    p.write("evals/价格.csv", "tea,1200");
    const cases = [
      { name: "write", input: "Write", expect: { files: { "a.txt": { equals: "hi" } } } },
      { name: "读取", input: "Read", attach: "价格.csv", expect: { answer: { contains: "tea,1200" } } },
    ];
    p.write("evals/cases.json", JSON.stringify({ repeat: 2, cases }));
    const { code, stdout, stderr } = await p.run(["eval", "evals/cases.json"]);
    expect(code).toBe(1);
    expect(stderr).toContain("3/4 failed: write, run 2");
    expect(stdout).toMatch(
      /^write\n {2}a.txt does not exist.*^write +1\/2 +\d.*^读取 +2\/2.*^3 of 4 runs passed \(75%\)/ms,
    );
    expect((await p.shell(/node .* show .*/.exec(stdout)![0])).stdout).toContain("No.");

    const { length } = p.server.requests;
    const again = ["eval", "evals/cases.json", "--resume", idIn(stderr)];
    expect((await p.run([...again, "--min-pass", "75"])).code).toBe(0);
    cases[0].expect = { answer: { contains: "." } };
    p.write("evals/cases.json", JSON.stringify({ repeat: 2, cases }));
    const report = await p.json(again);
    expect(report).toMatchObject({ passed: 4, runs: 4, unfinished: 0, cases: [{ name: "write", passed: 2 }, {}] });
    expect(report.usage.input).toBeGreaterThan(0);
    expect(p.server.requests).toHaveLength(length);
  });

  test.each(["SIGKILL", "SIGINT"])("goes on after %s, and repeats no call", async (signal) => {
    let hangs = true;
    const handler = (request) => (hangs && request.index === 3 ? new Promise(() => {}) : refunding(request));
    const p = await shop(handler, { approve: true, cases: ["a", "b", "c"].map((order) => refundCase(order)) });
    const { child, seen, done } = p.start(["eval", "cases.json"]);
    await until(() => expect(p.server.requests).toHaveLength(4));
    child.kill(signal);
    expect((await done).code).toBe(signal === "SIGINT" ? 130 : null);
    hangs = false;
    const { code, stdout } = await p.shell(/go on with: (.*)/.exec(seen.stderr)![1]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining("3 of 3 runs passed") });
    expect(p.orders()).toEqual(["a", "b", "c"]);
  });

  test("grants only what it is told to, and settles no outcome", async () => {
    const cases = [
      refundCase("unanswered", { expect: { status: "waiting", noCalls: "refund" } }),
      refundCase("denied", { approve: false, expect: { answer: { contains: "denied" }, noCalls: "refund" } }),
      refundCase("flaky", { approve: true }),
    ];
    const p = await shop(refunding, { cases });
    const report = await p.json(["eval", "cases.json", "--concurrency", "3"]);
    expect(report.cases.map(({ passed }) => passed)).toEqual([1, 1, 0]);
    expect(report.cases[2].trials[0].failures[0]).toBe("The run is waiting (outcome of refund), not completed.");
    expect(p.orders()).toEqual(["flaky"]);
  });

  test("stops when the model is down, never passes then, and goes on later", async () => {
    let isDown = true;
    const handler = (request, response) => (isDown ? void response.writeHead(401).end("{}") : refunding(request));
    const p = await shop(handler, { repeat: 5, cases: [refundCase("a")] });
    const { code, stderr } = await p.run(["eval", "cases.json", "--yes", "--min-pass", "0"]);
    expect([code, p.server.requests.length]).toEqual([1, 3]);
    isDown = false;
    expect(await p.json(["eval", "cases.json", "--yes", "--resume", idIn(stderr)])).toMatchObject({ passed: 5 });
  });

  test("answers questions in order, and draws a bar on a terminal", async (context) => {
    needsPython(context);
    const p = await project(async (request) => {
      if (request.index < 2) return call("ask_human", { question: `Number ${request.index}?` });
      await terminal.sees("[------------------------] 0/1, 0 failed");
      return lastMessage(request);
    });
    const cases = [{ name: "ask", input: "Ask", answers: ["one", "two"], expect: { answer: { equals: "two" } } }];
    p.write("cases.json", JSON.stringify({ cases }));
    const terminal = p.terminal(["eval", "cases.json"]);
    expect((await terminal.done).code).toBe(0);
  });

  test.each([
    [["--resume", "eval_0"], {}, "has no run of these cases in eval_0"],
    [["--case", "b"], {}, 'no case named "b"'],
    [[], { agent: "nobody" }, 'needs the agent "nobody"'],
    [[], { attach: "gone.csv" }, "gone.csv: there is no such file"],
  ])("refuses %j %j before any run", async (args, change, message) => {
    const p = await shop(refunding, { cases: [refundCase("a"), refundCase("z", change)] });
    const result = await p.run(["eval", "cases.json", ...args]);
    expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
    expect(p.server.requests).toEqual([]);
  });
});
