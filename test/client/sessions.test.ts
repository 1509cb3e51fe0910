import { createClient } from "tsmanus/client";
import { expect, it } from "vitest";
import { authenticate, served } from "../server/support.js";
import { call, tool } from "../support/runtime.js";

it("renames and searches sessions, for their own user only", async () => {
  const { url, api } = await served(() => "毛利率下降。", [], { server: { authenticate } });
  const [ann, bob] = ["acme/ann", "acme/bob"].map((token) => createClient({ url, token }));
  for (const sessionId of ["a/1", "b"]) await ann.run("a", "Go", { sessionId });
  await ann.rename("a/1", "复盘");
  expect(await ann.sessions({ search: "复盘" })).toMatchObject([{ sessionId: "a/1", name: "复盘" }]);
  const { body } = await api.as("acme/ann").get(`/v1/sessions?limit=1&search=${encodeURIComponent("毛利")}`);
  expect(await ann.sessions({ search: "毛利", before: body.next })).toMatchObject([
    { sessionId: "a/1", match: { before: "", text: "毛利", after: "率下降。" } },
  ]);
  expect(await bob.sessions({ search: "毛利" })).toEqual([]);
  await expect(bob.rename("b", "Mine")).rejects.toMatchObject({ status: 404 });
  await expect(ann.rename("b", "x".repeat(201))).rejects.toMatchObject({ status: 400 });
  await expect(ann.sessions({ search: "x".repeat(257) })).rejects.toMatchObject({ status: 400 });
});

it("regenerates once, with the exact input and messages that the client sees redacted", async () => {
  const tools = [tool("pay", () => "paid", { approval: true })];
  const options = { server: { authenticate }, redact: [/sk-\d+/] };
  const { url, model } = await served([call("pay"), "Second try."], tools, options);
  const [ann, admin] = ["acme/ann", "acme/root/admin"].map((token) => createClient({ url, token }));
  const run = await ann.start("a", "Use sk-123");
  await run.result();
  await run.send("And hurry");
  await expect(admin.regenerate(run.id)).rejects.toMatchObject({ status: 403 });
  const again = await ann.regenerate(run.id);
  expect((await again.result()).text).toBe("Second try.");
  expect((await ann.regenerate(run.id)).id).toBe(again.id);
  expect(model.requests[1].messages.map(({ content }: any) => content)).toEqual(["Use sk-123", "And hurry"]);
  expect((await ann.session(run.sessionId)).runs).toMatchObject([{ runId: again.id }]);
});
