import { execFile } from "node:child_process";
import { join } from "node:path";
import { createRuntime } from "tsmanus";
import { crashTest, memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { Shop } from "../../examples/order-support/shop.js";
import { supportDesk } from "../../examples/order-support/support.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { modelServer } from "../support/model-server.js";
import { call, calls } from "../support/runtime.js";

const refund = (cents = 2400) => call("refund", { orderId: "2001", cents });
const echo = ({ messages }) => messages.at(-1).content;

function desk(script) {
  const shop = new Shop(":memory:");
  const model = scriptedModel(script);
  const runtime = createRuntime({ ...supportDesk(shop, model), store: memoryStore() });
  onTestFinished(() => runtime.close());
  const manager = runtime.as({ tenant: "shop", user: "m3", roles: ["approver"] });
  const ask = (user = "u17") => runtime.as({ tenant: "shop", user }).run("support", "Help.");
  const decide = async ({ runId, requests }, approve = true) =>
    (await manager.respond(runId, requests[0].id, { approve })).result();
  return { model, ask, decide, refunded: () => shop.order("2001")!.refundedCents };
}

describe("the support desk", () => {
  it("reads the order and the price, and refunds only after the approval", async () => {
    const lookUp = calls(["find_order", { orderId: "2001" }], ["price", { sku: "tea", quantity: 3 }]);
    const { model, ask, decide, refunded } = desk([lookUp, refund(), echo]);
    const waiting = await ask();
    expect(model.requests[1].messages.slice(-2).map(({ content }: any) => JSON.parse(content))).toMatchObject([
      { sku: "TEA", paidCents: 2400, refundedCents: 0 },
      { totalCents: 7200 },
    ]);
    expect([waiting.status, refunded()]).toEqual(["waiting", 0]);
    expect((await decide(waiting)).text).toBe('{"id":1,"orderId":"2001","cents":2400}');
    expect(refunded()).toBe(2400);
  });

  it("pays nothing on a denial or above what was paid, and then an order once", async () => {
    const { ask, decide, refunded } = desk([2400, 9999, 2400, 2400, 100].flatMap((cents) => [refund(cents), echo]));
    expect((await decide(await ask(), false)).text).toContain("Denied by a person");
    expect((await decide(await ask())).text).toContain("Only 2400 cents were paid");
    const first = await decide(await ask());
    expect((await ask()).text).toBe(first.text);
    expect((await ask()).text).toContain("Conflict");
    expect(refunded()).toBe(2400);
  });

  it.each([call("find_order", { orderId: "2001" }), refund()])(
    "keeps an order from another customer",
    async (reply) => {
      expect((await desk([reply, echo]).ask("u99")).text).toContain("no such order");
    },
  );

  it("refunds exactly once, wherever the process dies", async () => {
    await crashTest(() => {
      const shop = new Shop(":memory:");
      const model = scriptedModel((request) => {
        if (request.messages.length === 1) return call("find_order", { orderId: "2001" });
        return echo(request).includes('"orderId"') ? "Refunded." : refund();
      });
      return {
        ...supportDesk(shop, model),
        identity: { tenant: "shop", user: "u17" },
        input: "Please refund my order 2001.",
        check: ({ text }) => expect([text, shop.order("2001")!.refundedCents]).toEqual(["Refunded.", 2400]),
      };
    });
  });
});

describe("as a real process, with a scripted model over HTTP", () => {
  const example = (file) => join(projectRoot, "examples/order-support", file);

  async function folderFor(orderId) {
    const cwd = scratchDir();
    const { baseURL } = await modelServer(({ body }) =>
      body.messages.at(-1).role === "tool"
        ? "Refunded."
        : { calls: [{ name: "refund", arguments: { orderId, cents: 1000 } }] },
    );
    const env = { PATH: process.env.PATH, LLM_API_URL: baseURL, LLM_MODEL: "scripted" };
    const node = (script, args, typed = "") =>
      new Promise<any>((resolve) => {
        const done = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr });
        execFile(process.execPath, [join(projectRoot, script), ...args], { cwd, env }, done).stdin!.end(typed);
      });
    return { node, refunded: () => new Shop(join(cwd, ".tsmanus/shop.db")).order(orderId)!.refundedCents };
  }

  it("the command waits, and a second one approves", async () => {
    const { node, refunded } = await folderFor("1042");
    const flags = ["--config", example("tsmanus.config.ts"), "--json"];
    const waiting = await node("dist/bin.js", ["run", "Refund the difference.", ...flags]);
    expect([waiting, refunded()]).toMatchObject([{ code: 3 }, 0]);
    const approved = await node("dist/bin.js", ["approve", JSON.parse(waiting.stdout).runId, ...flags]);
    expect([approved, refunded()]).toMatchObject([{ code: 0 }, 1000]);
  });

  it("main.ts asks for the approval", async () => {
    const { node, refunded } = await folderFor("2001");
    const ran = await node("node_modules/.bin/jiti", [example("main.ts")], "y\n");
    expect(ran).toMatchObject({ code: 0, stdout: expect.stringMatching(/Approve refund.*completed: Refunded\./s) });
    expect(refunded()).toBe(1000);
  });
});
