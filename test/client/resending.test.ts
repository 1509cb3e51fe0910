import { once } from "node:events";
import { createServer } from "node:http";
import { ClientError, createClient } from "tsmanus/client";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { call, collect, tool } from "../support/runtime.js";
import { connected } from "./support.js";

const LOSSES = [
  "before",
  "after",
  { bytes: 5 },
  { status: 502 },
  { status: 503 },
  { status: 504 },
  { status: 429 },
] as const;
const failureOf = (work) => work.then(expect.unreachable, (error) => error);

async function withRequest() {
  const paid: unknown[] = [];
  const input = z.object({ order: z.int(), cents: z.int() });
  const settings = { input, effect: "external", approval: true, editable: ["cents"] };
  const refund = tool("refund", (input) => paid.push(input), settings);
  const parts = await connected([call("refund", { order: 7, cents: 900 }), "Paid."], [refund]);
  const { runId, requests } = await parts.client.run("a", "Refund");
  const answer = (who, given) => parts.as(`${who}/approver`).respond(runId, requests[0].id, given);
  return { ...parts, paid, runId, answer };
}

describe("start", () => {
  it.each(LOSSES)("makes one run after %j", async (fault) => {
    const { client, proxy } = await connected(() => "Done.");
    proxy.fail(/^POST/, fault, fault);
    const { runId, text } = await client.run("a", "Go");
    expect([text, proxy.sent(/^POST/).length]).toEqual(["Done.", 3]);
    expect(await client.runs()).toMatchObject([{ runId }]);
  });

  it("gives up on a server that is silent, and tries again", async () => {
    const { as, proxy } = await connected(["Done."]);
    proxy.fail(/^POST/, "silent");
    expect((await as("ann", { timeoutMs: 200 }).run("a", "Go")).text).toBe("Done.");
  });

  it("stops at its bound, and the caller's key carries over to another client", async () => {
    const { as, client, proxy } = await connected(() => "Done.");
    proxy.fail(/^POST/, "after", "before", { status: 429 });
    const error = await failureOf(
      as("ann", { retry: { attempts: 3, delayMs: 1 } }).start("a", "Go", { idempotencyKey: "k" }),
    );
    expect(error).toBeInstanceOf(ClientError);
    expect(error).toMatchObject({ status: 429, code: "bad_response", retryable: true, mayHaveArrived: true });
    const { id } = await client.start("a", "Go", { idempotencyKey: "k" });
    expect(await client.runs()).toMatchObject([{ runId: id }]);
    await expect(client.start("a", "Other", { idempotencyKey: "k" })).rejects.toMatchObject({
      code: "idempotency_conflict",
    });
    expect((await client.start("a", "Go")).id).not.toBe(id);
  });

  it.each([400, 401, 409, 500])("does not try again after %i", async (status) => {
    const { client, proxy } = await connected([]);
    proxy.fail(/^POST/, { status });
    await expect(client.start("a", "Go")).rejects.toMatchObject({ status, retryable: false });
    expect(proxy.seen).toHaveLength(1);
  });
});

it("pauses longer each time, waits out Retry-After, and fails where that is beyond its bound", async () => {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const waits = ["", "", "", "7", new Date(20_000).toUTCString(), "60"];
  const times: number[] = [];
  const fetch = async () =>
    new Response(null, { status: 503, headers: { "retry-after": waits[times.push(Date.now()) - 1] } });
  const failure = failureOf(
    createClient({ url: "http://127.0.0.1", fetch, retry: { attempts: 9, maxDelayMs: 15_000 } }).me(),
  );
  await vi.advanceTimersByTimeAsync(100_000);
  expect(await failure).toMatchObject({ status: 503, retryAfterMs: 60_000 });
  const pauses = times.slice(1).map((time, index) => time - times[index]);
  for (const [index, longest] of [500, 1_000, 2_000].entries())
    expect(pauses[index]).toSatisfy((ms: number) => ms >= longest / 2 && ms <= longest);
  expect([pauses[3], times.slice(5)]).toEqual([7_000, [20_000]]);
});

it("a message counts once, and the same text counts again under a new key", async () => {
  const { client, proxy, runId } = await withRequest();
  const run = await client.open(runId);
  proxy.fail(/messages/, "after", "before", "after");
  await run.send("Pay invoice 7");
  await run.send("Pay invoice 7");
  for (const _ of [1, 2]) await run.send("Thanks", { idempotencyKey: "kept" });
  const sent = (await collect(run.events())).filter(({ type }) => type === "message.sent");
  expect(sent.map(({ input }) => input)).toEqual(["Pay invoice 7", "Pay invoice 7", "Thanks"]);
});

describe("an answer", () => {
  it.each([
    [{ approve: true, reason: "" }, [{ order: 7, cents: 900 }]],
    [{ approve: true, input: { cents: 900, order: undefined } }, [{ order: 7, cents: 900 }]],
    [{ approve: true, reason: "Half", input: { cents: 450 } }, [{ order: 7, cents: 450 }]],
    [{ approve: false, input: { cents: 450 } }, []],
  ])("whose reply was lost succeeds: %j", async (given, expected) => {
    const { answer, client, proxy, paid, runId } = await withRequest();
    proxy.fail(/^POST/, "after");
    const run = await answer("mia", given);
    const { sessionId } = await (await client.open(runId)).result();
    expect([run.id, run.sessionId, paid, proxy.sent(/^POST.*requests/).length]).toEqual([
      runId,
      sessionId,
      expected,
      2,
    ]);
  });

  it("to a question succeeds too", async () => {
    const { client, proxy, results } = await connected(
      [call("ask"), "Done."],
      [tool("ask", (_, ctx) => ctx.ask("When?"))],
    );
    const { runId, requests } = await client.run("a", "Go");
    proxy.fail(/^POST/, "after");
    await (await client.respond(runId, requests[0].id, { text: "March" })).result();
    expect(results()).toEqual(["March"]);
    await expect(client.respond(runId, requests[0].id, { text: "May" })).rejects.toMatchObject({
      code: "request_closed",
    });
  });

  it.each([
    ["max", { approve: true, input: { cents: 450 } }],
    ["mia", { approve: false }],
    ["mia", { approve: true }],
    ["mia", { approve: true, input: { cents: 1 } }],
    ["mia", { approve: true, input: { cents: 450 }, reason: "New" }],
  ])("of %s, %j, fails with the decision that came first", async (who, given) => {
    const { answer, proxy } = await withRequest();
    await answer("mia", { approve: true, input: { cents: 450 } });
    proxy.fail(/^POST/, "after");
    await expect(answer(who, given)).rejects.toMatchObject({
      status: 409,
      code: "request_closed",
      decision: { by: "mia", answer: { approve: true, input: { cents: 450 } } },
    });
  });
});

describe("what is not safe to repeat", () => {
  const cron = { input: "Check", cron: "0 2 * * *" };
  const CALLS = {
    fork: (client, { runId }) => client.fork(runId),
    resume: (client, { runId }) => client.resume(runId),
    erase: (client, { sessionId }) => client.erase({ sessionId }),
    "a schedule with no id": (client) => client.schedule(cron),
    "a schedule for one time": (client) => client.schedule({ id: "s", input: "Check", at: new Date("2100-01-01") }),
  };

  it.each(Object.keys(CALLS))("%s is sent again only where it has not arrived", async (name) => {
    const { client, proxy } = await connected(["Done."]);
    const run = await client.run("a", "Go");
    for (const fault of ["before", { status: 504 }, "after"] as const) {
      proxy.seen = [];
      proxy.fail(/./, { status: 429 }, fault);
      await expect(CALLS[name](client, run)).rejects.toMatchObject({ mayHaveArrived: true });
      expect(proxy.seen).toHaveLength(2);
    }
  });

  it("is sent again after a connection that was refused", async () => {
    const { as, client, handler } = await connected(["Done."]);
    const { runId } = await client.run("a", "Go");
    const server = createServer(handler.listener).listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address() as any;
    await once(server.close(), "close");
    onTestFinished(() => void server.close().closeAllConnections());
    let attempts = 0;
    async function token() {
      if (++attempts === 2) await once(server.listen(port, "127.0.0.1"), "listening");
      return "acme/ann";
    }
    await as("ann", { url: `http://127.0.0.1:${port}`, token }).fork(runId);
    expect([attempts, (await client.sessions()).length]).toEqual([2, 2]);
  });

  it("does not include a schedule with an id, a signal, an upload or a removal", async () => {
    const { as, proxy } = await connected([]);
    const admin = as("root/admin");
    const losingReply = (work) => {
      proxy.fail(/./, "after");
      return work();
    };
    await losingReply(() => admin.schedule({ ...cron, id: "nightly" }));
    expect(await admin.schedules()).toHaveLength(1);
    expect(await losingReply(() => admin.unschedule("nightly"))).toBe(true);
    expect(await admin.unschedule("nightly")).toBe(false);
    expect(await losingReply(() => admin.signal("paid", { cents: 1 }))).toMatchObject({ isRepeat: true });
    expect(await losingReply(() => admin.upload("s", "a.txt", new Blob(["abc"])))).toMatchObject({ size: 3 });
    await losingReply(() => admin.deleteFile("s", "a.txt"));
    await expect(admin.deleteFile("s", "a.txt")).rejects.toMatchObject({ code: "not_found" });
  });
});
