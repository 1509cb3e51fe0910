import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { until } from "../support/until.js";
import { call, inTurn, isLocked, LINGER, lastMessage, needsPython, project, SHOP } from "./support.js";

const CTRL_C = "\x03";
const CTRL_D = "\x04";

beforeEach(needsPython);

async function shop(first) {
  const p = await project(inTurn(first, (request) => `Told: ${lastMessage(request)}`));
  p.write("tsmanus.config.mjs", SHOP);
  return p;
}

test("a prompt shows the whole input with hidden characters spelt out, and Enter alone decides nothing", async () => {
  const note = `${"line\n".repeat(200)}\x1b[2K\rend`;
  const p = await shop(call("refund", { order: "1\u202e2", note }));
  const terminal = p.terminal(["run", "refund"]);
  await terminal.sees('order: "1<U+202E>2"');
  await terminal.sees(`${"    | line\r\n".repeat(200)}    | <U+001B>[2K<U+000D>end`);
  await terminal.sees("Approve?");
  terminal.type("\r");
  await terminal.sees("Approve?");
  expect(p.has("ledger")).toBe(false);
  terminal.type("y\r");
  const { code, stdout } = await terminal.done;
  expect(code).toBe(0);
  expect(stdout.match(/Told: receipt-12/g)).toHaveLength(1);
});

test("what was typed before the prompt approves nothing", async () => {
  let reply;
  const p = await shop(() => new Promise((resolve) => (reply = resolve)));
  const terminal = p.terminal(["run", "refund"]);
  await until(() => expect(p.server.requests).toHaveLength(1));
  terminal.type("yes\r");
  await terminal.sees("yes");
  reply(call("refund", { order: "1" }));
  await terminal.sees("Approve?");
  terminal.type("n\r");
  await terminal.sees("Reason");
  terminal.type("太贵\r");
  await terminal.sees("Told: Not run. Denied by a person: 太贵");
  expect(p.has("ledger")).toBe(false);
});

test.each([
  ["Ctrl-C cancels", CTRL_C, 130, "cancelled"],
  ["Ctrl-D leaves it waiting", CTRL_D, 3, "waiting"],
])("at a prompt, %s", async (_name, key, code, status) => {
  const p = await shop(call("refund", { order: "1" }));
  const terminal = p.terminal(["run", "refund"]);
  await terminal.sees("Approve?");
  terminal.type(key);
  expect((await terminal.done).code).toBe(code);
  expect(await p.json(["runs"])).toMatchObject([{ status }]);
});

test("an outcome is prompted even with --yes, and shows a late result", async () => {
  const p = await shop(call("refund", { order: "slow" }));
  const first = p.terminal(["run", "refund", "--yes"]);
  await first.sees("Did it happen?");
  await until(async () => expect((await p.json(["requests"]))[0].late).toBeDefined());
  first.type("later\r");
  expect((await first.done).code).toBe(3);

  const second = p.terminal(["resume", (await p.json(["runs"]))[0].runId]);
  await second.sees("It returned late, which shows that it happened:\r\n    | receipt-slow");
  await second.sees("Did it happen?");
  second.type("y\r");
  expect(await second.done).toMatchObject({ code: 0, stdout: expect.stringMatching(/Told: .*receipt-slow/s) });
});

test("in chat, Ctrl-C cancels the turn and the chat goes on; a paste is one message", async () => {
  const p = await project(
    inTurn(call("python_execute", { code: LINGER }), call("ask_human", { question: "Which?" }), (request) => {
      return `Told: ${lastMessage(request)}`;
    }),
  );
  const terminal = p.terminal(["chat", "-w", "ws", "--yes"]);
  await terminal.sees("> ");
  terminal.type("go\r");
  await until(() => expect(p.read("ws/started")).toBe("x"));
  terminal.type(CTRL_C);
  await terminal.sees("1 step");
  await terminal.sees("> ");
  await until(() => expect(isLocked(join(p.dir, "ws/lock"))).toBe(false));

  terminal.type(`typo${CTRL_C}\x1b[200~one\rtwo\x1b[201~\r`);
  await terminal.sees("Your answer:");
  expect(lastMessage(p.server.requests[1])).toBe("one\ntwo");
  terminal.type("蓝色\r");
  await terminal.sees("Told: 蓝色");
  await terminal.sees("> ");
  terminal.type(CTRL_D);
  await terminal.sees("chat --session ses_");
  expect((await terminal.done).code).toBe(0);
  expect(await p.json(["runs"])).toMatchObject([{ status: "completed" }, { status: "cancelled" }]);
});

test("reasoning is dimmed, unless NO_COLOR is set", async () => {
  const p = await project(() => ({ reasoning: "Hmm.", text: "Yes." }));
  expect((await p.terminal(["run", "go"]).done).stdout).toContain("\x1b[2mHmm.\x1b[0m\r\nYes.\r\n");
  const plain = await p.terminal(["run", "go"], { env: { NO_COLOR: "1" } }).done;
  expect(plain.stdout).toContain("Hmm.\r\nYes.\r\n");
  expect(plain.stdout).not.toContain("\x1b");
});
