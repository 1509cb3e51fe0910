import { expect, test } from "vitest";
import { requiresPython } from "../toolkit/python-support.js";
import { call, inTurn, lastMessage, printedCommands, project } from "./support.js";

const block = (tag, body) => `\`\`\`${tag}\n${body}\n\`\`\``;
const FAILING = "total = 1 + 2\nprint(totl)";
const WRITING = "open('report.md', 'w').write(str(total))\nprint('total', total)";

const REPLIES = {
  tools: [
    { text: "Adding.\n", ...call("python_execute", { code: FAILING }) },
    call("python_execute", { code: WRITING }),
    "It is 3.",
  ],
  code: [{ text: [...`Adding.\n${block("python", FAILING)}`] }, block("python", WRITING), "It is 3."],
};

/** Without ids and times. */
const steady = (text) => text.replace(/(run|ses)_\w+|[\d-]+ \d\d:\d\d|[\d.]+m?s\b/g, "_");

test("a run in code prints the same as one with tools, live and in show", async (context) => {
  requiresPython(context);
  const printed = [];
  for (const [actions, replies] of Object.entries(REPLIES)) {
    const p = await project(inTurn(...replies));
    const { code, stdout, stderr } = await p.run(["run", "Write report.md", "-w", "ws", "--actions", actions]);
    expect([code, stdout, p.read("ws/report.md")]).toEqual([0, "It is 3.\n", "3"]);
    expect("tools" in p.server.requests[0].body).toBe(actions === "tools");
    const [{ runId }] = await p.json(["runs"]);
    printed.push(steady(stderr + (await p.run(["show", runId])).stdout).replaceAll(p.dir, ""));
  }
  expect(printed[1]).toBe(printed[0]);
  expect(printed[1]).toMatch(/Adding\.\n-> python_execute\n.*NameError.*total 3.*Files:.*report\.md/s);
});

test("the printed command goes on in code", async () => {
  const p = await project(inTurn(block("ask_human", "Which year?"), "2025 it is."));
  const waiting = await p.run(["run", "go", "--actions", "code"]);
  expect(waiting.code).toBe(3);
  const [command] = printedCommands(waiting.stdout + waiting.stderr, "answer");
  expect((await p.shell(command)).stdout).toBe("2025 it is.\n");
  expect(p.server.requests[1].body.tools).toBeUndefined();
  expect(lastMessage(p.server.requests[1])).toMatch(/^Output of ask_human:/);
});
