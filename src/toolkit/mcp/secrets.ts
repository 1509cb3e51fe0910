import type { McpOptions } from "./options.js";

const SECRET_NAME = /key|token|auth|secret|sig|cookie|passw|credential/i;
/** Anything shorter is more likely a setting than a key, and may well occur in a result. */
const SHORTEST_SECRET = 12;

/** Takes the keys that a server was given out of what it says, before that reaches a journal or a model. */
export function secretMask(options: McpOptions): (text: string) => string {
  const settings =
    "url" in options
      ? [...Object.entries(options.headers ?? {}), ...new URL(options.url).searchParams]
      : Object.entries(options.env ?? {});
  const secrets = settings
    .filter(([name]) => SECRET_NAME.test(name))
    .map(([, value]) => value.replace(/^(Bearer|Basic) +/i, "").trim())
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  return (text) => secrets.reduce((masked, secret) => masked.replaceAll(secret, "[key]"), text);
}
