import { isUtf8 } from "node:buffer";
import { stat } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { getMimeType } from "hono/utils/mime";
import { hasCode, messageOf, TSManusError } from "../../../core/errors.js";
import { MAX_DOCUMENT_BYTES } from "../../documents/format.js";
import { checkRegular, errnoOf, readStart } from "../../workspace/disk.js";
import { protectionOf } from "../../workspace/protection.js";
import { type Location, locate, type Workspace } from "../../workspace/workspace.js";
import { WORKSPACE_HOST } from "./address.js";

const PLAIN_TEXT = "text/plain; charset=utf-8";

/** The file that a path stands for: itself, or a folder's index.html. What is protected in any way is refused. */
export async function pageAt(workspace: Workspace, path: string): Promise<Location & { readonly isIndex?: true }> {
  const file = await locate(workspace, path, "read");
  if (protectionOf(workspace.protectedPaths, file.path))
    throw new TSManusError("invalid_input", `${path} is protected: the browser cannot open it.`);
  const stats = await stat(file.path);
  if (stats.isDirectory()) return { ...(await pageAt(workspace, `${file.name}/index.html`)), isIndex: true };
  checkRegular(file, stats);
  if (stats.size <= MAX_DOCUMENT_BYTES) return file;
  throw new TSManusError("invalid_input", `${path} is larger than the limit of ${MAX_DOCUMENT_BYTES} bytes.`);
}

export function urlOfPage({ name }: Location, suffix: string): URL {
  return new URL(`http://${WORKSPACE_HOST}/${name.split("/").map(encodeURIComponent).join("/")}${suffix}`);
}

/** Answers a request for a file of the workspace. Unlike `file:`, this lets a page use modules and `fetch`. */
export async function serveFile(
  open: () => Promise<Workspace>,
  { method, url: target = "" }: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { pathname, search } = new URL(target);
  const send = (status: number, type: string, body: string | Buffer): void =>
    void response.writeHead(status, { "content-type": type, "cache-control": "no-store" }).end(body);
  if (method !== "GET" && method !== "HEAD") return send(405, PLAIN_TEXT, "The workspace's files can only be read.");
  try {
    const file = await pageAt(await open(), `./${decodeURIComponent(pathname.slice(1))}`);
    if (file.isIndex && !pathname.endsWith("/")) {
      response.writeHead(302, { location: `http://${WORKSPACE_HOST}${pathname}/${search}` }).end();
      return;
    }
    const { bytes } = await readStart(file, MAX_DOCUMENT_BYTES);
    send(200, typeOf(file.name, bytes), bytes);
  } catch (error) {
    // The browser asks for the icon by itself, and its absence would read as an error of the page.
    if (errnoOf(error) && pathname === "/favicon.ico") send(204, PLAIN_TEXT, "");
    else if (hasCode(error, "invalid_input")) send(403, PLAIN_TEXT, messageOf(error));
    else send(404, PLAIN_TEXT, "There is no such file in the workspace.");
  }
}

/** A file that is not UTF-8 gets no charset, so that its own `<meta>` counts. */
function typeOf(name: string, bytes: Buffer): string {
  const known = getMimeType(name.toLowerCase())?.split(";")[0];
  if (!isUtf8(bytes)) return known ?? "application/octet-stream";
  // A browser would download a CSV file in place of showing it.
  const type = !known || known === "text/csv" ? "text/plain" : known;
  return type.startsWith("text/") ? `${type}; charset=utf-8` : type;
}
