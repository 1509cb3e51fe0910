import { writeFileSync } from "node:fs";
import { agentTool, defineAgent, defineWorkflow } from "tsmanus";
import { crashTest, replay, scriptedModel } from "tsmanus/testing";
import { describe, expect, it } from "vitest";
import { call as asks, inTurn, lastMessage, needsPython, printedCommands, project } from "../cli/support.js";
import { call, collect, setUp } from "../support/runtime.js";
import { until } from "../support/until.js";
import { ASKING, ASKING_2025, connect, httpServer, isAlive, ledger, reference, use } from "./support.js";

async function started(script, options = {}, env = {}) {
  const book = ledger();
  const place = {
    name: "shop",
    command: process.execPath,
    args: [script],
    env: { LEDGER: book.path, ...env },
    ...options,
  };
  return { book, place, ...(await connect(place)) };
}

/** A run of one call, with a way to answer its open request. */
async function calling(tools, name, input = {}) {
  const scene = setUp([call(name, input), "Done."], tools, { agent: { toolSearch: false } });
  let result: any = await scene.runtime.run("a", "Go.");
  const first = result.requests[0];
  async function answer(text, runtime = scene.runtime) {
    const given = typeof text === "string" ? { text } : text;
    result = await (await runtime.respond(result.runId, result.requests[0].id, given)).result();
    return result.requests[0] ?? scene.results()[0];
  }
  return { ...scene, runId: result.runId, first, answer };
}

describe("input_required", () => {
  it("parks the run, and another process and server go on from the server's state", async () => {
    const book = ledger();
    const server = await httpServer([ASKING], { LEDGER: book.path });
    const early = await connect({ name: "shop", url: server.url });
    const { first, runtime, store, runId } = await calling(early.tools, "book");
    expect(first).toMatchObject({
      kind: "question",
      question: expect.stringMatching(
        /^The MCP server "shop" asks: How many seats\?.*seats \(integer; at least 1; at most 9\)/s,
      ),
      form: { required: ["seats"] },
    });
    expect(first.question).not.toContain("sent again");
    expect(JSON.stringify(await collect((await runtime.open(runId)).events()))).not.toContain("held-0123");
    await Promise.all([runtime.close(), early.close(), server.kill()]);

    await server.start();
    const later = setUp(["Done."], (await connect({ name: "shop", url: server.url })).tools as any, { store });
    expect((await (await later.runtime.respond(runId, first.id, { text: "３" })).result()).status).toBe("completed");
    expect(later.model.requests[0]!.messages.at(-1)).toMatchObject({ content: "accept 3", isError: false });
    expect(later.model.requests[0]!.messages.at(-1)).not.toHaveProperty("fromPerson");
    expect(book.calls()).toEqual(["hold", "accept 3 held-0123"]);
  });

  it("asks again after an answer that does not fit, without the server, and passes a refusal on", async () => {
    const { tools, book } = await started(ASKING);
    const { answer } = await calling(tools, "book");
    expect((await answer("twelve")).question).toMatch(/^That answer was not sent. seats: .*How many seats/s);
    expect(book.calls()).toEqual(["hold"]);
    expect(await answer("Decline")).toBe("decline -");
  });

  it("puts a form and a page one after the other, after a round without a question", async () => {
    const { tools, book } = await started(ASKING);
    const { answer } = await calling(tools, "both");
    expect(await answer("2")).toMatchObject({
      url: "https://pay.example/7",
      question: expect.stringContaining("of pay.example"),
    });
    expect(JSON.parse(await answer("done"))).toEqual({
      seats: { action: "accept", content: { seats: 2 } },
      pay: { action: "accept" },
    });
    expect(book.calls()).toHaveLength(3);
  });

  it("never sends the answered call again after a crash", async () => {
    const { tools, book } = await started(ASKING);
    const { runtime, another, runId, first } = await calling(tools, "book");
    await runtime.respond(runId, first.id, { text: "9" });
    await until(() => expect(book.calls()).toHaveLength(2));
    await runtime.close({ timeoutMs: 0 });
    expect((await (await another().resume(runId)).result()).requests).toMatchObject([{ kind: "outcome" }]);
    expect(book.calls()).toHaveLength(2);
  });

  it("keeps a call's approval and its business key", async () => {
    const { tools, book } = await started(ASKING, { defaults: { approval: true, businessKey: () => "show-1" } });
    const { first, answer, store } = await calling(tools, "book");
    expect([first.kind, (await answer({ approve: true })).kind, await answer("4")]).toEqual([
      "approval",
      "question",
      "accept 4",
    ]);
    const again = setUp([call("book"), "Done."], tools as any, { store });
    await again.runtime.run("a", "Again.");
    expect([again.results(), book.calls().length]).toEqual([["accept 4"], 2]);
  });

  it("leaves nothing to settle when the run is cancelled at the question", async () => {
    const { runtime, runId } = await calling((await started(ASKING)).tools, "book");
    await (await runtime.open(runId)).cancel();
    expect(await runtime.get(runId)).toMatchObject({ status: "cancelled", requests: [] });
  });

  it("works in a workflow, for a resource, in a replay and under the crash kit", async () => {
    const { tools } = await started(ASKING, { resources: true });
    const book = tools.find(({ name }) => name === "book") as any;
    const flow = defineWorkflow({ name: "flow", run: async (_input, { tool }) => `${await tool(book, {})}` });
    const { runtime } = setUp([], [], { agents: [flow] });
    const { runId, requests } = await runtime.run("flow", "Go.");
    expect((await (await runtime.respond(runId, requests[0]!.id, { text: "5" })).result()).text).toBe("accept 5");

    const reading = await calling(tools, "read_resource", { uri: "theatre://plan" });
    expect(await reading.answer("6")).toContain("Row A has 6.");
    const report = await replay({ store: reading.store, runId: reading.runId }, { agents: [reading.agent] });
    expect(report.differences).toEqual([]);

    const model = () => scriptedModel(({ messages }) => (messages.at(-1)!.role === "tool" ? "Done." : call("book")));
    const answer = ({ kind }) => (kind === "question" ? { text: "2" } : undefined);
    const { cases } = await crashTest(() => ({
      agents: [{ name: "a", model: model(), tools: [book] }],
      input: "Go.",
      answer,
    }));
    expect(cases).toBeGreaterThan(10);
  });

  it("reaches the user from a child run", async () => {
    const { tools, book } = await started(ASKING, { followChanges: true });
    const clerk = { name: "clerk", description: "Books.", model: scriptedModel([call("book"), "Booked."]), tools };
    const { first, answer } = await calling([agentTool(clerk)], "clerk", { task: "Book." });
    expect(first).toMatchObject({ origin: { agent: "clerk" }, form: { required: ["seats"] } });
    expect([await answer("2"), book.calls()]).toEqual(["Booked.", ["hold", "accept 2 held-0123"]]);
  });

  it("is refused for a page that is no web address, and after ten answers", async () => {
    const { tools } = await started(ASKING);
    expect(await use(tools, "script")).toMatchObject({
      status: "refused",
      output: expect.stringContaining("no web address"),
    });
    const { answer } = await calling(tools, "nag");
    for (let count = 1; count < 10; count++) expect((await answer("1")).kind).toBe("question");
    expect(await answer("1")).toContain("asked again after 10 answers");
  });

  it("works where the same server speaks the older protocol", async () => {
    const { answer } = await calling((await started(ASKING, {}, { LEGACY: "1" })).tools, "book");
    expect(await answer("2")).toBe("accept 2");
  });
});

describe("a question in the middle of a call", () => {
  it("ends the call before the run parks, and says that an answer sends it again", async () => {
    const { tools, book } = await started(ASKING_2025);
    const { first, answer } = await calling(tools, "order");
    expect(first.question).toMatch(/Pay 5\?.*sent again from its start.*is done again/s);
    expect(book.calls()).toEqual(["begun", "replied"]);
    expect(await answer("yes")).toBe("ordered true");
    expect(book.calls().slice(2)).toEqual(["begun", "replied", "ordered true 5"]);
  });

  it("sends nothing more when the user declines, and keeps the business key until a person settles the call", async () => {
    const { tools, book } = await started(ASKING_2025, { overrides: { order: { businessKey: () => "7" } } });
    const { answer, another } = await calling(tools, "order");
    expect(await answer("decline")).toMatchObject({ kind: "outcome", reason: expect.stringContaining("declined") });
    const agent = defineAgent({ name: "a", model: scriptedModel([call("order"), "Done."]), tools });
    await another({ agents: [agent] }).run("a", "Again.");
    expect(book.calls()).toEqual(["begun", "replied"]);
    expect(await answer({ happened: false })).toMatch(/did not/i);
  });

  it("leaves an outcome to settle when the run is cancelled at the question", async () => {
    const { runtime, runId } = await calling((await started(ASKING_2025)).tools, "order");
    await (await runtime.open(runId)).cancel();
    expect(await runtime.requests()).toMatchObject([{ kind: "outcome", tool: "order" }]);
    let exported = "";
    for await (const line of runtime.export({ tenant: "default" })) exported += line;
    expect([exported.includes("Pay 5?"), exported.includes("continuation")]).toEqual([true, false]);
  });

  it("never uses an answer for another question", async () => {
    const { tools, book } = await started(ASKING_2025);
    const { answer } = await calling(tools, "order");
    writeFileSync(`${book.path}.price`, "500");
    expect((await answer("yes")).question).toContain("Pay 500?");
    await answer("no");
    expect(book.calls().filter((line) => line.startsWith("ordered"))).toEqual(["ordered false 500"]);
  });

  it("takes several questions, and a tool that reports the stop as a plain result", async () => {
    const { tools } = await started(ASKING_2025);
    const { answer } = await calling(tools, "twice");
    expect((await answer("yes")).question).toContain("Second?");
    expect(await answer("no")).toBe("true false");
    expect(await (await calling(tools, "polite")).answer("是")).toBe("sure true");
  });

  it("is not put to the user where the tool went on without it, unless the tool is safe to repeat", async () => {
    const { tools, book } = await started(ASKING_2025);
    expect((await use(tools, "wrap")).output).toBe(
      'Shipped.\n[The server asked the user "Wrap it?", and went on without an answer.]',
    );
    expect(book.calls()).toEqual(["shipped plain"]);
    const { first } = await calling((await started(ASKING_2025, { defaults: { idempotent: true } })).tools, "wrap");
    expect(first.question).toMatch(/Wrap it\?.*"decline"\.$/s);
  });

  it("goes to the user whose call asked, while another user's call is under way", async () => {
    const { tools, book } = await started(ASKING_2025);
    const slow = use(tools, "slow");
    await until(() => expect(book.calls()).toEqual(["slow"]));
    const asking = calling(tools, "order");
    await until(() => expect(book.calls()).toContain("begun"));
    writeFileSync(`${book.path}.go`, "");
    expect([(await slow).output, (await asking).first.kind]).toEqual(["at last", "question"]);
  });

  it("is turned down where two calls ask at once, and then nobody knows what they did", async () => {
    const { tools, book } = await started(ASKING_2025);
    const both = Promise.all([1, 2].map((waits) => calling(tools, "order", { waits })));
    await until(() => expect(book.calls()).toHaveLength(2));
    writeFileSync(`${book.path}.go`, "");
    const unknown = { kind: "outcome", reason: expect.stringContaining("stopped midway") };
    expect((await both).map(({ first }) => first)).toMatchObject([unknown, unknown]);
  });

  it("from a cancelled call never reaches another user", async () => {
    const { tools, book } = await started(ASKING_2025);
    const { runtime } = setUp([call("order", { waits: 1 }), call("slow"), "Done."], tools as any);
    const run = await runtime.as({ tenant: "t", user: "ann" }).start("a", "Go.");
    await until(() => expect(book.calls()).toEqual(["begun"]));
    await run.cancel();
    const other = await calling(tools, "twice");
    expect(other.first).toMatchObject({ kind: "outcome", reason: expect.stringContaining("which of its calls") });
  });

  it("works with the reference server's form, page and refusal", async () => {
    const { tools } = await connect({ command: process.execPath, args: [reference("everything"), "stdio"] });
    const form = await calling(tools, "trigger-elicitation-request");
    expect(form.first.question).toContain(
      "- titledSingleSelectEnum (one of: Superman, Green Lantern, Wonder Woman; default: Superman)",
    );
    const said = await form.answer(
      "name: Ada, check: yes; legacyTitledEnum: dogs\ntitledMultipleSelectEnum: Tuna, Trout",
    );
    expect(JSON.parse(said.split("Raw result:")[1]).content).toMatchObject({
      name: "Ada",
      check: true,
      integer: 42,
      legacyTitledEnum: "pet-2",
      titledMultipleSelectEnum: ["fish-1", "fish-3"],
    });

    const page = await calling(tools, "trigger-url-elicitation", { url: "https://shop.example/pay", errorPath: true });
    expect(page.first).toMatchObject({ url: "https://modelcontextprotocol.io/" });
    expect(page.first.question).not.toContain("sent again");
    expect(await page.answer("done")).toMatchObject({ url: "https://shop.example/pay" });
  });
});

it("the command exits at a question with no server left, and a later one answers it", async () => {
  const book = ledger();
  const { run, shell, write, server } = await project(inTurn(asks("shop_order", {}), "Done."));
  write(
    "mcp.json",
    JSON.stringify({ shop: { command: process.execPath, args: [ASKING_2025], env: { LEDGER: book.path } } }),
  );
  const waiting = await run(["run", "Go", "--mcp", "mcp.json"]);
  expect([waiting.code, book.pids().map(isAlive)]).toEqual([3, [false]]);
  const output = waiting.stdout + waiting.stderr;
  expect(output).toContain("Pay 5?");
  expect((await shell(printedCommands(output, "answer")[0].replace("YOUR ANSWER", "yes"))).code).toBe(0);
  expect(lastMessage(server.requests[1])).toBe("ordered true");
});

it("the command asks a form at the terminal, until the answer fits", async (context) => {
  needsPython(context);
  const { terminal, write, server } = await project(inTurn(asks("shop_book", {}), "Done."));
  write(
    "mcp.json",
    JSON.stringify({ shop: { command: process.execPath, args: [ASKING], env: { LEDGER: ledger().path } } }),
  );
  const { sees, type, done } = terminal(["run", "Go", "--mcp", "mcp.json"]);
  for (const [shown, typed] of [
    ["How many seats?", "many"],
    ["That answer was not sent", "2"],
  ]) {
    await sees(shown);
    await sees("Your answer:");
    type(`${typed}\r`);
  }
  const { code } = await done;
  expect([code, lastMessage(server.requests[1])]).toEqual([0, "accept 2"]);
});
