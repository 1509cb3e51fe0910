import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";
import type { Context } from "hono";
import { getMimeType } from "hono/utils/mime";
import { findPackage, notInBundle } from "../packaging/location.js";
import { ifMissing } from "../toolkit/workspace/disk.js";
import { HttpError } from "./errors.js";
import type { Env } from "./route.js";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' blob: data:",
  "connect-src 'self'",
  "frame-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

/**
 * For the frame in which a page of the workspace runs. The page lies in a second frame and inherits all this, and
 * `default-src` keeps that frame from going to any address. The allow-list stops what a content security policy does
 * not govern: WebRTC, and connections that are opened ahead of a request.
 */
const FRAME_HEADERS = {
  "content-security-policy": [
    "sandbox allow-scripts allow-forms",
    "default-src 'none'",
    "script-src 'unsafe-inline' 'unsafe-eval' data: blob:",
    "style-src 'unsafe-inline' data:",
    ...["img", "font", "media", "connect"].map((kind) => `${kind}-src data: blob:`),
    "base-uri about:",
    "form-action 'none'",
    "frame-ancestors 'self'",
  ].join("; "),
  "connection-allowlist": "()",
  "x-dns-prefetch-control": "off",
  "referrer-policy": "no-referrer",
};

async function send(name: string, headers: Readonly<Record<string, string>>, missing: string): Promise<Response> {
  const folder = findPackage();
  if (folder === undefined) throw new HttpError("not_found", notInBundle("The console"));
  const bytes = await readFile(join(folder, "dist/console", name)).catch(ifMissing);
  if (!bytes) throw new HttpError("not_found", missing);
  return new Response(bytes, { headers: { "content-type": getMimeType(name) ?? "text/plain", ...headers } });
}

/** The page's URLs are relative, so its own must end in a slash. A host that strips its prefix hides whether it does. */
export function consolePage(http: Context<Env>): Response | Promise<Response> {
  const incoming: (IncomingMessage & { originalUrl?: string }) | undefined = http.env?.incoming;
  const { pathname } = new URL(incoming?.originalUrl ?? incoming?.url ?? http.req.url, http.req.url);
  if (!pathname.endsWith("/")) return http.redirect(`./${pathname.split("/").at(-1)}/`);
  const headers = { "content-security-policy": POLICY, "referrer-policy": "no-referrer" };
  return send("index.html", headers, "The console is not built. Run `npm run build`.");
}

/** An asset's name holds the hash of its content. */
export function consoleAsset(http: Context<Env>): Response | Promise<Response> {
  const name = http.req.param("name") ?? "";
  if (!/^\w[\w.-]{0,100}$/.test(name)) return http.notFound();
  const headers = name.endsWith(".html") ? FRAME_HEADERS : { "cache-control": "max-age=31536000, immutable" };
  return send(`assets/${name}`, headers, "There is no such asset.");
}
