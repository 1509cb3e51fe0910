import { ClientError } from "./errors.js";

/** URL parsers drop or resolve these segments, even when they are percent-encoded. */
const NOT_A_NAME = /^\.{0,2}$/;

/** `field` names the argument, for the error. */
export function segment(field: string, text: string): string {
  if (typeof text === "string" && !NOT_A_NAME.test(text) && !/\p{Cs}/u.test(text)) return encodeURIComponent(text);
  throw new ClientError("invalid_input", `${field}: ${JSON.stringify(text)} cannot be written in a URL.`, { field });
}

export function runPath(runId: string): string {
  return `runs/${segment("runId", runId)}`;
}

export function sessionPath(sessionId: string): string {
  return `sessions/${segment("sessionId", sessionId)}`;
}

/** Slashes stay where they can, since some proxies refuse `%2F`. Any other path goes whole, for the server to judge. */
export function filePath(sessionId: string, path: string, route: "files" | "previews" = "files"): string {
  const names = path.split("/");
  const parts = names.some((name) => NOT_A_NAME.test(name)) ? [path] : names;
  return [sessionPath(sessionId), route, ...parts.map((part) => segment("path", part))].join("/");
}

/** With its question mark, unless it is empty. A `Date` goes as milliseconds, and a list with commas. */
export function queryOf(values: object = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values))
    if ((value ?? "") !== "") query.set(name, String(value instanceof Date ? value.getTime() : value));
  return String(query) && `?${query}`;
}
