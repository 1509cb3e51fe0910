import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { defaultWorkspace } from "tsmanus/manus";
import { describe, expect, it } from "vitest";
import { requires } from "../support/environment.js";
import { call, tool } from "../support/runtime.js";
import { until } from "../support/until.js";
import { authenticate, rawRequest, served } from "./support.js";

const FILES = "/v1/sessions/s/files";
const workspace = () => defaultWorkspace({ tenant: "default", sessionId: "s" });
const listed = async (api) => (await api.get(FILES)).body.files.map(({ path }) => path);

describe("a session's files", () => {
  it("go up before the first run, reach its tools, and come back byte for byte", async () => {
    const size = tool("size", ({ name }, { context }) => readFileSync(join(context.workspace, name)).length);
    const name = "in/销售 100%.bin";
    const { api, model, results } = await served([call("size", { name }), "Done."], [size]);
    const bytes = randomBytes(5_000_000);
    const path = `${FILES}/${name.split("/").map(encodeURIComponent).join("/")}`;
    expect((await api.put(path, bytes)).body).toMatchObject({ path: name, size: bytes.length });
    await api.run("Measure it", { sessionId: "s", files: [name] });
    expect([model.requests[0].messages[0].content, results()]).toEqual([expect.stringContaining(name), ["5000000"]]);
    const response = await api.send("GET", path);
    expect(response.headers.get("content-disposition")).toContain("filename*=UTF-8''%E9%94%80");
    expect(bytes.equals(Buffer.from(await response.arrayBuffer()))).toBe(true);
    await api.put(`${FILES}/empty`, "");
    expect(await (await api.send("GET", `${FILES}/empty`)).text()).toBe("");
    await api.delete(path);
    expect(await listed(api)).toEqual(["empty"]);
  });

  it.each([
    ["page.html", "application/octet-stream"],
    ["chart.svg", "application/octet-stream"],
    ["app.js", "application/octet-stream"],
    ['a"\r\nx: 1.PNG', "image/png"],
  ])("%j downloads as an inert attachment", async (name, type) => {
    const { api } = await served([]);
    await api.put(`${FILES}/${encodeURIComponent(name)}`, "<script>alert(1)</script>");
    const { headers } = await api.send("GET", `${FILES}/${encodeURIComponent(name)}`);
    expect(Object.fromEntries(headers)).toMatchObject({
      "content-type": type,
      "content-disposition": expect.stringMatching(/^attachment; filename="[\w. ]+";/),
      "content-security-policy": expect.stringContaining("sandbox"),
      "x-content-type-options": "nosniff",
    });
  });

  it("no path, link or pipe leads out of the workspace", async () => {
    const { api, url, dir } = await served([]);
    const outside = join(dir, "outside.txt");
    writeFileSync(outside, "private");
    await api.put(`${FILES}/sub/a.txt`, "a");
    symlinkSync(outside, join(workspace(), "link"));
    symlinkSync(dir, join(workspace(), "folder"));
    execFileSync("mkfifo", [join(workspace(), "pipe")]);
    const ways = [`${"..%2F".repeat(4)}outside.txt`, encodeURIComponent(outside), "link", "folder/outside.txt"];
    for (const path of [...ways, "a%00b", "x".repeat(300), "sub", "sub/a.txt/b", ".env"]) {
      const statuses: number[] = [];
      for (const method of ["GET", "PUT", "DELETE"]) {
        statuses.push((await rawRequest(url, `${FILES}/${path}`, {}, method)).status);
      }
      expect([path, statuses]).toEqual([path, [404, 400, 404]]);
    }
    expect((await api.get(`${FILES}/pipe`)).status).toBe(404);
    expect((await rawRequest(url, "/assets/..%2F..%2Fbin.js")).status).toBe(404);
    expect([readFileSync(outside, "utf8"), await listed(api)]).toEqual(["private", ["sub/a.txt"]]);
  });

  it("an upload that is too large or breaks off leaves the old file", async () => {
    const { api } = await served([], [], { server: { limits: { maxUploadBytes: 1_000 } } });
    await api.put(`${FILES}/a`, "old");
    const big = new Blob([Buffer.alloc(1_001)]);
    for (const body of [big, big.stream()]) expect((await api.put(`${FILES}/a`, body)).status).toBe(413);
    const stop = new AbortController();
    const endless = new ReadableStream({ start: (body) => body.enqueue(Buffer.from("new")) });
    const upload = api.send("PUT", `${FILES}/a`, endless, {}, stop.signal).catch(() => {});
    await until(() => expect(readdirSync(workspace())).toHaveLength(2));
    expect(await listed(api)).toEqual(["a"]);
    stop.abort();
    await upload;
    await until(() => expect(readdirSync(workspace())).toEqual(["a"]));
    expect(readFileSync(join(workspace(), "a"), "utf8")).toBe("old");
  });

  it("a download that is dropped, and HEAD, leave no file open", async (context) => {
    requires(context, existsSync("/proc/self/fd"), "/proc");
    const { api } = await served([]);
    await api.put(`${FILES}/big`, Buffer.alloc(40_000_000));
    const isOnFile = (fd) => existsSync(`/proc/self/fd/${fd}`) && readlinkSync(`/proc/self/fd/${fd}`).endsWith("/big");
    const held = () => readdirSync("/proc/self/fd").filter(isOnFile).length;
    expect((await api.send("HEAD", `${FILES}/big`)).headers.get("content-length")).toBe("40000000");
    const { body } = await api.send("GET", `${FILES}/big`);
    expect(held()).toBe(1);
    await body!.cancel();
    await until(() => expect(held()).toBe(0));
  });

  it("belong to the first user who uploads, and to that tenant", async () => {
    const { api } = await served(() => "Ok.", [], { server: { authenticate } });
    const users = ["acme/ann", "acme/bob"];
    const tries = await Promise.all(users.map((who) => api.as(who).put(`${FILES}/a`, who)));
    expect(tries.map(({ status }) => status).sort()).toEqual([200, 403]);
    const [owner, loser] = tries[0].status === 200 ? users : users.toReversed();
    expect((await api.as(loser).get(`${FILES}/a`)).status).toBe(404);
    expect((await api.as(loser).post("/v1/runs", { input: "Go", sessionId: "s" })).status).toBe(403);
    expect((await api.as("acme/root/admin").put(`${FILES}/a`, "x")).status).toBe(403);
    await api.as("other/ann").put(`${FILES}/a`, "another tenant's");
    for (const who of [owner, "acme/root/admin"]) {
      expect(await (await api.as(who).send("GET", `${FILES}/a`)).text()).toBe(owner);
    }
  });

  it("go with their session", async () => {
    const { api } = await served(["Ok."]);
    await api.put(`${FILES}/a`, "x");
    const { runId } = await api.run("Go", { sessionId: "s" });
    expect((await api.delete("/v1/sessions/s")).body.sessions).toBe(1);
    expect(readdirSync(join(workspace(), ".."))).toEqual([]);
    for (const path of [FILES, "/v1/sessions/s", `/v1/runs/${runId}`]) expect((await api.get(path)).status).toBe(404);
  });
});
