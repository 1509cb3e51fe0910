import { beforeEach, expect, test } from "vitest";
import { until } from "../support/until.js";
import { call, lastMessage, needsPython, printedCommands, project, SHOP } from "./support.js";

beforeEach(needsPython);

const never = () => new Promise(() => {});
const create = (path, file_text) => call("str_replace_editor", { command: "create", path, file_text });
const finish = (answer, files = []) => call("terminate", { status: "success", answer, files });

/** One server plays every role. A task's script is its replies in turn, and then "<id> done". */
function team(graph, scripts = {}, { pass = true } = {}) {
  const tasks = Object.entries(graph).map(([id, dependsOn]) => ({ id, description: `do ${id}`, dependsOn }));
  return ({ body: { messages } }) => {
    const [system, brief] = messages.map(({ content }) => content);
    const step = messages.filter(({ role }) => role === "assistant").length;
    if (system.startsWith("You plan")) return call("submit_plan", { tasks, finalGoalCheck: "All is done." });
    if (system.startsWith("You review")) return call("submit_review", { pass: true });
    if (system.startsWith("A team has")) {
      return step === 0 ? call("submit_review", { pass, feedback: "No chart." }) : { text: ["The ", "answer."] };
    }
    const task = /# Your task\ndo (\S+)/.exec(brief)?.[1];
    const reply = task === undefined ? "Alone." : (scripts[task]?.[step] ?? `${task} done`);
    return typeof reply === "function" ? reply() : reply;
  };
}

const startsOf = (p, task) =>
  p.server.requests.filter((request) => lastMessage(request).endsWith(`# Your task\ndo ${task}`));

async function shop(graph, scripts) {
  const p = await project(team(graph, scripts));
  p.write("tsmanus.config.mjs", SHOP);
  return p;
}

test("a task that waits for a signal says so, and the signal goes on with the team", async () => {
  const p = await project(team({ a: [] }, { a: [call("refund", { order: "1" })] }));
  p.write(
    "tsmanus.config.mjs",
    SHOP.replace('return "receipt-" + order', 'return ctx.waitFor("paid")').replace(
      "{ tenant }) {",
      "ctx) { const { tenant } = ctx;",
    ),
  );
  const { code, stderr } = await p.run(["run", "--team", "Refund", "--yes"]);
  expect([code, stderr]).toEqual([3, expect.stringContaining('[a] .. refund waits for the signal "paid"\n')]);
  expect(stderr.split("[a] .. refund")[1]).not.toContain("a person");
  expect(await p.run(["signal", "paid"])).toMatchObject({ code: 0, stdout: "The answer.\n" });
});

test("the general team shares a workspace, and prints plain lines, its files and the answer once", async () => {
  const code = "open('total.txt', 'w').write(str(sum(map(int, open('n.txt'))))); print('summed')";
  const p = await project(
    team(
      { a: [], b: ["a"] },
      { a: [call("python_execute", { code })], b: [create("report.md", "Done"), finish("b done", ["report.md"])] },
    ),
  );
  p.write("n.txt", "40\n2\n");
  const { code: exit, stdout, stderr } = await p.run(["run", "--team", "sum", "-f", "n.txt", "-w", "ws", "--yes"]);
  expect([exit, stdout]).toEqual([0, "The answer.\n"]);
  expect(p.read("ws/total.txt")).toBe("42");
  expect(stderr).toContain("Plan:\n[ ] a: do a\n[ ] b (after a): do b\n[a] started\n");
  expect(stderr).toContain(
    "[a] <- python_execute summed [Created: total.txt]\n[a] under review\n[a] completed: a done\n",
  );
  expect(stderr).toContain("2 of 2 tasks done:\n[x] a: do a\n[x] b: do b\nThe answer.\n");
  expect(stderr).toMatch(/Files:\n {2}ws\/report.md\n {2}ws\/total.txt\ncompleted · 9 steps/);
  expect(stderr).not.toContain("\x1b");

  const [{ runId, agent }, ...others] = await p.json(["runs"]);
  expect([agent, others]).toEqual(["manus-team", []]);
  const shown = (await p.run(["show", runId])).stdout;
  expect(shown).toContain("[b] -> str_replace_editor create report.md Done\n");
  expect(shown).toMatch(/\[x\] b: do b\nThe answer.\n.*completed · 9 steps/s);
  expect((await p.run(["show", runId, "--full"])).stdout).toMatch(/\[a\] run_\w+\n.*-> python_execute\n {4}open/s);
}, 120_000);

test("a failed final check exits 1, and says what was not achieved", async () => {
  const p = await project(team({ a: [] }, {}, { pass: false }));
  const { code, stdout, stderr } = await p.run(["run", "--team", "go"]);
  expect([code, stdout]).toEqual([1, "The answer.\n"]);
  expect(stderr).toContain("error: The goal was not met: No chart.");
  expect(await p.json(["run", "--team", "go"])).toMatchObject({ status: "failed", reason: "goal_not_met" });
});

test.each(["resume", "recover"])(
  "after kill -9, %s runs no finished task again",
  async (command) => {
    let isStalled = true;
    const append = call("python_execute", { code: "open('log', 'a').write('a')" });
    const p = await project(team({ a: [], b: ["a"] }, { a: [append], b: [() => (isStalled ? never() : "b done")] }));
    const first = p.start(["run", "--team", "go", "-w", "ws", "--yes"]);
    await until(() => expect(startsOf(p, "b")).toHaveLength(1));
    first.child.kill("SIGKILL");
    await first.done;
    isStalled = false;

    const [{ runId }] = await p.json(["runs"]);
    const { code, stderr } = await p.run(command === "resume" ? ["resume", runId] : ["recover"]);
    expect(code).toBe(0);
    expect(stderr).not.toContain("[a]");
    expect([startsOf(p, "a").length, p.read("ws/log")]).toEqual([1, "a"]);
    expect(await p.json(["show", runId])).toMatchObject({ status: "completed", text: "The answer." });
  },
  120_000,
);

test("a team made from the config's agent waits with exit 3, and the printed commands go on", async () => {
  const refund = (order) => [call("refund", { order })];
  const p = await shop({ a: [], b: [], c: [] }, { a: refund("1"), b: refund("2") });
  const first = await p.run(["run", "--team", "go"]);
  expect(first.code).toBe(3);
  expect(first.stderr).toContain("[?] a: do a\n[?] b: do b\n[x] c: do c\n");
  expect(first.stderr).toContain("Task a\nrefund needs approval");
  expect((await p.shell(printedCommands(first.stderr, "approve")[0])).code).toBe(3);
  const last = await p.shell(printedCommands(first.stderr, "deny")[1]);
  expect([last.code, last.stdout, p.read("ledger")]).toEqual([0, "The answer.\n", "default:1\n"]);
}, 120_000);

test("a worker's question is answered, or its run cancelled, by the run's id", async () => {
  const p = await project(team({ a: [] }, { a: [call("ask_human", { question: "Which?" })] }));
  const [one, other] = [await p.json(["run", "--team", "go"]), await p.json(["run", "--team", "go"])];
  expect(await p.json(["answer", one.runId, "Blue"])).toMatchObject({ status: "completed", runId: one.runId });
  expect(p.server.requests.some(({ body }) => body.messages.at(-1).content === "Blue")).toBe(true);
  expect(await p.json(["cancel", other.runId])).toMatchObject({ status: "cancelled", requests: [] });
}, 120_000);

test("--yes grants an approval while another task is still at work", async () => {
  const afterRefund = () => until(() => expect(p.has("ledger")).toBe(true)).then(() => "b done");
  const p = await shop({ a: [], b: [] }, { a: [call("refund", { order: "1" })], b: [afterRefund] });
  const { code, stderr } = await p.run(["run", "--team", "go", "--yes"]);
  expect([code, stderr.match(/.*approved.*/g)]).toEqual([0, ["[a] host approved the call."]]);
  expect(startsOf(p, "b")).toHaveLength(1);
});

test("on a terminal, a prompt names its task and stands while the other tasks go on", async () => {
  const [b, c] = [0, 1].map(() => {
    let open;
    const gate = new Promise((resolve) => (open = resolve));
    return { open, reply: () => gate };
  });
  const p = await shop({ a: [], b: [], c: ["b"] }, { a: [call("refund", { order: "1" })], b: [b.reply], c: [c.reply] });
  const terminal = p.terminal(["run", "--team", "go"], { env: { NO_COLOR: "1" } });
  await terminal.sees("Task a: do a\r\nrefund needs approval");
  await terminal.sees("Approve?");
  b.open("b done");
  await until(() => expect(startsOf(p, "c")).toHaveLength(1));
  terminal.type("y\r");
  await terminal.sees("[x] a: do a\r\n[x] b: do b\r\n[>] c: do c\r\n      started\r\n");
  c.open("c done");
  const { code, stdout } = await terminal.done;
  expect([code, p.read("ledger")]).toEqual([0, "default:1\n"]);
  expect(stdout.match(/The answer\./g)).toHaveLength(1);
});

test("a request that is left for later holds up no other, and is not asked again", async () => {
  const p = await shop({ a: [], b: [] }, { a: [call("refund", { order: "1" })], b: [call("refund", { order: "2" })] });
  const terminal = p.terminal(["run", "--team", "go"]);
  await terminal.sees("Approve?");
  terminal.type("later\r");
  await terminal.sees("needs approval");
  await terminal.sees("Approve?");
  terminal.type("y\r");
  await terminal.sees("1 of 2 tasks done:");
  const { code, stdout } = await terminal.done;
  expect([code, stdout.match(/needs approval/g).length, printedCommands(stdout, "approve").length]).toEqual([3, 2, 1]);
});

test("a prompt is taken down when the run is cancelled elsewhere", async () => {
  const p = await shop({ a: [], b: [] }, { a: [call("refund", { order: "1" })], b: [never] });
  const terminal = p.terminal(["run", "--team", "go"]);
  await terminal.sees("Approve?");
  await p.run(["cancel", (await p.json(["runs"]))[0].runId]);
  expect((await terminal.done).code).toBe(130);
});

test("a session passes from the agent to the team, and keeps it", async () => {
  const p = await project(team({ a: [] }));
  expect((await p.run(["run", "hello", "--session", "s"])).stdout).toBe("Alone.\n");
  expect((await p.run(["chat", "--team", "--session", "s"], { input: "one\n" })).stdout).toBe("The answer.\n");
  expect(p.server.requests[1].body.messages[1].content).toContain("assistant: Alone.");
  expect((await p.run(["run", "two", "--session", "s"])).stdout).toBe("The answer.\n");
}, 120_000);

test("--team is the config's first team, and another model reaches all its members", async () => {
  const p = await project(team({ a: [] }));
  p.write(
    "tsmanus.config.mjs",
    `import { agentTool, defineAgent, defineTeam } from "tsmanus";
    import { openaiCompatible } from "tsmanus/models";
    const model = openaiCompatible({ baseURL: process.env.LLM_API_URL, model: "own" });
    const poet = defineAgent({ name: "poet", model });
    export default { agents: [poet, defineTeam({ name: "crew", model, tools: [agentTool(poet)] })] };`,
  );
  expect((await p.run(["run", "--team", "go"])).code).toBe(0);
  expect(new Set(p.server.requests.map(({ body }) => body.model))).toEqual(new Set(["mock"]));
  await p.run(["run", "--team", "go", "--agent", "poet"]);
  expect(await p.json(["runs"])).toMatchObject([{ agent: "poet-team" }, { agent: "crew" }]);
});

test("serve goes on with a made team's run, and lets nobody start one", async () => {
  const p = await shop({ a: [] }, { a: [call("refund", { order: "1" })] });
  const { runId, requests } = await p.json(["run", "--team", "go"]);
  const { seen } = p.start(["serve", "--port", "0"]);
  await until(() => expect(seen.stderr).toMatch(/Listening on \S+\n/));
  const post = (path, body) =>
    fetch(`${/Listening on (\S+)/.exec(seen.stderr)[1]}${path}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    });
  expect((await post(`/v1/runs/${runId}/requests/${requests[0].id}`, { approve: true })).ok).toBe(true);
  await until(async () => expect(await p.json(["show", runId])).toMatchObject({ status: "completed" }));
  expect(await (await post("/v1/runs", { agent: "shop-team", input: "go" })).text()).toContain("unknown_agent");
}, 120_000);
