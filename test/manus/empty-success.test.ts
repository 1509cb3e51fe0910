import fc from "fast-check";
import { replay } from "tsmanus/testing";
import { beforeEach, describe, expect, test } from "vitest";
import { namedOutputs } from "../../src/manus/named-outputs.js";
import { scratchDir } from "../support/environment.js";
import { requiresPython } from "../toolkit/python-support.js";
import { enter, put } from "../toolkit/support.js";
import { call, edit, python, setUp } from "./support.js";

describe("the files that a goal asks for", () => {
  const namesIn = (goal) => namedOutputs(goal).map(({ names }) => names.join("|"));

  test.each([
    ["Sum the amount column and write report.md", ["report.md"]],
    ["Can you save the result as `my results.xlsx`?", ["my results.xlsx"]],
    ["Read a.csv. Put the totals in out/totals.csv.", ["out/totals.csv"]],
    ["Create clean.xlsx, chart.png and ./report.md", ["clean.xlsx", "chart.png", "report.md"]],
    ["WRITE REPORT.MD or report.txt", ["REPORT.MD|report.txt"]],
    ["Write a summary of notes.txt to summary.md", ["summary.md"]],
    ["Write a script that exports users.csv, and save it as export.py", ["export.py"]],
    ["Run the script and save its output to out.txt", ["out.txt"]],
    ["Create tmp.txt and rename it to final.txt", ["final.txt"]],
    ["I need you to write report.md", ["report.md"]],
    ["汇总 amount 列，把结果写进 report.md", ["report.md"]],
    ["求 amount 列的总和，并写入 report.md", ["report.md"]],
    ["分析库存表.csv，把结果保存为报告.md和图.png。", ["报告.md", "图.png"]],
    ["生成“月度 汇总.xlsx”", ["月度 汇总.xlsx"]],
  ])("%s", (goal, names) => expect(namesIn(goal)).toEqual(names));

  test.each([
    "How do I write a package.json?",
    "Tell me how to create setup.py",
    "Don't write report.md; just tell me the total.",
    "If any row is wrong, write errors.txt",
    "Write a Node.js function that adds numbers",
    "Write a reply to letter.txt",
    "Write a summary of notes.txt",
    "What is the total in sales.csv?",
    "Make a list from the page https://example.com/a/list.html",
    "Why does this fail?\n```\nwrite out.txt\n```",
    "Write a function that saves data to out.json",
    "Create a script that will export the rows to users.csv when run",
    "Tell me what happens when I write to config.json",
    "The job failed to write to output.log. Why?",
    "My program cannot save to data.csv, explain the error",
    "Pandas won't export to data.xlsx",
    "Fix the bug where we write to cache.json twice",
    "Write report.md, then delete it",
    "程序写入 log.txt 时报错，帮我看看原因",
    "无法保存到 data.csv，请解释",
    "写一个脚本，把数据导出到 users.csv",
    "怎么生成 requirements.txt？",
    "不要写 report.md，直接告诉我",
  ])("none: %s", (goal) => expect(namesIn(goal)).toEqual([]));

  test("each name stands in the goal, whatever the goal", () => {
    const word = fc.constantFrom("write ", "to ", "a", ".md", ".", " ", "写入", "和", "or ", '"', "/", "\n", "库存");
    fc.assert(
      fc.property(fc.array(word, { maxLength: 30 }), (words) => {
        const goal = words.join("");
        for (const name of namedOutputs(goal).flatMap(({ names }) => names)) expect(goal).toContain(name);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});

describe("a run", () => {
  beforeEach(() => enter(scratchDir()));
  const write = (path) => edit("create", path, { file_text: "12" });

  test.each([["Done."], [call("terminate", { status: "success", answer: "Done." })]])(
    "that has not written the goal's file is sent back twice, and then fails",
    async (reply) => {
      const { runtime, model, eventsOf } = setUp([reply, reply, reply]);
      const result = await runtime.run("manus", "Write report.md");
      expect(result).toMatchObject({ status: "failed", reason: "goal_not_met", text: "Done." });
      expect(result.error.message).toBe("The run did not write report.md.");
      expect(await eventsOf(result.runId, "run.noted")).toMatchObject([{ rejects: "work" }, { rejects: "work" }]);
      model.assertDone();
    },
  );

  test("that writes it after being sent back completes, hands it back, and replays", async () => {
    const { runtime, settings } = setUp(["Done.", write("out/Report.md"), "Done."]);
    const { runId, status, files } = await runtime.run("manus", "Write report.md");
    expect([status, files]).toEqual(["completed", ["out/Report.md"]]);
    expect((await replay({ store: settings.store, runId }, settings)).differences).toEqual([]);
  });

  test("gets no credit for a file that an earlier run left", async () => {
    put("work/report.md", "12");
    expect((await setUp(() => "Done.").runtime.run("manus", "Write report.md")).status).toBe("failed");
    expect((await setUp([write("report.md"), "Done."]).runtime.run("manus", "Write report.md")).status).toBe(
      "completed",
    );
  });

  test("must write every file that is asked for", async () => {
    const { runtime } = setUp([write("a.md"), "Done.", "Done.", "Done."]);
    expect((await runtime.run("manus", "Create a.md and b.png")).error.message).toContain("write b.png");
  });

  test.each([
    "Write down the total in sales.csv",
    "Plot sales.csv",
    "写一份sales.csv的摘要",
    "分析导出数据.csv",
    "Hello",
  ])("need not change its sources: %s", async (goal) => {
    put("work/sales.csv", "n\n1\n");
    put("work/导出数据.csv", "n\n1\n");
    expect((await setUp(["It is 1."]).runtime.run("manus", goal)).status).toBe("completed");
  });

  describe("with Python", () => {
    beforeEach((context) => requiresPython(context));

    test("whose every attempt failed does not complete on a plain reply", async () => {
      const { runtime } = setUp([edit("view", "."), python("1 / 0"), "It is 5.", "It is 5.", "It is 5."]);
      expect(await runtime.run("manus", "Compute it.")).toMatchObject({ status: "failed", reason: "goal_not_met" });
    });

    test.each([
      [[python("1 / 0"), "It is 5.", python("print(4)"), "It is 4."]],
      [[python("print(4)"), python("1 / 0"), "It is 4."]],
      [[python("1 / 0"), "It raises.", call("terminate", { status: "success", answer: "It raises." })]],
    ])("completes once an attempt has worked, or the failure is the answer", async (script) => {
      const { runtime, model } = setUp(script);
      expect((await runtime.run("manus", "Compute it.")).status).toBe("completed");
      model.assertDone();
    });

    test("gets no credit for a file that its failed code left empty", async () => {
      const script = [python("total = 3"), python("open('report.md', 'w').write(total)"), "Done."];
      const { runtime, model } = setUp([...script, python("open('report.md', 'w').write(str(total))"), "Done."]);
      expect((await runtime.run("manus", "Write report.md")).status).toBe("completed");
      expect(model.requests.at(-2).messages.at(-1).content).toContain("You have not written report.md.");

      const onPurpose = setUp([python("1 / 0"), python("open('a.txt', 'w')"), "Done."]);
      expect((await onPurpose.runtime.run("manus", "Create a.txt, with no text")).files).toEqual(["a.txt"]);
    });

    test("is not sent back to what a person has denied", async () => {
      const { runtime, model } = setUp([python("open('a.md', 'w')"), "I may not."], { sandbox: false });
      const { runId, requests } = await runtime.run("manus", "Write a.md");
      expect((await (await runtime.respond(runId, requests[0].id, { approve: false })).result()).text).toBe(
        "I may not.",
      );
      model.assertDone();
    });
  });
});
