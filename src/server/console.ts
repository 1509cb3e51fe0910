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
  "img-src 'self' blob:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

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
  return send(`assets/${name}`, { "cache-control": "max-age=31536000, immutable" }, "There is no such asset.");
}
