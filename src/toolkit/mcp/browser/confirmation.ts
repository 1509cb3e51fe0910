import { hostOf } from "../../web/allow-list.js";
import { reasonToConfirm, type Sender } from "../../web/consent.js";
import { siteOf } from "../../web/mentions.js";
import { confirmedSites, urlsIn } from "../../web/provenance.js";
import { isLoopback, WORKSPACE_HOST } from "./address.js";

/** Why the user must confirm that a page is opened, if they must. The rules, and the consent, are those of `web_fetch`. */
export async function reasonToConfirmPage(
  input: Readonly<Record<string, unknown>>,
  sender: Sender,
): Promise<string | undefined> {
  const isOutside = (url: URL): boolean =>
    !isLoopback(url) && url.host !== WORKSPACE_HOST && !sender.allows(url, hostOf(url));
  const hosts = urlsIn({ hosts: input.hosts }).filter(isOutside);
  const confirmed = hosts.length > 0 ? await confirmedSites(sender.run, sender.store) : undefined;
  if (hosts.some((url) => !confirmed?.has(siteOf(url)))) {
    const sites = new Set(urlsIn(input).filter(isOutside).map(siteOf));
    return (
      `A page that the model wrote could send this session's files to ${[...sites].join(", ")}. ` +
      "Confirming allows each of them for the rest of the session."
    );
  }
  const [page] = urlsIn({ url: input.url }).filter(isOutside);
  return page && reasonToConfirm(page, sender);
}
