import { existsSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { createRuntime, defineTool } from "tsmanus";
import { generalAgent, generalTeam } from "tsmanus/manus";
import { memoryStore, replay, scriptedModel } from "tsmanus/testing";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { BlockReader, writeBlock } from "../../src/manus/code-actions/blocks.js";
import { CODE_ACTIONS } from "../../src/manus/code-actions/format.js";
import { unseenNumbers } from "../../src/manus/unseen-numbers.js";
import { scratchDir } from "../support/environment.js";
import { executable, requiresPython } from "../toolkit/python-support.js";
import { enter, put } from "../toolkit/support.js";
import { setUp } from "./support.js";

const F = "```";
const block = (body, tag = "python") => `${F}${tag}\n${body}\n${F}`;

function read(pieces) {
  const reader = new BlockReader((tag) => ["python", "py", "ask_human"].includes(tag));
  const streamed = [pieces].flat().map((piece) => reader.push(piece));
  return {
    streamed: streamed.join("") + reader.end(),
    text: reader.text,
    bodies: reader.blocks.map(({ body }) => body),
  };
}

test.each([
  ["The total is 9,500.00.", "9500.0", []],
  ["总额为9500元", "9,500", []],
  ["It fell by 12.35%.", "-0.123456", []],
  ["p = 0.000, or 1.2e-9", "1.234e-09", []],
  ["From 120 to 345", "120,345", []],
  ["1. There are 3 groups.", "", []],
  ["The total is 1,234, and the mean 47.6.", "9500 47.5", ["1,234", "47.6"]],
])("the numbers in %j that %j lacks", (answer, output, unseen) => {
  expect(unseenNumbers(answer, [output])).toEqual(unseen);
});

describe("reading a reply", () => {
  test.each([
    ["text, then a block", `I will add.\n${block("print(1)")}`, "I will add.\n", ["print(1)"]],
    ["CRLF, and a tag in capitals", `Go.\r\n${F}Python \r\na = 1\r\nb = 2\r\n${F}\r\n`, "Go.\r\n", ["a = 1\nb = 2"]],
    ["a fence that ends a line of text", `Here: ${block("x")}`, "Here: ", ["x"]],
    ["a block in a list", `1. Add:\n   ${F}py\n   if x:\n       y()\n   ${F}`, "1. Add:\n   ", ["if x:\n    y()"]],
    ["no closing fence", `${F}python\nprint(1)`, "", ["print(1)"]],
    ["tildes", "~~~python\nx\n~~~", "", ["x"]],
    ["a fence in a string", block(`s = """\n${F}\nx\n${F}\n"""`), "", [`s = """\n${F}\nx\n${F}\n"""`]],
    ["quotes in a comment or a string", `${block(`# """\ns = '"""'`)}\nSo.`, "", [`# """\ns = '"""'`]],
    ["two blocks", `${block("a")}\nThen:\n${block("b")}\nIt is 5.`, "", ["a", "b"]],
    ["made-up output", `${block("a")}\n${block("5", "")}\n${block("write(5)")}`, "", ["a"]],
  ])("%s", (_name, reply, text, bodies) => {
    expect(read(reply)).toMatchObject({ text, bodies });
  });

  test.each([
    `Run this:\n${block("rm -r old", "bash")}\nThat is all.`,
    `Use \`x\` and ~5 or ${F}python inline${F} here.`,
    `\`\`\`\`markdown\n${block("print(1)")}\n\`\`\`\`\nDone.`,
    block("42", ""),
  ])("an answer with no action stays whole: %j", (reply) => {
    expect(read(reply)).toEqual({ streamed: reply, text: reply, bodies: [] });
  });

  const fragment = fc.constantFrom(F, "`", "~", "python", "py", "\n", "\r\n", " ", "x", '"""', "'", "#", "\\", "好");

  test("how a reply is cut into deltas changes nothing", () => {
    fc.assert(
      fc.property(fc.array(fragment, { maxLength: 40 }), (pieces) => {
        const whole = read(pieces.join(""));
        expect(read(pieces)).toEqual(whole);
        expect(read([...pieces.join("")])).toEqual(whole);
        expect(whole.streamed).toBe(whole.text);
      }),
      { seed: 1, numRuns: 3000 },
    );
  });

  test("a written block reads back", () => {
    const body = fc.array(fragment.filter((each) => each !== "\r\n")).map((pieces) => pieces.join(""));
    fc.assert(
      fc.property(body, (text) => {
        expect(read(writeBlock({ tag: "ask_human", body: text })).bodies).toEqual([text]);
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});

describe("a run", () => {
  beforeEach((context) => {
    enter(scratchDir());
    return requiresPython(context);
  });
  const inCode = (script, options = {}, runtimeOptions = {}) =>
    setUp(script, { actions: "code", ...options }, runtimeOptions);

  test("stores a block as a call, sends the model no tools, and hands back what it wrote", async () => {
    put("work/a.csv", "n\n1\n2\n");
    const code = "open('sum.txt', 'w').write('3')\nprint('total', 1 + 2)";
    const { runtime, model, settings } = inCode([{ text: [...`Adding.\n${block(code)}\nIt is 7.`] }, "It is 3."]);
    const run = await runtime.start("manus", "Add up a.csv.");
    const events = [];
    for await (const event of run.events()) events.push(event);

    expect(await run.result()).toMatchObject({ status: "completed", text: "It is 3.", files: ["sum.txt"] });
    expect(events.find(({ type }) => type === "tool.started")).toMatchObject({
      tool: "python_execute",
      input: { code },
    });
    expect(events.flatMap((event) => (event.type === "text.delta" ? event.text : [])).join("")).toBe(
      "Adding.\nIt is 3.",
    );
    const [first, second] = model.requests;
    expect([first.tools, second.tools, second.system]).toEqual([[], [], first.system]);
    expect(second.messages).toEqual([
      first.messages[0],
      { role: "assistant", text: `Adding.\n${block(code)}`, calls: [] },
      { role: "user", content: expect.stringMatching(/^Output:\ntotal 3/) },
    ]);
    expect(await runtime.prompt(run.id, 2)).toMatchObject({ system: second.system, messages: second.messages });
    expect((await replay({ store: settings.store, runId: run.id }, settings)).differences).toEqual([]);
  });

  test("needs the policy's grant and, without a sandbox, an approval", async () => {
    const write = block("open('x', 'w')");
    const denied = inCode([write, "No.", "No.", "No."], {}, { policy: {} });
    const { runId } = await denied.runtime.run("manus", "Go.");
    expect(await denied.finishedCalls(runId)).toMatchObject([{ status: "denied" }]);

    const { runtime } = inCode([write, "Done."], { sandbox: false });
    const waiting = await runtime.run("manus", "Go.");
    expect([waiting.status, existsSync("work/x")]).toEqual(["waiting", false]);
    await (await runtime.respond(waiting.runId, waiting.requests[0].id, { approve: true })).result();
    expect(existsSync("work/x")).toBe(true);
  });

  test("asks the user, and calls the host's tools", async () => {
    const rate = defineTool({
      name: "getRate",
      description: "The tax rate.",
      input: z.object({ year: z.number() }),
      effect: "read",
      execute: ({ year }) => `${year}: 19%`,
    });
    const script = [block("Which year?", "ask_human"), block('{"year": 2025}', "getRate"), "19%."];
    const { runtime, model } = inCode(script, { tools: [rate] });
    const { runId, requests } = await runtime.run("manus", "What is the rate?");
    expect(requests).toMatchObject([{ kind: "question", question: "Which year?" }]);
    const result = await (await runtime.respond(runId, requests[0].id, { text: "2025" })).result();
    expect(result.text).toBe("19%.");
    expect(model.requests[0].system).toMatch(/- getRate: JSON that fits .*"year".* The tax rate\./);
    expect(model.requests[2].messages.at(-1)).toEqual({ role: "user", content: "Output of getRate:\n2025: 19%" });
  });

  test("runs no block that the output cap cut off", async () => {
    const cut = { text: `${F}python\nopen('x', 'w').write('10`, truncated: true };
    const whole = { text: `${block("open('y', 'w')")}\nThis code will`, truncated: true };
    const { runtime } = inCode([cut, whole, "Done."]);
    expect((await runtime.run("manus", "Go.")).status).toBe("completed");
    expect([existsSync("work/x"), existsSync("work/y")]).toEqual([false, true]);
  });

  test("sends back, once, an answer about a table on which no code has run", async () => {
    put("work/a.csv", "n\n1\n2\n");
    const { runtime, model } = inCode(["It is 9.", "The column is n."]);
    expect(await runtime.run("manus", "What is in a.csv?")).toMatchObject({
      status: "completed",
      text: "The column is n.",
    });
    expect(model.requests[1].messages.at(-1)).toMatchObject({ content: expect.stringContaining("No code has run") });
    expect((await inCode(["Paris."]).runtime.run("manus", "What is the capital of France?")).text).toBe("Paris.");
  });

  test("sends back, once, an answer about a table with a number that no output shows", async () => {
    put("work/a.csv", "n\n1\n2\n");
    const script = [
      block("print(1.5)"),
      "Mean 1.5, deviation 0.25.",
      block("print(0.7071)"),
      "Mean 1.5, deviation 0.71.",
    ];
    const { runtime, model } = inCode(script);
    expect((await runtime.run("manus", "Describe a.csv")).text).toBe("Mean 1.5, deviation 0.71.");
    expect(model.requests[2].messages.at(-1)).toMatchObject({
      content: expect.stringContaining("No output shows 0.25."),
    });
    expect((await inCode(script.slice(2, 3).concat("0.71")).runtime.run("manus", "Describe a.csv")).text).toBe("0.71");
  });

  test("is the default for a local model alone", async () => {
    for (const [id, hasTools] of [
      ["local:tiny", false],
      ["ark:doubao", true],
    ] as const) {
      const model = scriptedModel(["Hello."], { id });
      await setUp([], { model }).runtime.run("manus", "Hi.");
      expect(model.requests[0].tools.length > 0).toBe(hasTools);
    }
    expect(() => generalAgent({ model: scriptedModel([]), actions: "python" as any })).toThrow('"tools" or "code"');
  });

  test("of a team sends no role any tools", async () => {
    const model = scriptedModel(({ system, messages }) => {
      if (system.includes("- submit_plan"))
        return block('{"tasks": [{"id": "1", "description": "Write."}]}', "submit_plan");
      if (messages.length > 1) return "Done.";
      if (system.includes("- submit_review")) return block('{"pass": true, "feedback": "Good."}', "submit_review");
      return block("open('out.txt', 'w').write('hi')");
    });
    const team = generalTeam({ model, actions: "code", workspace: "work", python: executable });
    const runtime = createRuntime({ agents: [team], store: memoryStore(), policy: { grantExec: true } });
    onTestFinished(() => runtime.close());
    expect((await runtime.run(team, "Write out.txt.")).status).toBe("completed");
    expect(readFileSync("work/out.txt", "utf8")).toBe("hi");
    expect(model.requests.flatMap(({ tools }) => tools)).toEqual([]);
  });
});

describe("what follows a block's result", () => {
  const told = (goal, content) =>
    CODE_ACTIONS.encode({
      system: "",
      tools: [],
      messages: [
        {
          role: "user",
          content: `${goal}\n\nsales.csv has 3 rows and the columns region and amount`,
          briefedAt: goal.length,
        },
        { role: "assistant", text: "", calls: [{ id: "1", name: "python_execute", arguments: '{"code":"x"}' }] },
        { role: "tool", callId: "1", name: "python_execute", content, isError: false },
      ],
    }).messages.at(-1).content;

  test.each([
    ["汇总 amount 列，把结果写进 report.md", true],
    ["汇总 amount 列，把结果写进 report.md\n\nFiles in the workspace:\n- sales.csv", true],
    ["Sum the 金额 column and write report.md", false],
    ["金額の列を合計して", false],
  ])("is in the language of %j", (goal, isChinese) => {
    expect(told(goal, "9500").includes("中文")).toBe(isChinese);
  });

  test("asks for the printed result only where something was printed", () => {
    expect(told("Sum it", "[1, 2]\n[Created: a.md]")).toContain("the printed result");
    expect(told("Sum it", "[Created: a.md]\n[a.md reads: 3]")).not.toContain("the printed result");
  });
});
