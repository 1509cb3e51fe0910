import { createHandler } from "tsmanus/server";
import { describe, expect, it } from "vitest";
import { call } from "../support/runtime.js";
import { authenticate, rawRequest, refundTool, served } from "./support.js";

const TOKEN = "a-token-of-enough-length";

async function waitingRun() {
  const { paid, refund } = refundTool();
  const { api } = await served([call("refund"), "Paid."], [refund], { server: { authenticate } });
  const owner = api.as("acme/ann");
  await owner.put("/v1/sessions/s/files/a.txt", "secret");
  const { runId, requests } = await owner.run("Go", { sessionId: "s" });
  return { api, owner, paid, runId, answerPath: `/v1/runs/${runId}/requests/${requests[0].id}` };
}

describe("with authentication", () => {
  it("every route but /healthz needs it", async () => {
    const { api } = await served([], [], { server: { authenticate } });
    const { paths } = (await api.as("t/u").get("/openapi.json")).body;
    for (const [path, methods] of Object.entries<object>(paths)) {
      for (const method of Object.keys(methods)) {
        const { status } = await api.send(method.toUpperCase(), path.replace(/\{\w+\}/g, "1"));
        expect([path, status]).toEqual([path, path === "/healthz" ? 200 : 401]);
      }
    }
  });

  it.each(["other/ann/admin,approver", "acme/bob"])("%s finds nothing of another's run or session", async (who) => {
    const { api, owner, runId } = await waitingRun();
    const stranger = api.as(who);
    const run = `/v1/runs/${runId}`;
    const answers = await Promise.all([
      ...["", "/events", "/steps/1/prompt"].map((rest) => stranger.get(run + rest)),
      ...["cancel", "resume", "messages"].map((rest) => stranger.post(`${run}/${rest}`, { text: "x" })),
      ...["", "/files", "/files/a.txt"].map((rest) => stranger.get(`/v1/sessions/s${rest}`)),
      ...["", "/files/a.txt"].map((rest) => stranger.delete(`/v1/sessions/s${rest}`)),
      stranger.get("/api/chat/s"),
    ]);
    expect(answers.map(({ status }) => status)).toEqual(Array(12).fill(404));
    for (const list of ["runs", "sessions", "requests"])
      expect((await stranger.get(`/v1/${list}`)).body[list]).toEqual([]);
    expect((await owner.get(run)).body.status).toBe("waiting");
    expect((await owner.get("/v1/sessions/s/files")).body.files).toHaveLength(1);
  });

  it("approving takes the role, in the run's tenant", async () => {
    const { api, owner, paid, runId, answerPath } = await waitingRun();
    const approve = async (who) => (await api.as(who).post(answerPath, { approve: true })).status;
    for (const who of ["acme/ann", "acme/bob", "acme/root/admin"]) expect(await approve(who)).toBe(403);
    expect([await approve("other/max/approver"), paid]).toEqual([404, []]);
    expect(await approve("acme/max/approver")).toBe(200);
    expect((await owner.events(runId)).find(({ type }) => type === "request.answered").by).toBe("max");
    expect(paid).toHaveLength(1);
  });

  it("the static token is the local user, beside the host's own users", async () => {
    const { api } = await served([], [], { server: { token: TOKEN, authenticate } });
    expect((await api.as(TOKEN).get("/v1/me")).body).toMatchObject({ user: "host", roles: ["admin", "approver"] });
    expect((await api.as("t/u").get("/v1/me")).body).toMatchObject({ tenant: "t", user: "u", roles: [] });
    for (const wrong of [undefined, TOKEN.slice(1), `${TOKEN}x`]) {
      const { status, headers, body } = await api.as(wrong).get("/v1/me");
      expect([status, headers.get("www-authenticate"), body.code]).toEqual([401, "Bearer", "unauthenticated"]);
    }
  });

  it.each([() => true, () => ({ user: "u" }), () => Promise.reject(new Error("ldap is down"))])(
    "a broken authenticate lets nobody in (%#)",
    async (broken) => {
      const { api } = await served([], [], { server: { authenticate: broken } });
      expect(await api.get("/v1/runs")).toMatchObject({ status: 500, body: { code: "internal_error" } });
    },
  );

  it("any Host is served, but another site's form cannot use the user's cookie", async () => {
    const byCookie = (request) => request.headers.has("cookie") && { tenant: "t", user: "u" };
    const { api, url } = await served(["Hi."], [], { server: { authenticate: byCookie } });
    expect((await rawRequest(url, "/v1/me", { host: "agents.example", cookie: "a=1" })).status).toBe(200);
    const form = (origin) => api.post("/v1/runs", '{"input":"Go"}', { cookie: "a=1", origin });
    expect([(await form("https://other.example")).status, (await form(url)).status]).toEqual([403, 200]);
  });
});

describe("without authentication", () => {
  it("only loopback names are served", async () => {
    const { url } = await served([]);
    const status = async (host) => (await rawRequest(url, "/v1/runs", { host })).status;
    for (const host of ["localhost", "LOCALHOST:80", "127.0.0.1:9", "[::1]:9"]) expect(await status(host)).toBe(200);
    for (const host of ["other.example", "localhost.example", "127.0.0.1.example", "0.0.0.0:9"]) {
      expect(await status(host)).toBe(403);
    }
    expect((await rawRequest(url, "/v1/sessions/s/files/a%0Ab", { host: "other.example" }, "PUT")).status).toBe(403);
    expect(await status("other.example@localhost")).toBe(400);
  });

  it("no other page may call, not even one on another local port", async () => {
    const { api, url } = await served(["Hi."]);
    for (const origin of ["https://other.example", "null", "http://localhost:1", `${url}.example`, ""]) {
      for (const path of ["/v1/runs", "/api/manus/chat"]) {
        expect((await api.post(path, '{"input":"Go","prompt":"Go"}', { origin })).status).toBe(403);
      }
    }
    expect((await api.get("/v1/runs")).body.runs).toEqual([]);
    expect((await api.post("/v1/runs", { input: "Go" }, { origin: url })).status).toBe(200);
  });

  it("a client on another machine is refused, whatever Host it claims", async () => {
    const { handler } = await served([]);
    const from = (remoteAddress) =>
      handler.fetch(new Request("http://localhost/v1/runs"), { incoming: { socket: { remoteAddress } } });
    expect([(await from("192.0.2.7")).status, (await from("::ffff:127.0.0.1")).status]).toEqual([403, 200]);
  });

  it.each([
    "Forwarded",
    "X-Forwarded-For",
    "X-Forwarded-Host",
    "X-Forwarded-Proto",
    "X-Real-IP",
    "Via",
    "CF-Connecting-IP",
  ])("a request with the header %s is refused, unless there is authentication", async (name) => {
    const headers = { [name]: "127.0.0.1" };
    const refused = await (await served([])).api.get("/v1/runs", headers);
    expect(refused).toMatchObject({ status: 403, body: { message: expect.stringContaining("through a proxy") } });
    const { api } = await served([], [], { server: { token: TOKEN } });
    expect((await api.as(TOKEN).get("/v1/runs", headers)).status).toBe(200);
  });

  it("an allowed origin passes its preflight", async () => {
    const origin = "http://localhost:5173";
    const { api } = await served([], [], { server: { allowOrigins: [origin] } });
    const ask = (from) =>
      api.send("OPTIONS", "/api/chat", undefined, { origin: from, "access-control-request-method": "POST" });
    expect((await ask(origin)).headers.get("access-control-allow-origin")).toBe(origin);
    expect((await ask("http://localhost:5174")).status).toBe(403);
    expect((await api.get("/v1/runs/none", { origin })).headers.get("access-control-allow-origin")).toBe(origin);
  });

  it("the local user also has the roles of the host's policy", async () => {
    const { paid, refund } = refundTool();
    const policy = { mayAnswer: ({ identity }) => identity.roles.includes("finance") };
    const { api } = await served([call("refund"), "Paid."], [refund], { policy });
    const { runId, requests } = await api.run();
    await api.post(`/v1/runs/${runId}/requests/${requests[0].id}`, { approve: true });
    expect([(await api.result(runId)).text, paid.length]).toEqual(["Paid.", 1]);
  });
});

it.each([
  [{ autenticate: authenticate }, "autenticate"],
  [{ token: "" }, "token of the server"],
  [{ limits: { maxRuns: 0 } }, "limits.maxRuns of the server"],
  [{ allowOrigins: ["*"] }, "allowOrigins[0] of the server"],
  [{ basePath: "agent/" }, "basePath of the server"],
])("a wrong option is refused: %j", async (options, named) => {
  const { runtime } = await served([]);
  expect(() => createHandler(runtime, options as any)).toThrow(named);
});
