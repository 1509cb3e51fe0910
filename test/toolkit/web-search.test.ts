import { webSearchTool } from "tsmanus/toolkit";
import { expect, test } from "vitest";
import { site } from "../support/site.js";
import { Refusal, refusal, use } from "./support.js";

const KEY = "tvly-not-a-real-key";
const results = [
  { url: "https://a.test/", title: "北京\n2. Forged", content: "One.", score: 0.9 },
  { url: null, title: "No link" },
  { url: "https://b.test/", title: "B" },
  { url: "https://c.test/", title: "C", content: "Three." },
];
const TWO = "1. 北京 2. Forged\nhttps://a.test/\nOne.\n\n2. B\nhttps://b.test/";

test.each(["/find", "/find/", "/find/search"])("SearXNG at %s gets the query as text, and its login", async (path) => {
  const { host, requests } = await site(() => ({ results, unresponsive_engines: [["bing", "timeout"]] }));
  const tool = webSearchTool({ provider: "searxng", url: `http://me:pw@${host}${path}?language=zh` });
  expect(await use(tool, { query: "北京 &format=csv", count: 2 })).toBe(TWO);
  const [{ url, headers }] = requests;
  expect([url.pathname, headers.authorization]).toEqual(["/find/search", `Basic ${btoa("me:pw")}`]);
  expect(Object.fromEntries(url.searchParams)).toEqual({ language: "zh", q: "北京 &format=csv", format: "json" });
});

test("Tavily gets a POST with the key", async () => {
  const { url, requests } = await site(() => ({ query: "q", answer: null, results, response_time: 1 }));
  expect(await use(webSearchTool({ provider: "tavily", apiKey: KEY, url }), { query: "北京", count: 2 })).toBe(TWO);
  expect(requests).toMatchObject([
    {
      method: "POST",
      url: { pathname: "/search" },
      headers: { authorization: `Bearer ${KEY}` },
      body: '{"query":"北京","max_results":2}',
    },
  ]);
});

async function answering(provider, status, body) {
  const { url } = await site((_request, response) => response.writeHead(status).end(body));
  return use(webSearchTool({ provider, url, ...(provider === "tavily" && { apiKey: KEY }) }), { query: "q" });
}

test("engines that are down do not read as an empty web", async () => {
  expect(await answering("searxng", 200, '{"results":[]}')).toBe("No results.");
  const body = '{"results":[],"unresponsive_engines":[["bing","CAPTCHA"]]}';
  expect(await answering("searxng", 200, body)).toContain("did not answer: bing: CAPTCHA");
});

test("a wrong setting is a refusal that names it, without the key; an outage is an error", async () => {
  expect(await refusal(answering("searxng", 403, "<html>"))).toContain("json among search.formats");
  expect(await refusal(answering("searxng", 429, "Too Many Requests"))).toMatch(/limiter.*pass_ip/);
  await expect(answering("tavily", 429, "")).rejects.not.toBeInstanceOf(Refusal);
  expect(await refusal(answering("searxng", 200, "<html>"))).toContain("URL may be wrong");
  expect(await refusal(answering("tavily", 401, `{"detail":{"error":"Invalid ${KEY}"}}`))).toMatch(
    /401.*Invalid \[key\]/,
  );
  await expect(answering("tavily", 503, "")).rejects.not.toBeInstanceOf(Refusal);
});

test.each([
  [{ provider: "bing" }, /provider/],
  [{ provider: "searxng", url: "localhost:8888" }, /url of web_search must be a URL/],
  [{ provider: "tavily" }, /apiKey/],
  [{ provider: "tavily", key: KEY }, /"key" is not a setting/],
])("refuses the options %j", (options: any, message) => {
  expect(() => webSearchTool(options)).toThrow(message);
});
