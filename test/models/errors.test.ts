import { once } from "node:events";
import { createServer } from "node:net";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { openaiCompatible } from "tsmanus/models";
import { expect, onTestFinished, test } from "vitest";
import { projectRoot } from "../support/environment.js";
import { failure, KEY, request, served, stream, verdict } from "./support.js";

async function answered(status, body, headers = {}, options = {}) {
  const text = typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const { ask } = await served((_request, response) => response.writeHead(status, headers).end(text), options);
  return failure(ask());
}

const coded = (code, message = "No.") => ({ error: { code, message } });
const worded = (message) => ({ error: { message } });

test.each([
  [401, coded("AuthenticationError"), "fatal", /API key.*Check apiKey/],
  [400, [coded(400, "API key not valid. Please pass a valid API key.")], "fatal", /Check apiKey/],
  [402, worded("Insufficient Balance"), "fatal", /billing/],
  [403, coded("AccountOverdueError"), "fatal", /billing/],
  [400, coded("Arrearage"), "fatal", /billing/],
  [429, coded("SetLimitExceeded"), "fatal", /billing/],
  [429, coded("QuotaExceeded", "The free trial quota is exhausted."), "fatal", /billing/],
  [429, coded("1113", "余额不足或无可用资源包"), "fatal", /billing/],
  [429, coded("QuotaExceeded", "Too many tasks are queued."), "retryable", /later/],
  [429, coded("RateLimitExceeded.EndpointTPMExceeded"), "retryable", /later/],
  [429, coded("rate_limit_exceeded", "Request too large for this model."), "fatal", /contextWindow/],
  [
    429,
    [{ error: { code: 429, status: "RESOURCE_EXHAUSTED", message: "Check your plan and billing details." } }],
    "retryable",
    /later/,
  ],
  [429, "", "retryable", /HTTP 429/],
  [400, coded("InputTextSensitiveContentDetected"), "fatal", /reword/],
  [404, coded("ModelNotOpen"), "fatal", /Activate/],
  [404, coded("InvalidEndpointOrModel.ModelIDAccessDisabled"), "fatal", /endpoint id/],
  [404, worded('model "sample" not found, try pulling it first'), "fatal", /model's name/],
  [503, coded("model_not_found"), "fatal", /model's name/],
  [404, "404 page not found", "fatal", /Check the URL/],
  [400, { error: "sample does not support tools" }, "fatal", /cannot call tools/],
  [422, { detail: [{ msg: "field required" }] }, "fatal", /field required/],
  [400, worded("Range of max_tokens should be [1, 8192]"), "fatal", /settings/],
  [408, "", "retryable", /408/],
  [409, "", "retryable", /409/],
  [500, coded("InternalServiceError"), "retryable", /InternalServiceError/],
  [502, "<html><title>502 Bad Gateway</title><p>request too large</p>", "retryable", /HTML page \(502 Bad Gateway\)/],
  [200, "<html><title>Log in</title>", "fatal", /HTML page \(Log in\).*Check the URL/],
  [200, "Ollama is running", "fatal", /Check the URL/],
  [400, coded("OutofContextError"), "context_overflow", /too long/],
  [
    400,
    { object: "error", message: "This model's maximum context length is 4096 tokens." },
    "context_overflow",
    /4096/,
  ],
  [400, worded("Your input exceeds the context window of this model."), "context_overflow", /too long/],
  [400, worded("Range of input length should be [1, 30720]"), "context_overflow", /too long/],
  [
    400,
    [worded("The input token count (9) exceeds the maximum number of tokens allowed (8).")],
    "context_overflow",
    /too long/,
  ],
  [500, { error: { code: 500, type: "exceed_context_size_error" } }, "context_overflow", /too long/],
  [
    400,
    { error: { message: "Provider returned error", metadata: { raw: "prompt is too long" } } },
    "context_overflow",
    /too long/,
  ],
])("%i %j is %s", async (status, body, wanted, advice) => {
  const error = await answered(status, body);
  expect(verdict(error)).toBe(wanted);
  expect(error.message).toMatch(advice);
  expect(error.status).toBe(status === 200 ? undefined : status);
});

test.each([
  [{ "retry-after": "1", "retry-after-ms": "120" }, "", 120],
  [{ "retry-after": "1.5" }, "", 1500],
  [{ "retry-after": "Wed, 21 Oct 2015 07:28:00 GMT" }, "", 0],
  [{ "retry-after": "soon" }, "", undefined],
  [{}, [{ error: { details: [{}, { retryDelay: "34s" }] } }], 34_000],
])("the wait in %j %j", async (headers, body, ms) => {
  expect((await answered(429, body, headers)).retryAfterMs).toBe(ms);
});

test("a date is a wait from now", async () => {
  const { retryAfterMs } = await answered(503, "", { "retry-after": new Date(Date.now() + 3_600_000).toUTCString() });
  expect(Math.round(retryAfterMs / 600_000)).toBe(6);
});

test("x-should-retry overrides the status", async () => {
  expect((await answered(500, "", { "x-should-retry": "false" })).retryable).toBe(false);
  expect((await answered(400, "", { "x-should-retry": "true" })).retryable).toBe(true);
});

test("a redirect is reported and not followed", async () => {
  expect((await answered(308, "", { location: "/v2?x=1" })).message).toMatch(/has moved.*"\/v2"/);
});

test("a compressed body is named", async () => {
  expect((await answered(200, gzipSync(stream([])), { "content-encoding": "gzip" })).message).toMatch(/gzip/);
});

test.each([
  [401, worded(`Bad key ${KEY}\n\u001b[2J`)],
  [401, worded(`${"x".repeat(380)} ${KEY}`)],
  [500, `Bearer ${encodeURIComponent(KEY)} and header-0123456789`],
  [200, `data: ${JSON.stringify(coded(KEY, KEY))}\n\n`],
  [200, { echo: KEY }],
  [200, `<title>${KEY}</title>`],
])("a key that comes back in a %i reaches no error", async (status, body) => {
  const error = await answered(status, body, {}, { headers: { "X-Api-Key": "header-0123456789" } });
  expect(error.message).toContain("[key]");
  expect(inspect(error, { depth: null }).replaceAll(projectRoot, "")).not.toContain("01234");
});

test("a key in the query reaches no error, and a model prints without its key", async () => {
  const { server, model } = await served(({ url }, response) => response.writeHead(400).end(url));
  const queried = openaiCompatible({ baseURL: `${server.baseURL}?key=0123456789`, model: "sample" });
  expect((await failure(queried.generate(request()))).message).not.toContain("01234");
  expect(inspect(model, { depth: null, showHidden: true }) + JSON.stringify(model)).not.toContain("01234");
});

test("a refused connection names the address", async () => {
  const { server, ask } = await served(() => "Hi");
  await server.close();
  const error = await failure(ask());
  expect(error.message).toMatch(new RegExp(`${server.port}.*refused.*server is running`));
  expect(error.retryable).toBe(true);
});

test.each([
  ["https", /does not speak TLS/],
  ["http", /does not speak HTTP/],
])("%s to a server of another protocol says so", async (scheme, advice) => {
  const server = createServer((socket) =>
    socket.on("error", () => {}).once("data", (bytes) => socket.end(`? ${bytes}`)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const model = openaiCompatible({
    baseURL: `${scheme}://127.0.0.1:${server.address().port}`,
    model: "a",
    apiKey: KEY,
  });
  const error = await failure(model.generate(request()));
  expect([error.message, error.retryable, error.cause?.data]).toEqual([
    expect.stringMatching(advice),
    false,
    undefined,
  ]);
});
