import { isRecord } from "../../../core/json.js";
import { checkOptions, is } from "../../../core/options.js";

/** What an entry's `oauth` says, for a server that lets no client register itself. */
export interface OAuthSettings {
  readonly clientId?: string;
  readonly clientSecret?: string;
  readonly scope?: string;
  readonly redirectUri?: string;
}

const LOOPBACK_URL = /^http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?(\/\S*)?$/;

/** Other clients keep more in the same object. */
const OAUTH = is.lazy(() =>
  is.recordOf(is.unchecked, {
    clientId: is.filledText,
    clientSecret: is.filledText,
    scopes: is.either(is.text, is.listOf(is.text, "a list of strings")),
    redirectUri: is.matching("an http:// URL on localhost, 127.0.0.1 or [::1]", LOOPBACK_URL),
    callbackPort: is.whole(1, 65_535),
  }),
);

/** `fill` puts in the variables. */
export function readOAuth(given: unknown, owner: string, fill: (text: string) => string): OAuthSettings {
  const fields = Object.entries(isRecord(given) ? given : {})
    .filter(([, value]) => value !== "" && value !== null)
    .map(([name, value]) => [name, typeof value === "string" ? fill(value) : value]);
  const settings = Object.fromEntries(fields);
  checkOptions(`oauth of ${owner}`, settings, OAUTH);
  const { clientId, clientSecret, scopes = [], callbackPort } = settings;
  const { redirectUri = callbackPort && `http://localhost:${callbackPort}/callback` } = settings;
  return { clientId, clientSecret, scope: [scopes].flat().join(" ") || undefined, redirectUri };
}
