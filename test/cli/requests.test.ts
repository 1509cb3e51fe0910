import { expect, test } from "vitest";
import { scratchDir } from "../support/environment.js";
import { call, inTurn, lastMessage, NO_MODEL, printedCommands, project, SHOP } from "./support.js";

async function shop(...orders) {
  const calls = orders.map((order) => ({ name: "refund", arguments: { order } }));
  const p = await project(inTurn({ calls }, lastMessage));
  p.write("tsmanus.config.mjs", SHOP);
  return p;
}

test("an approval exits 3, and its printed command runs the call once, from any folder", async () => {
  const p = await shop("1042");
  const first = await p.run(["run", "refund", "--config", "tsmanus.config.mjs", "--store", "a.db", "--model", "mock"]);
  expect({ code: first.code, stdout: first.stdout }).toEqual({ code: 3, stdout: "" });
  expect(first.stderr).toContain('order: "1042"');
  expect(p.has("ledger")).toBe(false);

  const [command] = printedCommands(first.stderr, "approve");
  expect(command).toContain("--model mock");
  expect(await p.shell(command, { cwd: scratchDir() })).toMatchObject({ code: 0, stdout: "receipt-1042\n" });
  expect(await p.shell(command)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^error: .*is not open.*\n$/),
  });
  expect(p.read("ledger")).toBe("default:1042\n");
});

test("a run's id stands for its request only where one is open; a denial's reason reaches the model", async () => {
  const p = await shop("a", "b");
  const { runId, requests } = await p.json(["run", "refund"]);
  expect((await p.run(["requests"])).stdout).toContain(requests[1].id);
  const unclear = await p.run(["approve", runId]);
  expect(unclear).toMatchObject({ code: 2, stderr: expect.stringContaining(`${requests[0].id}, ${requests[1].id}`) });

  expect(await p.json(["approve", runId, requests[0].id])).toMatchObject({ status: "waiting" });
  const denied = await p.run(["deny", runId, "--reason", "太贵"]);
  expect(denied).toMatchObject({ code: 0, stdout: "Not run. Denied by a person: 太贵\n" });
  expect(p.read("ledger")).toBe("default:a\n");
});

test("--yes grants approvals and never settles an outcome", async () => {
  const p = await shop("ok", "flaky");
  const first = await p.run(["run", "refund", "--yes"]);
  expect(first.code).toBe(3);
  const [request] = await p.json(["requests"]);
  expect(request.kind).toBe("outcome");
  expect((await p.run(["resume", request.runId, "--yes"])).code).toBe(3);
  expect(await p.run(["approve", request.id])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--happened"),
  });

  const settled = await p.shell(`${printedCommands(first.stderr, "--happened")[0]} --result 12345678901234567890`);
  expect(settled).toMatchObject({ code: 0, stdout: expect.stringContaining("12345678901234567890") });
  expect(p.read("ledger")).toBe("default:ok\ndefault:flaky\n");
});

test("--not-happened reaches the model", async () => {
  const p = await shop("flaky");
  const { runId } = await p.json(["run", "refund", "--yes"]);
  expect((await p.json(["answer", runId, "--not-happened"])).text).toMatch(/did not (happen|take effect)/i);
});

test("a question takes text, and keeps its session busy until then", async () => {
  const p = await project(inTurn(call("ask_human", { question: "哪一年?" }), lastMessage));
  const { runId, requests } = await p.json(["run", "go", "--session", "s"]);
  expect(await p.run(["run", "more", "--session", "s"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`cancel ${runId}`),
  });
  expect((await p.run(["answer", runId])).code).toBe(2);
  expect(await p.run(["answer", runId, requests[0].id, "去年", "春天"])).toMatchObject({
    code: 0,
    stdout: "去年 春天\n",
  });
});

test("cancel needs no model, and frees the session", async () => {
  const p = await project(inTurn(call("ask_human", { question: "Which?" }), "Next."));
  const { runId } = await p.json(["run", "go", "--session", "s"]);
  expect(await p.run(["cancel", runId], { env: NO_MODEL })).toMatchObject({ code: 0, stdout: `Cancelled ${runId}.\n` });
  expect((await p.run(["resume", runId])).code).toBe(130);
  expect((await p.run(["run", "more", "--session", "s"])).stdout).toBe("Next.\n");
});

test("--tenant acts in that tenant alone", async () => {
  const p = await shop("7");
  const first = await p.run(["run", "refund", "--tenant", "acme"]);
  const [{ id }] = await p.json(["requests", "--tenant", "acme"]);
  expect(await p.json(["runs"])).toEqual([]);
  expect(await p.run(["approve", id])).toMatchObject({ code: 2, stderr: expect.stringContaining("no run with") });
  expect((await p.shell(printedCommands(first.stderr, "approve")[0])).code).toBe(0);
  expect(p.read("ledger")).toBe("acme:7\n");
});

test("an answer for an agent that these settings lack is stored, and the run stays resumable", async () => {
  const p = await shop("7");
  p.write("empty.mjs", "export default {}");
  const { runId } = await p.json(["run", "refund"]);
  const stored = await p.run(["approve", runId, "--config", "empty.mjs"]);
  expect(stored).toMatchObject({ code: 3, stderr: expect.stringContaining('no agent named "shop"') });
  expect(await p.json(["recover", "--config", "empty.mjs"])).toMatchObject({ resumed: [], skipped: [{ runId }] });
  expect(await p.run(["recover"])).toMatchObject({ code: 0, stdout: `${runId}  completed\n` });
  expect(p.read("ledger")).toBe("default:7\n");
});

test("an outcome that a cancel left open is listed, and settled by its printed command", async () => {
  const p = await shop("flaky");
  const { runId } = await p.json(["run", "refund", "--yes"]);
  await p.run(["cancel", runId]);
  const [command] = printedCommands((await p.run(["requests"])).stdout, "--happened");
  expect(await p.shell(command)).toMatchObject({ code: 0, stdout: expect.stringContaining("stays cancelled") });
  expect(await p.json(["requests"])).toEqual([]);
});
