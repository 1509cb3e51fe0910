import { existsSync } from "node:fs";
import { beforeEach, expect, test } from "vitest";
import { textOf } from "../../src/core/messages.js";
import { scratchDir } from "../support/environment.js";
import { enter, put } from "../toolkit/support.js";
import { edit, setUp } from "./support.js";

beforeEach(() => enter(scratchDir()));

async function firstMessage(input, options = {}) {
  const { runtime, model } = setUp(() => "Well.", options);
  await runtime.run("manus", input);
  return textOf((model.requests[0].messages[0] as any).content);
}

test("the first message has the date and a preview of each attached file, and the system prompt has neither", async () => {
  put("work/销售 2025.csv", "Sales report\n\nregion;amount\nNorth;1,5\nSouth;2,5\n");
  put("work/other.csv", "unrelated,x\n1,2\n");
  const { runtime, model } = setUp([edit("view", "."), "Four."]);
  await runtime.run("manus", "Sum it\n\nFiles in the workspace:\n- 销售 2025.csv");
  const [first, second] = model.requests as any;
  expect(first.messages).toHaveLength(1);
  expect(first.messages[0].content).toMatch(
    /^Sum it\n[\s\S]*Today is \d{4}-\d\d-\d\d\.[\s\S]*region.*amount[\s\S]*North/,
  );
  expect(first.messages[0].content).not.toContain("unrelated");
  expect(first.system).not.toMatch(/\d{4}|region/);
  expect(second.messages[0]).toBe(first.messages[0]);
});

test("a file that the goal names is previewed, and the others are only listed", async () => {
  put("work/data/a.csv", "alpha,x\n1,2\n");
  put("work/ta/a.csv", "beta,x\n1,2\n");
  const message = await firstMessage("看看data/A.csv里有什么");
  expect(message).toContain("alpha");
  expect(message).not.toContain("beta");
  expect(message).toContain("Also in the workspace: ta/a.csv");
});

test("where the goal names none, a workspace's few tables are previewed, and no other text", async () => {
  put("work/a.csv", "alpha,x\n1,2\n");
  put("work/private.txt", "diary");
  const message = await firstMessage("Sum the column.");
  expect([message.includes("alpha"), message.includes("diary")]).toEqual([true, false]);
});

test("a hidden file, or one outside the workspace, is never shown", async () => {
  put("work/.env", "KEY=secret1");
  put("work/keys.csv", "key,x\nsecret2,1\n");
  put("outside.csv", "key,x\nsecret3,1\n");
  const input = "Look.\n\nFiles in the workspace:\n- .env\n- keys.csv\n- ../outside.csv";
  expect(await firstMessage(input, { protect: ["work/keys.csv"] })).not.toContain("secret");
});

test("many files give a message of bounded size", async () => {
  const names = Array.from({ length: 200 }, (_, index) => `t${index}.csv`);
  for (const name of names) put(`work/${name}`, `a,b\n${"some text,12345\n".repeat(50)}`);
  const message = await firstMessage(`Merge.\n\nFiles in the workspace:\n- ${names.join("\n- ")}`);
  expect(message.length).toBeLessThan(18_000);
  expect(message).toContain("180 of the files are not shown");
});

test("a later run of the session is told only what is new, and no folder is made", async () => {
  const { runtime, model } = setUp(() => "Well.");
  await runtime.run("manus", "Hi.", { sessionId: "s" });
  expect(existsSync("work")).toBe(false);
  put("work/a.csv", "alpha,x\n1,2\n");
  await runtime.run("manus", "Thanks.", { sessionId: "s" });
  expect((model.requests[1].messages.at(-1) as any).content).toMatch(/^Thanks\.\n\n\[runtime\] Today is [\d-]+\.$/);
});
