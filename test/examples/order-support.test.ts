import { execFile, spawn } from "node:child_process";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { createRuntime } from "tsmanus";
import { crashTest, fakeClock, memoryStore, scriptedModel } from "tsmanus/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { NIGHTLY_AUDIT } from "../../examples/order-support/audit.js";
import { forManager } from "../../examples/order-support/manager.js";
import { Shop } from "../../examples/order-support/shop.js";
import { supportDesk } from "../../examples/order-support/support.js";
import { clientOf, listen } from "../server/support.js";
import { projectRoot, scratchDir } from "../support/environment.js";
import { modelServer } from "../support/model-server.js";
import { call, calls } from "../support/runtime.js";
import { until } from "../support/until.js";
import { HOUR, START } from "../waiting/support.js";

const refund = (cents = 2400) => call("refund", { orderId: "2001", cents });
const echo = ({ messages }) => messages.at(-1).content;

function desk(script, options = {}) {
  const shop = new Shop(":memory:");
  const model = scriptedModel(script);
  const runtime = createRuntime({ ...supportDesk(shop, model), store: memoryStore(), ...options });
  onTestFinished(() => runtime.close());
  const manager = runtime.as({ tenant: "shop", user: "m3", roles: ["approver"] });
  const ask = (user = "u17") => runtime.as({ tenant: "shop", user }).run("support", "Help.");
  const decide = async ({ runId, requests }, approve = true) =>
    (await manager.respond(runId, requests[0].id, { approve })).result();
  return { runtime, model, ask, decide, refunded: () => shop.order("2001")!.refundedCents };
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

  it("tells the manager of the approval, of the audit's finding, and of a bank that stays silent", async () => {
    const told: string[] = [];
    const notify = forManager(({ run, request }) => told.push(request?.kind ?? run.text));
    const clock = fakeClock(START);
    const script = [call("refund", { orderId: "2002", cents: 900 })];
    const { runtime, ask, decide } = desk(script, { clock, notify });
    await runtime.as({ tenant: "shop", user: "back-office", roles: ["admin"] }).schedule(NIGHTLY_AUDIT);
    expect(await decide(await ask())).toMatchObject({ status: "waiting", waits: [{ tool: "refund" }] });
    await clock.advance(6 * HOUR);
    await until(() => expect(told).toEqual(["approval", expect.stringContaining("Order 2002: 900 cents")]));
    await clock.advance(18 * HOUR);
    await until(() => expect(told.slice(2)).toEqual(["outcome"]));
    const byCustomer = await runtime.as({ tenant: "shop", user: "u17" }).run("audit", "Go");
    expect([byCustomer.status, byCustomer.text]).toEqual(["failed", ""]);
  });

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
    return { cwd, env, node, refunded: () => new Shop(join(cwd, ".tsmanus/shop.db")).order(orderId)!.refundedCents };
  }

  it("the command waits, and a second one approves", async () => {
    const { node, refunded } = await folderFor("1042");
    const flags = ["--config", example("tsmanus.config.ts"), "--json"];
    const waiting = await node("dist/bin.js", ["run", "Refund the difference.", ...flags]);
    expect([waiting, refunded()]).toMatchObject([{ code: 3 }, 0]);
    const approved = await node("dist/bin.js", ["approve", JSON.parse(waiting.stdout).runId, ...flags]);
    expect([approved, refunded()]).toMatchObject([{ code: 0 }, 1000]);
  });

  it("service.ts tells Slack of the approval, and ends the wait at the bank's signed report", async () => {
    const { cwd, env, refunded } = await folderFor("1044");
    const posts: string[] = [];
    const SLACK_URL = await listen(async (request, response) => {
      posts.push(JSON.parse(Buffer.concat(await request.toArray()).toString()).text);
      response.end("ok");
    });
    const BANK_SECRET = "A".repeat(32);
    const args = [join(projectRoot, "node_modules/.bin/jiti"), example("service.ts")];
    const service = spawn(process.execPath, args, { cwd, env: { ...env, SLACK_URL, BANK_SECRET, PORT: "0" } });
    onTestFinished(() => void service.kill("SIGKILL"));
    let output = "";
    for (const stream of [service.stdout, service.stderr]) stream.on("data", (text) => (output += text));
    await until(() => expect(output).toContain("Listening"));
    const api = clientOf(/http:[^ ]+\d/.exec(output)![0]);
    expect((await api.get("/v1/schedules")).body.schedules).toMatchObject([{ agent: "audit" }]);
    const { runId, requests } = await api.run("Refund 1044.");
    await until(() => expect(posts).toEqual(["refund needs approval"]));
    await api.post(`/v1/runs/${runId}/requests/${requests[0].id}`, { approve: true });
    const reference = (await api.result(runId)).waits[0].signal.slice("refund:".length);
    const report = async (secret) => {
      const [body, now] = [JSON.stringify({ reference, paid: true }), new Date()];
      const signature = new Webhook(secret).sign("evt_1", now, body);
      const headers = {
        "webhook-id": "evt_1",
        "webhook-timestamp": `${Math.floor(+now / 1000)}`,
        "webhook-signature": signature,
      };
      return (await api.send("POST", "/bank", body, headers)).status;
    };
    expect([await report("B".repeat(32)), (await api.result(runId)).status]).toEqual([400, "waiting"]);
    expect([await report(BANK_SECRET), await report(BANK_SECRET)]).toEqual([204, 204]);
    expect([(await api.result(runId)).text, refunded()]).toEqual(["Refunded.", 1000]);
    expect((await api.run("Go", { agent: "audit" })).text).toBe("The bank has paid every refund.");
  });

  it("main.ts asks for the approval", async () => {
    const { node, refunded } = await folderFor("2001");
    const ran = await node("node_modules/.bin/jiti", [example("main.ts")], "y\n");
    expect(ran).toMatchObject({ code: 0, stdout: expect.stringMatching(/Approve refund.*completed: Refunded\./s) });
    expect(refunded()).toBe(1000);
  });
});
