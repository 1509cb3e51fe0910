import { inspect } from "node:util";
import { Webhook } from "standardwebhooks";
import { webhook } from "tsmanus/server";
import { fakeClock } from "tsmanus/testing";
import { expect, it } from "vitest";
import { call, deferred, setUp } from "../support/runtime.js";
import { until } from "../support/until.js";
import { listen, refundTool } from "./support.js";

const secret = `whsec_${Buffer.from("thirty-two bytes that are secret").toString("base64")}`;
const PATH = "/hooks/private-path?token=private-query";
const NOTICE: any = { id: "ntc_1", type: "run.finished", run: { runId: "run_1" } };

async function receiver(answer = (_response, _count) => {}) {
  const got: any[] = [];
  const origin = await listen(async (request, response) => {
    const body = new Webhook(secret).verify(Buffer.concat(await request.toArray()), request.headers);
    answer(response, got.push({ path: request.url, id: request.headers["webhook-id"], body }));
    response.end(`You asked for ${request.url}`);
  });
  return { got, origin, url: origin + PATH };
}

const failureOf = (url, signal = new AbortController().signal) =>
  (webhook({ url, secret })(NOTICE, { signal }) as Promise<unknown>).catch((error) => inspect(error));

it("posts signed notices with links, and one that was refused again under the same id", async () => {
  const { got, url } = await receiver((response, count) => (response.statusCode = count === 1 ? 503 : 204));
  const notify = webhook({ url, secret, consoleUrl: "https://example.com/agent" });
  const clock = fakeClock();
  const { runtime } = setUp([call("refund", { note: "茶" }), "Done."], [refundTool().refund], { notify, clock });
  const { runId, requests } = await runtime.run("a", "Go");
  await until(async () => expect((await runtime.notices())[0].error).toMatch(/^The webhook at .* answered 503\.$/));
  await clock.advance(1_000);
  await until(async () => expect(await runtime.notices()).toEqual([]));
  await runtime.respond(runId, requests[0].id, { approve: true });
  await until(() => expect(got).toHaveLength(3));
  const link = `https://example.com/agent/#/inbox/${requests[0].id}`;
  const opened = { path: PATH, id: got[0].body.id, body: { type: "request.opened", request: requests[0], link } };
  const finished = { body: { run: { text: "Done." }, link: `https://example.com/agent/#/runs/${runId}` } };
  expect(got).toMatchObject([opened, opened, finished]);
});

it("follows no redirect", async () => {
  const elsewhere = await receiver();
  const { url } = await receiver((response) => response.writeHead(307, { location: elsewhere.url }));
  const failure = await failureOf(url);
  expect(failure).toContain("answered 307. A redirect is not followed.");
  expect(failure).not.toContain("private");
  expect(elsewhere.got).toEqual([]);
});

it("names only the host when the connection breaks", async () => {
  const origin = await listen((request) => request.socket.destroy());
  const failure = await failureOf(origin + PATH);
  expect(failure).toContain(`The webhook at ${origin} cannot be reached`);
  expect(failure).not.toContain("private");
});

it("gives up when its attempt is aborted", async () => {
  const attempt = new AbortController();
  const closed = deferred();
  const origin = await listen((_, response) => {
    response.on("close", closed.resolve);
    attempt.abort(new Error("Too slow."));
  });
  expect(await failureOf(origin, attempt.signal)).toContain("Too slow.");
  await closed.promise;
});

it.each([
  [{ url: "example.com/private", secret }, "url must be"],
  [{ url: "https://user:private@example.com", secret }, "without a user name"],
  [{ url: "https://example.com", secret: "private" }, "secret must be"],
  [{ url: "https://example.com", secret: "a private sentence that is long, but no base64" }, "secret must be"],
  [{ url: "https://example.com" }, "secret must be"],
  [{ url: "https://example.com", secret, consoleUrl: "javascript:private" }, "consoleUrl must be"],
  ["https://example.com/private", "takes { url, secret }"],
])("refuses %j without quoting it", (options: any, why) => {
  expect(() => webhook(options)).toThrow(why);
  expect(() => webhook(options)).not.toThrow("private");
});
