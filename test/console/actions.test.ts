import { generalAgent } from "tsmanus/manus";
import { scriptedModel } from "tsmanus/testing";
import { expect, test } from "vitest";
import { call } from "../support/runtime.js";
import { executable, requiresPython } from "../toolkit/python-support.js";
import { button, downloaded, hasStatus, serve, shows, thread, useBrowser } from "./support.js";

useBrowser();

const code = "open('report.md', 'w').write('3')\nprint('total', 1 + 2)";
const FIRST_REPLY = {
  tools: { text: "Adding.\n", ...call("python_execute", { code }) },
  code: { text: [...`Adding.\n\`\`\`python\n${code}\n\`\`\``] },
};

test("a run in code looks the same as one with tools", async (context) => {
  requiresPython(context);
  const shown = [];
  for (const actions of ["tools", "code"] as const) {
    const model = scriptedModel([FIRST_REPLY[actions], "It is 3."]);
    const agent = generalAgent({ model, actions, python: executable });
    const { page } = await (await serve(agent, { policy: { grantExec: true } })).watch("Write report.md");
    await shows(thread(page), "It is 3.");
    await hasStatus(page, "Completed");
    expect(await downloaded(page, button(page, "Download report.md").last())).toEqual({ name: "report.md", text: "3" });
    shown.push((await thread(page).textContent()).replace(/[\d.,]+\s?(m?s|sec)/g, "_"));
  }
  expect(shown[1]).toBe(shown[0]);
  expect(shown[1]).toMatch(/Adding\..*python_execute.*It is 3\./s);
});
