import { execFile } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { call, inTurn, lastMessage, NO_MODEL, needsPython, project, SHOP } from "../cli/support.js";
import { projectRoot } from "../support/environment.js";
import { deferred, never } from "../support/runtime.js";
import { until } from "../support/until.js";
import { clientOf, metric } from "./support.js";

async function serve(home, args: string[] = [], options = {}) {
  const running = home.start(["serve", "--port", "0", ...args], options);
  await until(() => expect(running.seen.stderr).toMatch(/Listening on \S+\n/));
  return { ...running, api: clientOf(/Listening on (\S+)/.exec(running.seen.stderr)![1]) };
}

const shopWith = (server) => SHOP.replace("export default {", `export default { server: ${server},`);

describe("tsmanus serve", () => {
  it("runs the general agent on an upload, in a workspace for each session", async (context) => {
    needsPython(context);
    const code = "open('sum.txt', 'w').write(str(sum(map(int, open('n.txt')))))";
    const home = await project(
      inTurn(
        call("python_execute", { code }),
        call("terminate", { status: "success", answer: "Summed.", files: ["sum.txt"] }),
        call("str_replace_editor", { command: "view", path: "." }),
        (request) => `Saw: ${lastMessage(request)}`,
      ),
    );
    const { api } = await serve(home);
    await api.put("/v1/sessions/s/files/n.txt", "40\n2\n");
    let run = await api.run("Sum it", { sessionId: "s", files: ["n.txt"] });
    // Where there is no sandbox, Python needs approval.
    for (const { id } of run.requests) await api.post(`/v1/runs/${run.runId}/requests/${id}`, { approve: true });
    run = await api.result(run.runId);
    expect(run).toMatchObject({ status: "completed", files: ["sum.txt"] });
    expect(await (await api.send("GET", "/v1/sessions/s/files/sum.txt")).text()).toBe("42");
    expect((await api.run("What is here?")).text).toMatch(/^Saw: (?!.*\.txt)/s);
  });

  it("after kill -9, goes on by itself, pays nothing twice, and the stream has no gap", async () => {
    const home = await project(inTurn(call("refund", { order: "7" }), never, "Refunded."));
    const authenticate =
      '(request) => request.headers.has("authorization") && { tenant: "acme", user: request.headers.get("authorization"), roles: ["approver"] }';
    home.write("shop.mjs", shopWith(`{ authenticate: ${authenticate} }`));
    const args = ["--config", "shop.mjs", "--store", "runs.db"];
    const first = await serve(home, args);
    expect((await first.api.get("/v1/runs")).status).toBe(401);
    const { runId, requests } = await first.api.as("u").run("Refund");
    const before = await first.api.as("u").events(runId);
    await first.api.as("m").post(`/v1/runs/${runId}/requests/${requests[0].id}`, { approve: true });
    await until(() => expect(home.server.requests).toHaveLength(2));
    first.child.kill("SIGKILL");
    await first.done;

    const api = (await serve(home, args)).api.as("u");
    await until(() => expect(home.server.requests).toHaveLength(3));
    const all = [...before, ...(await api.events(runId, { "last-event-id": before.at(-1).id }))].filter(({ id }) => id);
    expect(all.map(({ seq }) => seq)).toEqual(all.map((_, index) => index + 1));
    expect([all.at(-1).text, home.read("ledger")]).toEqual(["Refunded.", "acme:7\n"]);
  });

  it("on SIGTERM, lets a run end in time and tells its watcher", async () => {
    const reply = deferred<string>();
    const home = await project(() => reply.promise);
    home.write("tsmanus.config.mjs", shopWith("{ drainMs: 50_000 }"));
    const { api, child, seen, done } = await serve(home);
    const events = api.events(await api.start());
    await until(async () => expect(await metric(api, "tsmanus_streams_open")).toBe(1));
    child.kill("SIGTERM");
    await until(() => expect(seen.stderr).toContain("Shutting down"));
    reply.resolve("In time.");
    expect([(await events).at(-1).text, (await done).code]).toEqual(["In time.", 0]);
  });

  it("on SIGTERM, leaves a run that takes too long for the next start", async () => {
    const home = await project(inTurn(never, "Later."));
    home.write("tsmanus.config.mjs", shopWith("{ drainMs: 50 }"));
    const { api, child, done } = await serve(home);
    const runId = await api.start();
    const events = api.events(runId);
    await until(async () =>
      expect([await metric(api, "tsmanus_streams_open"), home.server.requests.length]).toEqual([1, 1]),
    );
    child.kill("SIGTERM");
    expect([(await events).map(({ type }) => type), (await done).code]).toEqual([["run.started"], 0]);
    expect((await (await serve(home)).api.result(runId)).text).toBe("Later.");
  });

  it("takes a token from the environment, and never prints it", async () => {
    const TSMANUS_TOKEN = "a-token-of-enough-length";
    const { api, seen } = await serve(await project(), [], { env: { TSMANUS_TOKEN } });
    expect([(await api.get("/v1/runs")).status, (await api.as(TSMANUS_TOKEN).run()).text]).toEqual([401, "Hello."]);
    expect(seen.stdout + seen.stderr).not.toContain(TSMANUS_TOKEN);
  });

  it("logs a run under the caller's trace id, which the model gets too, and without its text", async () => {
    const home = await project(() => "A private answer.");
    const { api, seen } = await serve(home, ["--log-level", "debug"]);
    const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
    const { runId } = await api.run("A private question", {}, { traceparent: `00-${traceId}-00f067aa0ba902b7-01` });
    await until(() => expect(seen.stderr).toContain("run.finished"));
    const lines = seen.stderr.split("\n").filter((line) => line.includes(runId));
    expect(lines.map((line) => JSON.parse(line).traceId)).toEqual(Array(5).fill(traceId));
    expect(home.server.requests[0].headers.traceparent).toContain(traceId);
    expect(seen.stderr).not.toContain("private");
  });

  it("warns once of an orphan whose agent it lacks", async () => {
    const home = await project(never);
    home.write("shop.mjs", SHOP);
    home.write("other.mjs", "export default { server: { recoverMs: 1 } };");
    const first = await serve(home, ["--config", "shop.mjs"]);
    const runId = await first.api.start();
    first.child.kill("SIGKILL");
    await first.done;
    const { api, seen } = await serve(home, ["--config", "other.mjs"]);
    await until(() => expect(seen.stderr).toContain("Cannot recover"));
    const { traceId } = (await api.get(`/v1/runs/${runId}`)).body;
    const lines = seen.stderr.split("\n").filter((line) => line.includes(runId));
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([{ traceId, reason: expect.stringContaining("shop") }]);
  });

  it("serves and ends while nobody reads its log", async () => {
    const { api, child } = await serve(await project(), ["--log-level", "debug"]);
    child.stderr.pause();
    for (let round = 0; round < 30; round++) await Promise.all(Array.from({ length: 40 }, () => api.get("/healthz")));
    child.kill("SIGTERM");
    expect((await once(child, "exit"))[0]).toBe(0);
  });

  it("serves the console, without a token, under a strict policy", async () => {
    const { api } = await serve(await project(), [], { env: { TSMANUS_TOKEN: "a-token-of-enough-length" } });
    const page = await api.send("GET", "/");
    expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self'; (?!.*unsafe)/);
    const script = await api.send("GET", `/${/assets\/[^"]+\.js/.exec(await page.text())}`);
    expect([script.status, script.headers.get("content-type")]).toEqual([200, expect.stringContaining("javascript")]);
  });

  it("exits 2 with one line on a wrong setting", async () => {
    const home = await project();
    home.write("typo.mjs", "export default { server: { authenticat() {} } };");
    const cases = [
      [["--host", "0.0.0.0", "--port", "0"], {}, "needs authentication"],
      [["--port", String(home.server.port)], {}, "Cannot listen"],
      [["--port", "70000"], {}, "0 to 65535"],
      [["--config", "typo.mjs", "--port", "0"], {}, "authenticat"],
      [["--port", "0"], { TSMANUS_TOKEN: "short" }, "16 or more"],
      [["--port", "0"], NO_MODEL, "No model is set"],
    ] as const;
    for (const [args, env, text] of cases) {
      const { code, stderr } = await home.run(["serve", ...args], { env });
      expect([code, stderr.trim().split("\n")]).toEqual([2, [expect.stringContaining(text)]]);
    }
  });
});

it("the load benchmark finds every stream whole", async () => {
  const args = [join(projectRoot, "bench/server/run.mjs"), "--runs=50", "--rounds=1", "--rate=1000"];
  expect((await promisify(execFile)(process.execPath, args)).stdout).toContain("at once");
});
