import { agentTool, defineAgent } from "tsmanus";
import { createHandler } from "tsmanus/server";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { authenticate, listen } from "../server/support.js";
import { call, collect, tool } from "../support/runtime.js";
import { connected, typedModel } from "./support.js";

const STREAM = /events$/;
const cursorsOf = (events) => events.flatMap(({ cursor }) => cursor ?? []);
const eventually = (read) => expect.poll(read, { interval: 5, timeout: 10_000 });

/** Reads as a page would: it joins the deltas, and drops them when it is told to. */
function reading(run, options = {}) {
  const reader: any = { events: [], text: "", reasoning: "", child: "", drops: 0, connects: 0, errors: [] };
  const listeners = { onConnect: () => reader.connects++, onDisconnect: (error) => reader.errors.push(error) };
  reader.done = (async () => {
    for await (const event of run.events({ ...listeners, ...options })) {
      reader.events.push(event);
      if (event.type.endsWith(".delta")) reader[event.type.split(".")[0]] += event.text;
      if (event.type === "model.retrying")
        Object.assign(reader, { text: "", reasoning: "", child: "", drops: reader.drops + 1 });
    }
  })();
  return reader;
}

async function inMidReply(settings = {}, server = {}) {
  const { model, nextReply } = typedModel();
  const parts = await connected([], [], { agent: { model }, server });
  const run = await parts.as("ann", settings).start("a", "Go");
  const reply = await nextReply();
  const reader = reading(run);
  reply.type("Hm. ", "reasoning");
  reply.type("第一, ");
  await eventually(() => reader.text).toBe("第一, ");
  return { ...parts, run, reply, reader, nextReply };
}

describe("a reply", () => {
  it.each(["destroy", "end", "stall"] as const)(
    "goes on, with nothing twice, after its stream meets %s",
    async (how) => {
      const { proxy, reply, reader } = await inMidReply({ timeoutMs: 300 }, { heartbeatMs: 50 });
      for (const piece of ["two, ", "two, "]) {
        const expected = reader.text + piece;
        proxy.cut(how);
        reply.type(piece);
        await eventually(() => reader.text).toBe(expected);
      }
      reply.type("three.");
      reply.finish();
      await reader.done;
      expect(reader).toMatchObject({ text: "第一, two, two, three.", reasoning: "Hm. ", drops: 0 });
      expect(reader.connects).toBeGreaterThanOrEqual(3);
      expect(reader.events.filter(({ cursor }) => cursor).map(({ type }) => type)).toEqual([
        "run.started",
        "model.replied",
        "run.finished",
      ]);
    },
  );

  it("that was finished between two connections gets its end", async () => {
    const { proxy, reply, reader, run, runtime } = await inMidReply();
    proxy.faultOf = () => "before";
    proxy.cut("destroy");
    reply.type("two.");
    reply.finish();
    await (await runtime.as({ tenant: "acme", user: "ann" }).open(run.id)).result();
    // More than the attempts that a call has.
    await eventually(() => reader.errors.length).toBeGreaterThan(6);
    proxy.faultOf = () => "pass";
    await reader.done;
    expect(reader).toMatchObject({
      text: "第一, two.",
      drops: 0,
      errors: expect.arrayContaining([expect.objectContaining({ code: "network_error" })]),
    });
  });

  it("is dropped and begun again after a restart of the server, and result() waits through that", async () => {
    const { proxy, handler, runtime, another, run, reader, nextReply } = await inMidReply();
    const result = run.result();
    proxy.faultOf = () => ({ status: 502 });
    await handler.close();
    await runtime.close({ timeoutMs: 0 });
    const restarted = createHandler(another(), { authenticate, drainMs: 0 });
    onTestFinished(() => restarted.close());
    proxy.target = await listen(restarted.listener);
    const reply = await nextReply();
    reply.type("第一, anew.");
    proxy.faultOf = () => "pass";
    await eventually(() => reader.text).toBe("第一, anew.");
    reply.finish();
    await reader.done;
    expect(reader).toMatchObject({ text: "第一, anew.", reasoning: "", drops: 1 });
    expect(await result).toMatchObject({ status: "completed", text: "第一, anew." });
    expect(cursorsOf(reader.events)).toEqual(cursorsOf(await collect(run.events())));
  });

  it("that the model began again unseen takes the place of the first", async () => {
    const { model, nextReply } = typedModel();
    const { client, proxy } = await connected([], [], { agent: { model } });
    const reader = reading(await client.start("a", "Go"));
    const first = await nextReply();
    first.type("Hm. ", "reasoning");
    first.type("It is 4");
    await eventually(() => reader.text).toBe("It is 4");
    proxy.faultOf = () => "before";
    proxy.cut("destroy");
    first.breakOff();
    const second = await nextReply();
    second.type("Hm. ", "reasoning");
    second.type("It is 5");
    proxy.faultOf = () => "pass";
    await eventually(() => reader.text).toBe("It is 5");
    second.finish();
    await reader.done;
    expect(reader).toMatchObject({ text: "It is 5", reasoning: "Hm. ", drops: 1 });
  });

  it("of a child, which the server does not repeat, is never shown with a gap", async () => {
    const { model, nextReply } = typedModel();
    const clerk = agentTool(defineAgent({ name: "clerk", model }));
    const { client, proxy } = await connected([call("clerk", { task: "Go" }), "Done."], [clerk]);
    const reader = reading(await client.start("a", "Go"));
    const reply = await nextReply();
    await eventually(() => reader.events.some(({ type }) => type === "child.started")).toBe(true);
    reply.type("Do ");
    await eventually(() => reader.child).toBe("Do ");
    proxy.cut("destroy");
    reply.type("not ");
    await eventually(() => reader.connects).toBe(2);
    reply.type("pay.");
    reply.finish();
    await reader.done;
    expect(reader.child).toBe("pay.");
  });
});

describe("stored events", () => {
  const pay = tool("pay", () => "已付", { approval: true, approver: "requester" });

  /** Its events have a wait in their middle, and another at their end. */
  async function waitingAgain() {
    const parts = await connected([call("pay"), call("pay", { again: true })], [pay]);
    const { runId, requests } = await parts.client.run("a", "付款");
    const run = await parts.client.respond(runId, requests[0].id, { approve: true });
    await run.result();
    const text = await (await parts.api.as("acme/ann").send("GET", `/v1/runs/${runId}/events`)).text();
    return { ...parts, run, whole: Buffer.from(text), all: await collect(run.events()) };
  }

  it.each([true, false])("come once and in order, wherever a stream is cut (in good order: %s)", async (ends) => {
    const { run, proxy, whole, all } = await waitingAgain();
    const frameEnds = [...whole.toString("latin1").matchAll(/\n\n/g)].map(({ index }) => index + 2);
    expect(all.filter(({ type }) => type === "run.waiting")).toHaveLength(2);
    for (const bytes of [whole.indexOf("付") + 1, ...frameEnds.flatMap((end) => [end - 1, end])]) {
      proxy.fail(STREAM, { bytes, ends });
      expect(await collect(run.events())).toEqual(all);
    }
  });

  it("begin after a cursor, and end where nothing follows it", async () => {
    const { run, all } = await waitingAgain();
    expect(await collect(run.events({ after: all[2].cursor }))).toEqual(all.slice(3));
    expect(await collect(run.events({ after: all.at(-1).cursor }))).toEqual([]);
    await expect(collect(run.events({ after: "x" }))).rejects.toMatchObject({ status: 400, field: "Last-Event-ID" });
  });

  it("end with an error that will not pass", async () => {
    const { run, proxy } = await waitingAgain();
    proxy.fail(STREAM, { status: 503 }, { status: 401 });
    await expect(run.result()).rejects.toMatchObject({ status: 401 });
    proxy.fail(STREAM, { status: 200 });
    await expect(run.result()).rejects.toMatchObject({ code: "bad_response" });
  });
});

it("a signal or a break stops only the watching, and gives the connection back", async () => {
  const { model, nextReply } = typedModel();
  const { client, api } = await connected([], [], { agent: { model } });
  const metrics = async () => (await api.as("acme/root/admin").send("GET", "/metrics")).text();
  const run = await client.start("a", "Go");
  const stop = new AbortController();
  const reader = reading(run, { signal: stop.signal });
  const result = run.result({ signal: stop.signal }).catch((error) => error);
  for await (const _ of run.events()) break;
  await eventually(metrics).toContain("tsmanus_streams_open 2");
  stop.abort(new Error("enough"));
  await reader.done;
  expect([await result, reader.errors]).toEqual([stop.signal.reason, []]);
  await eventually(metrics).toContain("tsmanus_streams_open 0");
  const reply = await nextReply();
  reply.type("Done.");
  reply.finish();
  expect((await run.result()).text).toBe("Done.");
});

it("a reader that takes its time keeps its connection", async () => {
  const { as, handler } = await connected(["Done."]);
  let connection!: AbortSignal;
  function fetch(url, init) {
    connection = init.signal;
    return handler.fetch(new Request(url, init));
  }
  const run = await as("ann", { fetch }).start("a", "Go");
  await run.result();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const wasCut: boolean[] = [];
  for await (const _ of run.events()) {
    vi.advanceTimersByTime(60_000);
    wasCut.push(connection.aborted);
  }
  expect(wasCut).toEqual([false, false, false]);
});
