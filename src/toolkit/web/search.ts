import { z } from "zod";
import { TSManusError } from "../../core/errors.js";
import { head } from "../../core/text.js";
import { parseJson } from "../../models/parse-json.js";
import { readBody, send, type WebRequest } from "./http.js";
import type { SearchService } from "./search-tool.js";

const MAX_ANSWER_BYTES = 5_000_000;
const EXCERPT_CHARS = 600;

const text = z.string().nullish();

/** The two services agree on the results. Only SearXNG has engines. */
const answerShape = z.object({
  results: z.array(z.object({ url: text, title: text, content: text })),
  unresponsive_engines: z.array(z.array(z.string())).catch([]),
});

const oneLine = (line: string | null | undefined, chars: number): string =>
  head(line ?? "", chars)
    .replace(/\s+/g, " ")
    .trim();

export async function searchWeb(
  service: SearchService,
  query: string,
  count: number,
  signal: AbortSignal,
): Promise<string> {
  const response = await send({ ...requestFor(service, query, count), signal });
  const body = (await readBody(response, MAX_ANSWER_BYTES)).bytes.toString();
  if (response.statusCode !== 200) throw failure(service, response.statusCode ?? 0, body);
  const answer = answerShape.safeParse(parseJson(body)).data;
  if (!answer) throw unusable("did not answer with search results, so its URL may be wrong");

  const results = answer.results.filter(({ url }) => url).slice(0, count);
  const down = answer.unresponsive_engines.map((engine) => oneLine(engine.join(": "), 100)).join(", ");
  // SearXNG gives an empty list and status 200 when its engines fail, which must not read as "nothing exists".
  if (results.length === 0) return down ? `No results, but these engines did not answer: ${down}.` : "No results.";
  return results
    .map(({ title, url, content }, index) =>
      `${index + 1}. ${oneLine(title, 200)}\n${oneLine(url, 2000)}\n${oneLine(content, EXCERPT_CHARS)}`.trim(),
    )
    .join("\n\n");
}

function requestFor({ endpoint, apiKey }: SearchService, query: string, count: number): Omit<WebRequest, "signal"> {
  const accept = "application/json";
  if (apiKey) {
    const headers = { accept, "content-type": accept, authorization: `Bearer ${apiKey}` };
    return { url: endpoint, headers, body: JSON.stringify({ query, max_results: count }) };
  }
  const url = new URL(endpoint);
  url.searchParams.set("q", query);
  url.searchParams.set("format", "json");
  return { url, headers: { accept } };
}

function failure({ apiKey }: SearchService, status: number, body: string): Error {
  if (status === 403 && !apiKey)
    return unusable("answered with status 403. SearXNG needs json among search.formats in its settings.yml");
  // The limiter allows a program four searches an hour, so neither other headers nor another attempt would help.
  if (status === 429 && !apiKey)
    return unusable(
      "answered with status 429. SearXNG's limiter turns programs away: add this machine's address to pass_ip in its limiter.toml, or set server.limiter to false in its settings.yml",
    );
  const said = oneLine(apiKey ? body.replaceAll(apiKey, "[key]") : body, 300);
  const problem = `answered with status ${status}${said.startsWith("{") ? `: ${said}` : ""}`;
  return status >= 500 || status === 429 ? new Error(`The search service ${problem}.`) : unusable(problem);
}

function unusable(problem: string): TSManusError {
  return new TSManusError("invalid_input", `The search service ${problem}. Tell the user if the task needs it.`);
}
