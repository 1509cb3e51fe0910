import { join } from "node:path";
import { expect, test } from "vitest";
import { until } from "../support/until.js";
import { call, inTurn, isLocked, LINGER, lastMessage, needsPython, printedCommands, project } from "./support.js";

const never = () => undefined;

async function lingering(context) {
  needsPython(context);
  const p = await project(inTurn(call("python_execute", { code: LINGER }), lastMessage));
  const started = p.start(["run", "go", "-w", "ws", "--yes"]);
  await until(() => expect(p.read("ws/started")).toBe("x"));
  const lock = join(p.dir, "ws/lock");
  expect(isLocked(lock)).toBe(true);
  return { p, ...started, pythonIsGone: () => until(() => expect(isLocked(lock)).toBe(false)) };
}

test("SIGINT cancels the run and kills Python", async (context) => {
  const { p, child, done, pythonIsGone } = await lingering(context);
  child.kill("SIGINT");
  expect(await done).toMatchObject({ code: 130, stdout: "" });
  await pythonIsGone();
  expect(await p.json(["runs"])).toMatchObject([{ status: "cancelled" }]);
});

test("cancel reaches a run in another process", async (context) => {
  const { p, seen, done, pythonIsGone } = await lingering(context);
  await p.run(["cancel", /run_\w+/.exec(seen.stderr)![0]]);
  expect((await done).code).toBe(130);
  await pythonIsGone();
});

test("after kill -9, show does not wait, and resume goes on without running the call again", async (context) => {
  const { p, child, done, pythonIsGone } = await lingering(context);
  child.kill("SIGKILL");
  const [runId] = /run_\w+/.exec((await done).stderr)!;
  await pythonIsGone();
  const shown = await p.run(["show", runId]);
  expect(shown.stdout).toMatch(/-> python_execute.*running · 1 step/s);

  const resumed = await p.shell(printedCommands(shown.stdout, "resume")[0]);
  expect(resumed).toMatchObject({ code: 0, stdout: expect.stringMatching(/unknown|partly/i) });
  expect(p.read("ws/started")).toBe("x");
});

test("SIGTERM leaves the run resumable", async () => {
  const p = await project(inTurn(never, "Done."));
  const { child, done } = p.start(["run", "go", "--json"]);
  await until(() => expect(p.server.requests).toHaveLength(1));
  child.kill("SIGTERM");
  const { code, stdout, stderr } = await done;
  expect({ code, status: JSON.parse(stdout).status }).toEqual({ code: 143, status: "running" });
  expect(await p.shell(printedCommands(stderr, "resume")[0])).toMatchObject({ code: 0, stdout: "Done.\n" });
});

test("resume watches a run that another process executes, and SIGTERM leaves that one alone", async () => {
  let reply;
  const p = await project(() => new Promise((resolve) => (reply = resolve)));
  const owner = p.start(["run", "go"]);
  await until(() => expect(p.server.requests).toHaveLength(1));
  const [runId] = /run_\w+/.exec(owner.seen.stderr)!;
  const [staying, leaving] = [p.start(["resume", runId]), p.start(["resume", runId])];
  await until(() => expect([staying.seen.stderr, leaving.seen.stderr]).not.toContain(""));
  leaving.child.kill("SIGTERM");
  expect((await leaving.done).code).toBe(143);
  reply("Done.");
  for (const { done } of [owner, staying]) expect(await done).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect(p.server.requests).toHaveLength(1);
});

test("Ctrl-C in recover lets go of the runs, and cancels none", async () => {
  const p = await project(inTurn(never, never));
  for (const [index, args] of [["run", "go"], ["recover"]].entries()) {
    const { child, done } = p.start(args);
    await until(() => expect(p.server.requests).toHaveLength(index + 1));
    child.kill(index === 0 ? "SIGKILL" : "SIGINT");
    expect((await done).code).toBe(index === 0 ? null : 130);
  }
  expect(await p.json(["runs"])).toMatchObject([{ status: "running" }]);
});
