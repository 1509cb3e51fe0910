import { isRecord, type JsonObject } from "../../../core/json.js";
import { checkableSchema } from "../listing.js";

const MAX_CHARS = 100_000;

/** What a server wants of the user: to fill in a form, or to open a page. */
export type Elicitation = { readonly message: string; readonly form?: JsonObject; readonly url?: string };

/** The user's answer, as the protocol has it. */
export type Reply = { readonly action: "accept" | "decline" | "cancel"; readonly content?: JsonObject };

/** Reads the parameters of `elicitation/create`. Throws the reason why they cannot be put to a user. */
export function readElicitation(params: unknown, mask: (text: string) => string): Elicitation {
  const given = isRecord(params) ? params : {};
  if (JSON.stringify(given).length > MAX_CHARS) throw new Error(`its question has over ${MAX_CHARS} characters`);
  const message = mask(String(given.message ?? ""));
  if (given.mode === "url") {
    const url = typeof given.url === "string" && URL.canParse(given.url) ? new URL(given.url) : undefined;
    if (!url || !/^https?:$/.test(url.protocol)) throw new Error("the page that it wants opened is no web address");
    return { message, url: mask(url.href) };
  }
  if (!isRecord(given.requestedSchema)) throw new Error("its question has neither a form nor a page");
  return { message, form: JSON.parse(mask(JSON.stringify(checkableSchema(given.requestedSchema)))) };
}
