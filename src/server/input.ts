import { buffer } from "node:stream/consumers";
import type { z } from "zod";
import { HttpError } from "./errors.js";

const MAX_DEPTH = 200;

/** The body's bytes as they come. A declared length is refused at once, and an undeclared one as it is passed. */
export function limitedBody(request: Request, limit: number): AsyncIterable<Uint8Array> {
  const tooLarge = (): HttpError => new HttpError("body_too_large", `The body may have at most ${limit} bytes.`);
  if (Number(request.headers.get("content-length")) > limit) throw tooLarge();
  return (async function* (): AsyncGenerator<Uint8Array> {
    let size = 0;
    let isRead = false;
    try {
      // Cancelling would close the socket before the refusal is sent.
      for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
        size += chunk.length;
        if (size > limit) break;
        yield chunk;
      }
      isRead = size <= limit;
    } catch {
      throw new HttpError("invalid_input", "The body broke off before its end.", "body");
    } finally {
      // What is left is thrown away, so that the connection can be used again.
      if (!isRead) request.body?.pipeTo(new WritableStream()).catch(() => {});
    }
    if (size > limit) throw tooLarge();
  })();
}

/** Whatever the Content-Type says. An empty body reads as `{}`. */
export async function readJson(request: Request, limit: number): Promise<unknown> {
  const bytes = await buffer(limitedBody(request, limit));
  let value: unknown;
  try {
    value = bytes.length === 0 ? {} : JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch {
    throw new HttpError("invalid_input", "The body must be JSON, in UTF-8.", "body");
  }
  if (fitsDepth(value, MAX_DEPTH)) return value;
  throw new HttpError("invalid_input", `The body may be nested at most ${MAX_DEPTH} deep.`, "body");
}

function fitsDepth(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((member) => fitsDepth(member, depth - 1));
}

/** `name` is that of the value, where it is not the whole body or query. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown, name?: string): z.output<Schema> {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const { path, message } = error.issues[0] as z.core.$ZodIssue;
  const field = [...(name ? [name] : []), ...path].join(".") || "body";
  throw new HttpError("invalid_input", `${field}: ${message}.`, field);
}
